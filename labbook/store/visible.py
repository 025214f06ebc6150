"""The records that a clone can see: its journal, its work trees' shared files and the default branch's."""

from __future__ import annotations

import os
from collections.abc import Iterator

from labbook.base.git import git_text, run_git
from labbook.base.project import Project
from labbook.notebook.records import Record
from labbook.store import shared
from labbook.store.journal import Journal
from labbook.store.worktree import WorkTree


class Visible:
    def __init__(self, journal: Journal) -> None:
        self.trees: dict[str, WorkTree] = {}
        self.records: dict[str, Record] = dict(journal.records)
        self._journal = journal
        self._in_trees: list[shared.Contents] = []
        self._tips: tuple[str, ...] = ()
        self._at_tips: dict[str, shared.Contents] = {}  # by blob

    def refresh(self, project: Project) -> bool:
        """Notice what git or a person changed, and say whether the set of records is another."""
        roots = project.work_trees()
        # A work tree of a bare repository's main checkout is known only once it has called.
        roots += [root for root in self.trees if os.path.isdir(root) and Project(root).store == project.store]
        if (own := self.trees.get(project.root)) and own.project.git_dir != project.git_dir:
            del self.trees[project.root]  # Another work tree has taken its folder.
        self.trees = {root: self.trees.get(root) or WorkTree(Project(root)) for root in roots}
        for tree in self.trees.values():
            tree.shared.refresh(self._known)
        # A write reads the file too, and may have been the one to notice a change.
        contents = [tree.shared.contents for tree in self.trees.values()]
        moved, self._in_trees = contents != self._in_trees, contents
        moved |= self._read_tips(self.trees[project.root])
        return moved and self.gather()

    def gather(self) -> bool:
        records = self._known()
        changed = records.keys() != self.records.keys()
        self.records = records
        return changed

    def on_default_branch(self) -> Iterator[Record]:
        for contents in self._at_tips.values():
            yield from contents.records.values()

    def is_on_default_branch(self, record: Record) -> bool:
        return any(record.key in contents.records for contents in self._at_tips.values())

    def _known(self) -> dict[str, Record]:
        records: dict[str, Record] = {}
        for contents in (*self._at_tips.values(), *(tree.shared.contents for tree in self.trees.values())):
            records.update(contents.records)
        records.update(self._journal.records)
        return records

    def _read_tips(self, tree: WorkTree) -> bool:
        tips = tree.git.head().default_tips
        if tips == self._tips:
            return False
        self._tips = tips
        blobs = []
        for tip in tips:
            entry = git_text(tree.root, "ls-tree", "-l", tip, "--", shared.RECORDS).split()
            if (
                entry
                and entry[0].startswith("100")
                and entry[3].isdigit()
                and int(entry[3]) <= shared.MOST_BYTES
            ):
                blobs.append(entry[2])
        before = self._at_tips
        self._at_tips = {
            blob: before.get(blob)
            or shared.parse(run_git(tree.root, "cat-file", "blob", blob), self._known())
            for blob in blobs
        }
        return before.keys() != self._at_tips.keys()
