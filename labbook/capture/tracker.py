"""Follows one work tree's files between checks, and decides when an attempt has become a dead end."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from itertools import islice
from typing import Any

from labbook.base.redact import redact
from labbook.capture.attempts import Attempt
from labbook.edits import patches
from labbook.edits.changes import Change, changes_in
from labbook.edits.fingerprint import Hunk, is_present
from labbook.edits.shape import shape_of
from labbook.edits.tokens import extension_of
from labbook.store.checkout import Head
from labbook.store.worktree import WorkTree

KEPT_DAYS = 14
_MOST_ATTEMPTS = 100
_MOST_EDITS = 200
_MOST_FILES = 300
_MOST_FILES_AN_ATTEMPT = 20  # more is a formatter or a generator at work


class Tracker:
    """Whole texts are held in memory only. What `saved` returns is enough to carry on after a restart."""

    def __init__(self, tree: WorkTree, saved: dict[str, Any]) -> None:
        self.tree = tree
        self.attempts = [_attempt(each) for each in saved.get("attempts", ())]
        self._known: dict[str, str] = {}  # each changed file as last seen
        self._base: dict[str, str] = {}  # and as it was at the last check
        self._previous: dict[str, str] = {}  # and before its latest change, if that was not the first
        self._glimpsed: dict[str, str] = {}  # about to be edited, and not yet redacted
        self._edits: list[tuple[str, patches.Patch]] = []
        self._head: Head | None = None  # when the whole tree was last looked at
        for path, patch in saved.get("edits", ()):
            self.edited(path, patch)

    def saved(self) -> dict[str, Any]:
        oldest = time.time() - KEPT_DAYS * 86_400
        self.attempts = [each for each in self.attempts if each.at > oldest][-_MOST_ATTEMPTS:]
        return {
            "since": min((each.at for each in self.attempts), default=time.time()),
            "attempts": [asdict(each) for each in self.attempts],
            "edits": self._edits[-_MOST_EDITS:],
        }

    def edited(self, path: str, patch: patches.Patch) -> None:
        """An edit whose patch was not kept, or fits nothing, is taken from the file as it is now."""
        if self.tree.ignores(path):
            return
        if path in self._glimpsed:
            self._known.setdefault(path, redact(self._glimpsed.pop(path)))
        known, now, committed = self._known.get(path), self.tree.text(path), self.tree.committed(path)
        created = "" if committed is None and all(line[0] == "+" for hunk in patch for line in hunk) else None
        found = patches.versions(patch, known, now, committed, created) if patch else None
        before, after = found or (committed, now)
        before = before if known is None else known
        if before is None or after is None:
            self._known.pop(path, None)
            self.start_afresh([path])
            return
        if path in self._base and known != self._base[path]:
            self._previous[path] = before
        self._base.setdefault(path, before)
        self._known[path] = after
        self._edits.append((path, patch))

    def about_to_edit(self, path: str) -> None:
        """See the file first, since the edit's own event holds only a few of its lines."""
        if not self.has_looked:
            self.look(blame=False)
        if self.tree.ignores(path):
            return
        if path in self._known:
            self._see(path, self.tree.text(path) or "", blame=True)
        else:  # Redacting a large file now would cost the guard its deadline.
            self._glimpsed.setdefault(path, self.tree.text(path, redacted=False) or "")

    def reread(self) -> None:
        """After a command that may have undone edits."""
        for path in list(self._known):
            self._see(path, self._on_disk(path) or "", blame=True)

    def look(self, *, blame: bool) -> None:
        """See what the shell changed. Without `blame` it was not the agent's doing, and starts no attempt."""
        last, self._head = self._head, self.tree.git.head()
        glimpsed, self._glimpsed = self._glimpsed, {}
        self._known = {path: redact(text) for path, text in glimpsed.items()} | self._known
        dirty = self.tree.dirty()
        if len(dirty) > _MOST_FILES:
            dirty = [path for path in dirty if path in self._known]
        moved = last is not None and last.commit != self._head.commit
        for path in dict.fromkeys((*self._known, *dirty)):
            text = self.tree.text(path)
            if text is None:  # Deleted, moved or not text, none of which is an edit to know again.
                self._known.pop(path, None)
                self.start_afresh([path])
                continue
            if blame and last and path not in self._known:
                self._known[path] = (
                    self.tree.committed(path, last.commit) or self._moved_from(path, last) or ""
                )
            by_git = moved and path not in dirty and text != self._known.get(path)
            self._see(path, text, blame=blame and last is not None and not by_git)
            watched = path in self._base or any(path in each.paths for each in self.attempts)
            if path not in dirty and not watched and self.tree.project.git_dir:
                del self._known[path]

    @property
    def has_looked(self) -> bool:
        return self._head is not None

    def failed(self, key: str, at: float, run: dict[str, str]) -> None:
        edited = [path for path, before in self._base.items() if before != self._known[path]]
        if len(edited) <= _MOST_FILES_AN_ATTEMPT and all(attempt.key != key for attempt in self.attempts):
            changes = [change for path in edited for change in self.untested(path)]
            if changes:
                self.attempts.append(Attempt(key, at, run["runner"], run["command"], run["error"], changes))
        self.start_afresh()

    def start_afresh(self, paths: Iterable[str] | None = None) -> None:
        done = set(self._base if paths is None else paths)
        self._base = {path: text for path, text in self._base.items() if path not in done}
        self._previous = {path: text for path, text in self._previous.items() if path not in done}
        self._edits = [(path, patch) for path, patch in self._edits if path not in done]

    def untested(self, path: str) -> list[Change]:
        """The captured edits of a file that no check has followed."""
        return self._changes(path, self._known[path]) if path in self._base else []

    def undone_untested(self, path: str) -> list[Change]:
        """The captured edits of a file that were taken back before any check."""
        if path in self._known:
            self._see(path, self._on_disk(path) or "", blame=True)
        changes = self._changes(path, self._previous[path]) if path in self._previous else []
        return [each for each in changes if each.is_gone(shape_of(path, self._known[path]))]

    def _changes(self, path: str, text: str) -> list[Change]:
        earlier = [change for attempt in self.attempts for change in attempt.changes]
        return changes_in(path, self._base[path], text, self.tree.committed(path), earlier)

    def gone(self, attempt: Attempt, *, on_disk: bool) -> list[Change]:
        """The attempt's changes that were undone or replaced, by the files or by the edits seen so far."""
        read: Callable[[str], str | None] = self._on_disk if on_disk else self._known.get
        texts = {path: read(path) for path in attempt.paths}
        places = {
            path: [text] if text or self.tree.exists(path) else ["", *self._new_files_like(path)]
            for path, text in texts.items()
            if text is not None
        }
        return [
            c
            for c in attempt.changes
            if c.path in places and all(c.is_gone(shape_of(c.path, text)) for text in places[c.path])
        ]

    def holds(self, path: str, hunks: Iterable[str]) -> bool:
        text = self._known.get(path)
        return text is not None and all(is_present(Hunk.decode(each), shape_of(path, text)) for each in hunks)

    def changed(self) -> dict[str, str]:
        return {path: self._known[path] for path in self._base}

    def _moved_from(self, path: str, last: Head) -> str | None:
        self.tree.follow_renames()
        text = self.tree.text(path)
        olds = [self.tree.committed(old, last.commit) for old in sorted(self.tree.other_names(path))]
        olds += [
            text for old in self.tree.deleted()[:_MOST_FILES_AN_ATTEMPT] if self.tree.committed(old) == text
        ]
        return next(filter(None, olds), None)

    def _new_files_like(self, path: str) -> list[str]:
        """The texts that a file may have become by a move that git does not know of."""
        alike = (each for each in self.tree.dirty() if extension_of(each) == extension_of(path))
        new = [each for each in islice(alike, _MOST_FILES_AN_ATTEMPT) if self.tree.committed(each) is None]
        return [self.tree.text(each) or "" for each in new]

    def _on_disk(self, path: str) -> str | None:
        if not self.tree.exists(path):
            self.tree.follow_renames()
            path = next(filter(self.tree.exists, sorted(self.tree.other_names(path))), path)
        return self.tree.text(path) if self.tree.exists(path) else ""

    def _see(self, path: str, text: str, *, blame: bool) -> None:
        known = self._known.get(path)
        if known is not None and known != text:
            if not blame:
                self.start_afresh([path])
            elif self._base.setdefault(path, known) != known:
                self._previous[path] = known
        self._known[path] = text


def _attempt(saved: dict[str, Any]) -> Attempt:
    return Attempt(**{**saved, "changes": [Change(**each) for each in saved["changes"]]})
