"""Fingerprints a commit, so that the guard knows a reverted change when it is made again."""

from __future__ import annotations

import os

from labbook.base.git import run_git
from labbook.edits.fingerprint import fingerprint
from labbook.edits.shape import shape_of
from labbook.store.worktree import WorkTree

_MOST_FILES = 8


def fingerprint_of_commit(tree: WorkTree, commit: str, main_file: str) -> dict[str, list[str]]:
    """By the paths of that time, but for a lone file, which goes under `main_file`, its name today."""
    listed = run_git(
        tree.root, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", f"{commit}^", commit
    )
    paths = [path for path in os.fsdecode(listed).split("\0") if path and path.isprintable()]
    found = {}
    for path in paths if len(paths) <= _MOST_FILES else [each for each in paths if each == main_file]:
        before, after = tree.committed(path, f"{commit}^"), tree.committed(path, commit)
        if before and after and (hunks := fingerprint(shape_of(path, before), shape_of(path, after))):
            moved = len(paths) == 1 and not tree.exists(path)
            found[main_file if moved else path] = [hunk.encode() for hunk in hunks]
    return found
