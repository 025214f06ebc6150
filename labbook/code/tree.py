"""Keeps one work tree's snapshot in step with the files on disk."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from labbook.base import jupyter
from labbook.base.pauses import Pauses
from labbook.base.text import decode
from labbook.code.catalog import Catalog, CatalogLostError, Entry
from labbook.code.content import FileInfo, analyse
from labbook.code.snapshot import Snapshot
from labbook.code.terms import Postings
from labbook.code.walk import Stamp, Walker, read_file, settled
from labbook.syntax.definitions import content_key

Progress = Callable[[int, int], None]

# The size limit until a scan sets one: high, so that a search leaves out no large source file.
_UNSCANNED_LIMIT = 1024 * 1024
_MINIFIED_LINE = 1000


@dataclass
class Changes:
    indexed: int = 0
    skipped: int = 0
    removed: int = 0
    chunks: int = 0
    seen: set[str] = field(default_factory=set)


def within(path: str, scope: Sequence[str]) -> bool:
    return any(not place or path == place or path.startswith(place + "/") for place in scope)


class Tree:
    """Hold `lock` to call `refresh`; `snapshot` needs none."""

    def __init__(
        self, root: Path, catalog: Catalog, on_change: Callable[[list[FileInfo], list[FileInfo]], None]
    ) -> None:
        self.root = root
        self.name = quote(os.fsencode(root))
        self.lock = threading.Lock()
        self.started = 0.0  # When the latest refresh began.
        self.limit = _UNSCANNED_LIMIT
        self.too_large: list[str] = []
        self._catalog = catalog
        self._on_change = on_change
        self._load_lock = threading.Lock()
        self._epoch: int | None = None
        self._snapshot = Snapshot()
        self._entries: dict[str, Entry] = {}
        self._walker: Walker | None = None
        self._whole = False  # Whether the last refresh covered every file, and finished.

    @property
    def held(self) -> Snapshot:
        """The snapshot in memory, without reading the catalog."""
        return self._snapshot

    def snapshot(self) -> Snapshot:
        if self._epoch is None:
            self._load()
        return self._snapshot

    def refresh(
        self,
        pause: Pauses,
        progress: Progress,
        *,
        scope: Sequence[str] = ("",),
        limit: int | None = None,
        force: bool = False,
    ) -> Changes:
        """Index what changed. A scan gives a `limit`, and a search goes by the last one."""
        self.started = time.monotonic()
        self._load()
        walker = self._walker = self._walker or Walker(self.root)
        if limit is None and self._whole and walker.is_quiet():
            return Changes()
        self._whole = False
        if limit is not None and "" in scope:
            self.limit = limit
            self._catalog.set(f"limit {self.name}", limit)
        listed = walker.walk(pause.check, ask_git=limit is not None)
        changes, todo = self._plan(listed, scope, limit, force)
        removed = [path for path in self._entries if path not in changes.seen and within(path, scope)]
        entries: dict[str, Entry] = {}
        added: list[tuple[FileInfo, Postings]] = []
        due = time.monotonic() + 0.5
        for done, path in enumerate(todo):
            pause.check()
            if done % (len(todo) // 200 + 1) == 0:
                progress(done, len(todo))
            entry, file = self._read(walker.base, path, listed[path], force, pause)
            entries[path] = entry
            if file:
                added.append(file)
                changes.indexed += 1
                changes.chunks += len(file[0].content.chunks)
            # A long scan publishes as it goes, so that it is searchable, and survives an interruption.
            if (now := time.monotonic()) > due:
                changes.removed += self._publish(entries, added, [])
                entries, added = {}, []
                due = time.monotonic() + max(1.0, 15 * (time.monotonic() - now))
        changes.removed += self._publish(entries, added, removed)
        changes.skipped -= changes.indexed
        if todo:
            progress(len(todo), len(todo))
        self._whole = "" in scope
        return changes

    def unload(self) -> None:
        """Let go of a work tree that was deleted. Hold `lock`."""
        self._snapshot = self._snapshot.updated(self._snapshot.by_path, [])
        self._entries, self._whole = {}, False
        if self._walker:
            self._walker.close()
            self._walker = None

    def close(self) -> None:
        with self.lock:
            if self._walker:
                self._walker.close()

    def _plan(
        self, listed: dict[str, Stamp], scope: Sequence[str], limit: int | None, force: bool
    ) -> tuple[Changes, list[str]]:
        changes, todo, too_large = Changes(), [], []
        everything = "" in scope
        for path, stamp in listed.items():
            if not (everything or within(path, scope)):
                continue
            changes.skipped += 1
            entry = self._entries.get(path)
            # A search keeps a large file that a scan of its path let in, until the file doubles.
            was = entry.stamp[0] if entry and limit is None else 0
            let_in = was > self.limit and stamp[0] < 2 * was
            # A notebook's size is mostly outputs, which are not indexed.
            let_in = let_in or (stamp[0] <= jupyter.LARGEST and jupyter.is_notebook(path))
            if stamp[0] > (limit or self.limit) and not let_in:
                too_large.append(path)
                continue
            changes.seen.add(path)
            if force or entry is None or entry.stamp != stamp:
                todo.append(path)
        self.too_large = too_large
        return changes, todo

    def _read(
        self, base: str, path: str, stamp: Stamp, force: bool, pause: Pauses
    ) -> tuple[Entry, tuple[FileInfo, Postings] | None]:
        """The file's new entry, and the file itself if it is text and has changed."""
        trusted = settled(stamp, time.time_ns())
        data = read_file(base + path, 2 * stamp[0] + 4096)
        source = None if data is None else self._source(path, data)
        if data is None or source is None:
            return Entry(trusted, ""), None
        key = content_key(path, data, source if isinstance(source, str) else "")
        if not force and (old := self._entries.get(path)) and old.key == key:
            return Entry(trusted, key), None
        if not force and (known := self._catalog.content(key)):
            content, postings = known
        else:
            content, postings, stored = analyse(key, source, pause)
            self._catalog.add(content, postings, stored)
        return Entry(trusted, key), (FileInfo(path, content), postings)

    def _source(self, path: str, data: bytes) -> str | list[jupyter.Cell] | None:
        """What is worth indexing of a file. A notebook that does not parse, as in mid-merge, is plain text."""
        if jupyter.is_notebook(path):
            cells = jupyter.cells_of(data)
            size = len(data) if cells is None else sum(len(cell.source) for cell in cells)
            if size > max(self.limit, _UNSCANNED_LIMIT):
                return None
            if cells is not None:
                return cells
        text = decode(data)
        return None if text is None or len(text) > max(10, text.count("\n")) * _MINIFIED_LINE else text

    def _publish(
        self, entries: dict[str, Entry], added: list[tuple[FileInfo, Postings]], removed: list[str]
    ) -> int:
        """Save a batch and make it searchable. Return how many files left the index."""
        if not entries and not removed:
            return 0
        self._catalog.record(self.name, entries, removed)
        if self._epoch != self._catalog.epoch:
            raise CatalogLostError("The code index failed during the scan. Run `labbook rebuild`.")
        self._entries.update(entries)
        for path in removed:
            del self._entries[path]
        before = self._snapshot.by_path
        gone = [p for p in (*removed, *(p for p, entry in entries.items() if not entry.key)) if p in before]
        if gone or added:
            self._snapshot = self._snapshot.updated(gone, added)
            fresh = [file for file, _ in added]
            self._on_change(fresh, [before[p] for p in (*gone, *(f.path for f in fresh)) if p in before])
        return len(gone)

    def _load(self) -> None:
        with self._load_lock:
            if self._epoch == self._catalog.epoch:
                return
            entries: dict[str, Entry] = {}
            files: list[tuple[FileInfo, Postings]] = []
            try:
                if self._catalog.exists():
                    self.limit = self._catalog.setting(f"limit {self.name}") or self.limit
                    for path, entry in self._catalog.entries(self.name).items():
                        if known := self._catalog.content(entry.key):
                            files.append((FileInfo(path, known[0]), known[1]))
                        if known or not entry.key:
                            entries[path] = entry
            except CatalogLostError:
                entries, files = {}, []
            self._entries, self._whole = entries, False
            self._snapshot = self._snapshot.updated(self._snapshot.by_path, files)
            self._epoch = self._catalog.epoch
