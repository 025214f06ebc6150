"""Brings a work tree's shared file and log up to date after a write."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from labbook.base.files import read_plain, replace_file
from labbook.base.git import git_text
from labbook.base.settings import load_settings
from labbook.errors import StoreError
from labbook.notebook.log import render_log
from labbook.notebook.memory import Memory
from labbook.notebook.records import Record, Tombstone, subject_of
from labbook.store import shared
from labbook.store.journal import Journal
from labbook.store.visible import Visible
from labbook.store.worktree import WorkTree

_LOCAL_LOG = ".claude/labbook/experiment_log.md"
_EXCLUDED = (
    f"# labbook: share = false\n/{shared.LOG}\n/{_LOCAL_LOG}\n/.claude/experiment_log.legacy*.md\n".encode()
)


@dataclass(frozen=True)
class _Published:
    """While all of this still holds, a write only has to append."""

    contents: shared.Contents
    branch: str
    visible: Memory
    written: int  # how many records the journal held
    memory: Memory


class Publisher:
    def __init__(self, journal: Journal, visible: Visible) -> None:
        self._journal, self._visible = journal, visible
        self._last: dict[Path, _Published] = {}

    def publish(
        self,
        tree: WorkTree,
        memory: Memory,
        fresh: Sequence[Record],
        *,
        also: Iterable[Record] = (),
        mend: bool = False,
    ) -> str:
        """Return "", or why the work tree was left alone. `mend` writes even in the middle of a merge."""
        settings = load_settings(tree.root)
        if settings.unreadable:
            reason = " ".join(settings.problems)
        elif link := tree.shared.link_in_the_way():
            reason = f"{link} is a symbolic link, which labbook does not follow."
        elif mend or not (reason := _git_in_the_way(tree)):
            try:
                if settings.share:
                    self._share(tree, memory, fresh, list(also), mend)
                else:
                    _keep_local(tree, memory)
                return ""
            except (OSError, StoreError) as error:
                self._last.pop(tree.root, None)
                reason = f"{error}."
        return f"The log in the work tree was not updated: {reason} The next write catches up."

    def _share(
        self, tree: WorkTree, memory: Memory, fresh: Sequence[Record], also: list[Record], mend: bool
    ) -> None:
        files, branch, written = tree.shared, tree.git.head().branch, len(self._journal.records)
        files.refresh(lambda: self._visible.records)
        last = self._last.pop(tree.root, None)
        now = (files.contents, branch, memory, written - len(fresh))
        simple = not (also or mend or any(each.follows_id for each in fresh))
        if last and simple and (last.contents, last.branch, last.visible, last.written) == now:
            add = [each for each in fresh if each.kind and not each.private and each.branch in (branch, "")]
            add = [each for each in add if each.key not in files.contents.records]
            files.update(add, ())
            current = last.memory if all(last.memory.extend(record) for record in add) else None
        else:
            _remove_local_log(tree)
            # All work trees have one exclude file.
            _exclude(tree, not all(load_settings(each.root).share for each in self._visible.trees.values()))
            files.update(*self._difference(tree, memory, branch, also))
            current = None
        current = current or Memory(files.contents.records.values())
        files.ensure_attributes()
        files.write_log(render_log(current))
        self._last[tree.root] = _Published(files.contents, branch, memory, written, current)

    def _difference(
        self, tree: WorkTree, memory: Memory, branch: str, also: list[Record]
    ) -> tuple[list[Record], set[int]]:
        held, own = tree.shared.contents.records, self._journal.records
        # A tombstone seen only in another work tree has not been reviewed, so it hides but does not erase.
        trusted = (*own.values(), *held.values(), *self._visible.on_default_branch())
        forgotten = {record.target_id for record in trusted if isinstance(record, Tombstone)}
        # A correction or a resolution may arrive after its record was forgotten, and may quote it.
        forgotten |= {record.id for record in held.values() if subject_of(record) in forgotten}
        present = {record.id for record in held.values() if not isinstance(record, Tombstone)}
        dropped = forgotten & present.union(map(shared.id_in, tree.shared.contents.unread))
        chosen = {record.key for record in also}

        def belongs(record: Record) -> bool:
            if record.key in chosen or (isinstance(record, Tombstone) and record.target_id in dropped):
                return True
            # A merge or a new name takes a record away from the branch that it was written on.
            if first := awaited(record, memory):
                return first in present
            return record.branch in (branch, "")

        add = []
        for key, record in own.items():
            missing = key not in held and record.kind and not record.private
            if missing and lives(record, memory) and belongs(record):
                add.append(record)
                present.add(record.id)
        return add, dropped


def lives(record: Record, memory: Memory) -> bool:
    """A tombstone cannot be forgotten, or what it hides would come back."""
    gone = record.id in memory.forgotten or subject_of(record) in memory.forgotten
    return not gone or isinstance(record, Tombstone)


def awaited(record: Record, memory: Memory) -> int:
    """The id of the record that must be published before this one, or 0."""
    return 0 if record.follows_id in memory.forgotten else record.follows_id


def _git_in_the_way(tree: WorkTree) -> str:
    if operation := tree.git.operation():
        return f"a {operation} is in progress."
    if tree.git.head().stashed & {shared.RECORDS, shared.LOG, shared.ATTRIBUTES}:
        return "a stash made on this commit holds it, and would no longer apply."
    return ""


def _keep_local(tree: WorkTree, memory: Memory) -> None:
    text = render_log(Memory(record for record in memory.records.values() if not record.private))
    _exclude(tree, True)
    # Git would show a change to a tracked file whatever the ignore rules say.
    tracked = tree.project.git_dir and git_text(tree.root, "ls-files", "--", shared.LOG)
    path = tree.root / (_LOCAL_LOG if tracked else shared.LOG)
    if path.parent.is_symlink():
        raise StoreError(f"{path.parent} is a symbolic link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if tracked:
        replace_file(path, text.encode())
    else:
        tree.shared.write_log(text)


def _remove_local_log(tree: WorkTree) -> None:
    """It tells of every branch, and git is about to see it."""
    path = tree.root / _LOCAL_LOG
    if path.parent.is_dir() and not path.parent.is_symlink():
        path.unlink(missing_ok=True)


def _exclude(tree: WorkTree, wanted: bool) -> None:
    if tree.project.common_dir:
        path = Path(tree.project.common_dir, "info", "exclude")
        rules = read_plain(path, 1 << 24) or b""
        if wanted != (_EXCLUDED in rules):
            path.parent.mkdir(exist_ok=True)
            ending = b"" if rules.endswith(b"\n") or not rules else b"\n"
            replace_file(path, rules + ending + _EXCLUDED if wanted else rules.replace(_EXCLUDED, b""))
