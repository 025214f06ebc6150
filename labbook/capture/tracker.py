"""Follows one work tree's files, and who has changed them since their last check."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from labbook.base.git import run_git
from labbook.base.redact import redact
from labbook.edits import patches
from labbook.edits.tokens import extension_of
from labbook.store.checkout import Head
from labbook.store.worktree import WorkTree

_MOST_FILES = 300
_MOST_MOVED = 20


@dataclass
class Pending:
    """A file's edits that no check has followed."""

    author: str
    before: str
    began: float
    last: float
    previous: str | None = None  # the file before its latest edit, if that was not the first
    edits: list[patches.Patch] = field(default_factory=list)  # enough to carry on after a restart


class Tracker:
    """Whole texts are held in memory only, redacted."""

    def __init__(self, tree: WorkTree, hand_over: Callable[[str, float], None]) -> None:
        self.tree = tree
        self.known: dict[str, str] = {}  # each changed or watched file as last seen
        self.pending: dict[str, Pending] = {}
        self.watched: set[str] = set()  # kept in `known` even when they are as committed
        self.era = 0  # see `Check.era`
        self._hand_over = hand_over  # ends an author's attempt, before another agent edits the same file
        self._glimpsed: dict[str, str] = {}  # about to be edited, and not yet redacted
        self._deleted: set[str] = set()
        self._head: Head | None = None  # when the whole tree was last looked at

    @property
    def has_looked(self) -> bool:
        return self._head is not None

    def edited(self, path: str, patch: patches.Patch, author: str, at: float) -> None:
        """An edit whose patch was not kept, or fits nothing, is taken from the file as it is now."""
        if self.tree.ignores(path):
            return
        if path in self._glimpsed:
            self.known.setdefault(path, redact(self._glimpsed.pop(path)))
        known, now, committed = self.known.get(path), self.tree.text(path), self.tree.committed(path)
        created = "" if committed is None and all(line[0] == "+" for hunk in patch for line in hunk) else None
        found = patches.versions(patch, known, now, committed, created) if patch else None
        before, after = found or (committed, now)
        before = before if known is None else known
        if before is None or after is None:
            self._forget(path)
            return
        self.known[path] = before
        self._see(path, after, author, at)
        if path in self.pending:
            self.pending[path].edits.append(patch)

    def about_to_edit(self, path: str, author: str, at: float) -> None:
        """See the file first, since the edit's own event holds only a few of its lines."""
        if not self.has_looked:
            self.look(None, at)
        if self.tree.ignores(path):
            return
        if path in self.known:
            self._see(path, self.tree.text(path) or "", author, at)
        else:  # Redacting a large file now would cost the guard its deadline.
            self._glimpsed.setdefault(path, self.tree.text(path, redacted=False) or "")

    def reread(self, author: str, at: float) -> None:
        """After a command that may have undone edits."""
        if self._head and self._head.commit != self.tree.git.head().commit:
            self.look(author, at)
        for path in list(self.known):
            self._see(path, self.on_disk(path), author, at)

    def look(self, author: str | None, at: float) -> None:
        """See what the shell changed. With no `author` it was no agent's doing, and starts no attempt."""
        last, self._head = self._head, self.tree.git.head()
        glimpsed, self._glimpsed = self._glimpsed, {}
        self.known = {path: redact(text) for path, text in glimpsed.items()} | self.known
        dirty = self.tree.dirty()
        deleted, self._deleted = self._deleted, {path for path in dirty if not self.tree.exists(path)}
        if last and deleted != self._deleted:  # A deletion is no attempt, and can still fail a test.
            self.era += 1
        if len(dirty) > _MOST_FILES:
            dirty = [path for path in dirty if path in self.known]
        moved = last is not None and last.commit != self._head.commit
        if last and moved and not self._only_committed(last.commit, self._head.commit):
            self.era += 1
        for path in dict.fromkeys((*self.known, *dirty)):
            text = self.tree.text(path)
            if text is None:  # Deleted, moved or not text, none of which is an edit to know again.
                self._forget(path)
                continue
            if last and path not in self.known:
                self.known[path] = (
                    self.tree.committed(path, last.commit) or self._moved_from(path, last) or ""
                )
            by_git = moved and path not in dirty and text != self.known.get(path)
            self._see(path, text, None if last is None or by_git else author, at)
            is_needed = path in dirty or path in self.pending or path in self.watched
            if not is_needed and self.tree.project.git_dir:
                del self.known[path]

    def drop_pending(self, paths: Iterable[str]) -> None:
        for path in list(paths):
            self.pending.pop(path, None)

    def introduces(self, word: str, author: str) -> bool:
        """Whether the author's unchecked edits bring this word into a file, as a new import does."""
        found = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)").search
        own = (
            (each.before, self.known[path]) for path, each in self.pending.items() if each.author == author
        )
        return any(found(after) and not found(before) for before, after in own)

    def on_disk(self, path: str) -> str:
        """The file's text, under its new name if git has renamed it; empty if it is gone."""
        if not self.tree.exists(path):
            self.tree.follow_renames()
            path = next(filter(self.tree.exists, sorted(self.tree.other_names(path))), path)
        return self.tree.text(path) or ""

    def new_files_like(self, path: str) -> list[str]:
        """The texts that a file may have become by a move that git does not know of."""
        alike = (each for each in self.tree.dirty() if extension_of(each) == extension_of(path))
        new = [each for each in islice(alike, _MOST_MOVED) if self.tree.committed(each) is None]
        return [self.tree.text(each) or "" for each in new]

    def _only_committed(self, old: str, new: str) -> bool:
        """Whether the new commit holds nothing but what the files already had."""
        listed = run_git(self.tree.root, "diff-tree", "-r", "-z", "--name-only", old, new, "--", ":!.claude")
        paths = filter(None, os.fsdecode(listed).split("\0"))
        return all(path in self.known and self.known[path] == self.tree.committed(path) for path in paths)

    def _moved_from(self, path: str, last: Head) -> str | None:
        self.tree.follow_renames()
        text = self.tree.text(path)
        olds = [self.tree.committed(old, last.commit) for old in sorted(self.tree.other_names(path))]
        olds += [text for old in self.tree.deleted()[:_MOST_MOVED] if self.tree.committed(old) == text]
        return next(filter(None, olds), None)

    def _forget(self, path: str) -> None:
        self.known.pop(path, None)
        self.pending.pop(path, None)

    def _see(self, path: str, text: str, author: str | None, at: float) -> None:
        known, pending = self.known.get(path), self.pending.get(path)
        if known is not None and known != text:
            if author is None:
                self.pending.pop(path, None)
                self.era += 1
            elif pending and pending.author in (author, ""):
                pending.previous, pending.last = known, at
            else:
                if pending:
                    self._hand_over(pending.author, at)
                self.pending[path] = Pending(author, known, at, at)
        self.known[path] = text
