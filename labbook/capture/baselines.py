"""Remembers how a file looked at its last trial, so that a failure is blamed only on what changed since."""

from __future__ import annotations

import hashlib
import os
import zlib
from array import array
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from labbook.base.files import read_plain, replace_file
from labbook.edits.diff import Span, differences
from labbook.edits.fingerprint import fingerprint, spans
from labbook.edits.shape import shape_of
from labbook.store.worktree import WorkTree


class Baselines:
    """Keeps a checksum for each line, and none of the text."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def remember(self, tree: WorkTree, path: str, text: str) -> None:
        file, lines = self._file(tree, path), _checksums(text).tobytes()
        if read_plain(file, len(lines) + 1) != lines:
            with suppress(OSError):
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(file, lines, mode=0o600)

    def changed_since(self, tree: WorkTree, path: str, text: str) -> list[str]:
        """The fingerprint of the hunks that are neither committed nor were there at the last trial."""
        now, saved = _checksums(text), read_plain(self._file(tree, path), 1 << 24)
        then = array("I", saved) if saved and len(saved) % now.itemsize == 0 else None
        committed = None if then == now else tree.committed(path)
        if then == now or committed == text or (then is None and committed is None):
            return []
        old, new = shape_of(path, committed or ""), shape_of(path, text)
        found = None
        if then is not None:
            changed = {at for *_, c, d in differences(then, now) for at in range(c, d)}
            old_lines, were_there = _checksums(committed or ""), set(then)
            narrowed: list[Span] = []
            for a, b, c, d in spans(old, new):
                if c == d and all(old_lines[number] in were_there for number in old.numbers[a:b]):
                    narrowed.append((a, b, c, d))
                for is_new, group in groupby(range(c, d), lambda at: new.numbers[at] in changed):
                    if is_new:
                        run = list(group)
                        narrowed.append((a, b, run[0], run[-1] + 1))
            found = narrowed
        return [hunk.encode() for hunk in fingerprint(old, new, found)]

    def _file(self, tree: WorkTree, path: str) -> Path:
        return self.folder / hashlib.sha256(os.fsencode(tree.root / path)).hexdigest()[:24]


def _checksums(text: str) -> array[int]:
    return array("I", (zlib.crc32(line.strip().encode("utf-8", "replace")) for line in text.split("\n")))
