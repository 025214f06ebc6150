"""Finds the dead ends that an edit would make again."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from labbook.base.test_files import is_test_file
from labbook.edits.fingerprint import Hunk, is_repeat
from labbook.notebook.components import parse
from labbook.notebook.memory import Memory
from labbook.notebook.records import Trial, components_of, order
from labbook.store.follower import Change
from labbook.store.worktree import WorkTree

_MOST_COMPARED = 200


class Guard:
    """The standing failures by file. It needs neither the graph nor the model, so it answers at once."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._by_name: defaultdict[str, list[Trial]] = defaultdict(list)
        self._by_edit: defaultdict[str, list[Trial]] = defaultdict(list)

    def on(self, tree: WorkTree, path: str) -> list[Trial]:
        """Newest first."""
        memory = self._memory
        if not memory.failures:
            return []
        tree.follow_renames()
        names = memory.components.meaning(path, tree, guess=False)
        own = (name for name in names if not parse(name).path.endswith(f"/{path}"))
        found = {trial for name in own for trial in self._by_name.get(name, ())}
        newest = sorted(found, key=lambda trial: -trial.tick)[:_MOST_COMPARED]
        return [trial for trial in newest if not memory.overturned_by(trial)]

    def repeated_by(self, tree: WorkTree, path: str, before: str, after: str) -> list[Trial]:
        if not self._by_edit:
            return []
        tree.follow_renames()
        # A file moved without git's knowledge is known by its name, or by its content being the same.
        deleted = cache(tree.deleted)
        moved = (old for old in self._by_edit if old != path and _moved(tree, old, path, before, deleted))
        found = []
        for name in dict.fromkeys((path, *tree.other_names(path), *moved)):
            for trial in self._by_edit.get(name, ())[-_MOST_COMPARED:]:
                hunks = [Hunk.decode(each) for each in trial.fingerprint[name]]
                if is_repeat(hunks, path, before, after) and not self._memory.overturned_by(trial):
                    found.append(trial)
        return sorted(set(found), key=lambda trial: -trial.tick)

    def follow(self, change: Change) -> None:
        for records, is_added in ((change.removed, False), (change.added, True)):
            for trial in (each for each in records if isinstance(each, Trial) and each.failed):
                # The test that showed a fix to fail is not what failed, and the next fix needs it again.
                fix = [
                    path
                    for path in trial.fingerprint
                    if not is_test_file(path) and not path.endswith((".md", ".rst"))
                ]
                for index, names in (
                    (self._by_name, components_of(trial)),
                    (self._by_edit, fix or trial.fingerprint),
                ):
                    for name in names:
                        if is_added:
                            insort(index[name], trial, key=order)
                        else:
                            del index[name][bisect_left(index[name], order(trial), key=order)]


def _moved(tree: WorkTree, old: str, new: str, text: str, deleted: Callable[[], list[str]]) -> bool:
    if old.rpartition(".")[2] != new.rpartition(".")[2] or tree.exists(old):
        return False
    return old.rpartition("/")[2] == new.rpartition("/")[2] or (
        old in deleted() and tree.committed(old) == text
    )
