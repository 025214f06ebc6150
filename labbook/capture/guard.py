"""Finds the dead ends that an edit would make again."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from labbook.edits.fingerprint import Hunk, is_repeat
from labbook.notebook.components import parse
from labbook.notebook.memory import Memory
from labbook.notebook.records import Trial
from labbook.store.worktree import WorkTree

_MOST_COMPARED = 200
_TEST_OR_NOTES = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__)/|(?:^|/)test_[^/]*$|(?:[._-](?:tests?|spec)|[a-z]Tests?)\.\w+$|\.(?:md|rst)$"
)


class DeadEnds:
    """The standing failures by file. It needs neither the graph nor the model, so it answers at once."""

    def __init__(self) -> None:
        self._memory: Memory | None = None
        self._read = 0
        self._by_name: defaultdict[str, list[Trial]] = defaultdict(list)
        self._by_edit: defaultdict[str, list[Trial]] = defaultdict(list)

    def on(self, memory: Memory, tree: WorkTree, path: str) -> list[Trial]:
        """Newest first."""
        self._follow(memory)
        if not memory.failures:
            return []
        tree.follow_renames()
        names = memory.components.meaning(path, tree, guess=False)
        own = (name for name in names if not parse(name).path.endswith(f"/{path}"))
        found = {trial for name in own for trial in self._by_name.get(name, ())}
        newest = sorted(found, key=lambda trial: -trial.tick)[:_MOST_COMPARED]
        return [trial for trial in newest if not memory.overturned_by(trial)]

    def repeated_by(self, memory: Memory, tree: WorkTree, path: str, before: str, after: str) -> list[Trial]:
        self._follow(memory)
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
                if is_repeat(hunks, path, before, after) and not memory.overturned_by(trial):
                    found.append(trial)
        return sorted(set(found), key=lambda trial: -trial.tick)

    def _follow(self, memory: Memory) -> None:
        if memory is not self._memory:
            self._memory, self._read = memory, 0
            self._by_name.clear()
            self._by_edit.clear()
        for trial in memory.failures[self._read :]:
            for name in (trial.component, *trial.files):
                self._by_name[name].append(trial)
            # The test that showed a fix to fail is not what failed, and the next fix needs it again.
            fix = [path for path in trial.fingerprint if not _TEST_OR_NOTES.search(path)]
            for path in fix or trial.fingerprint:
                self._by_edit[path].append(trial)
        self._read = len(memory.failures)


def _moved(tree: WorkTree, old: str, new: str, text: str, deleted: Callable[[], list[str]]) -> bool:
    if old.rpartition(".")[2] != new.rpartition(".")[2] or tree.exists(old):
        return False
    return old.rpartition("/")[2] == new.rpartition("/")[2] or (
        old in deleted() and tree.committed(old) == text
    )


def after_edit(text: str, tool_input: dict[str, Any]) -> str | None:
    """The file as an Edit, MultiEdit or Write would leave it; None if the edit does not fit."""
    if isinstance(content := tool_input.get("content"), str):
        return content.replace("\r\n", "\n")
    for edit in tool_input.get("edits") or [tool_input]:
        old, new = edit.get("old_string"), edit.get("new_string")
        if (
            not isinstance(old, str)
            or not isinstance(new, str)
            or (old := old.replace("\r\n", "\n")) not in text
        ):
            return None
        text = text.replace(old, new.replace("\r\n", "\n"), -1 if edit.get("replace_all") and old else 1)
    return text
