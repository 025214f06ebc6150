"""Keeps the database equal to the memory. Changes wait until the graph is read, or the service has time."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from labbook.graph.database import Database, Edge
from labbook.graph.filemap import FileMap
from labbook.graph.projection import Projection, Rows
from labbook.notebook.memory import Memory
from labbook.notebook.records import Fact, Record
from labbook.store.follower import Change
from labbook.vectors import malloc

_log = logging.getLogger(__name__)

# A record takes about 3 ms by itself, and a sixtieth of that in a rebuild.
_FEW = 12
_REBUILD_FROM, _REBUILD_SHARE = 100, 60
_PATIENCE = 0.05
_IDLE_SECONDS = 30.0  # An open Kuzu holds 60 MB even when it is nearly empty, and reopens in 80 ms.


class GraphBehind(Exception):
    """The graph has too much to take in. Give up the store's lock, call `catch_up`, and ask again."""


class GraphFollower:
    """It has a lock of its own and never takes the store's, so a rebuild keeps no write and no hook waiting."""

    delay = 0.2

    def __init__(self, store: Path, memory: Memory, on_open: Callable[[], None] = lambda: None) -> None:
        self._on_open = on_open
        self._database, self._projection, self._memory = Database(store / "graph"), Projection(), memory
        self._lock = threading.RLock()
        self._waiting_lock = threading.Lock()
        self._waiting: dict[Record, bool] = {}  # true for a record to add, false for one to remove
        self._facts: dict[str, Fact] = {}  # the graph has only the current value of each
        self._is_built = False
        self._closed_with = ""  # the digest of its contents, while the database is closed for being idle
        self._used = 0.0
        self.files: FileMap | None = None  # set it to have the graph take the files in
        self._mapped: FileMap | None = None
        self._file_rows: tuple[Rows, set[Edge]] = ({}, set())

    def follow(self, change: Change) -> None:
        steps = [(each, False) for each in change.removed] + [(each, True) for each in change.added]
        names = {each.name for each, _ in steps if isinstance(each, Fact)}
        steps = [step for step in steps if not isinstance(step[0], Fact)]
        for name in names:
            steps += [(self._facts.pop(name), False)] if name in self._facts else []
            if fact := self._memory.fact(name):
                steps.append((self._facts.setdefault(name, fact), True))
        with self._waiting_lock:
            for record, is_added in steps:
                if self._waiting.pop(record, is_added) == is_added:
                    self._waiting[record] = is_added
        if change.erased:
            self.erase()  # A deleted node's bytes would stay in the file.

    def due_in(self) -> float | None:
        """As a job, it takes changes in, and closes the database when that is idle."""
        if self._is_behind():
            return 0
        return None if self._closed_with else max(0.0, self._used + _IDLE_SECONDS - time.monotonic())

    def run(self, writer: object = None) -> None:
        with self._lock:
            if self._is_behind():
                self.catch_up()
            elif self.due_in() == 0:
                self._closed_with = self._digest()
                self._database.close(self._closed_with)
                malloc.trim()

    def query(self, query: str, /, **parameters: Any) -> list[list[Any]]:
        """Answer a query. The caller holds the store's lock, so that the answer fits the memory."""
        if not self._lock.acquire(timeout=_PATIENCE):
            raise GraphBehind
        try:
            self._open()
            if self._is_built and len(self._waiting) <= _FEW:
                self._take_in()
                return self._database.run(query, **parameters)
        except (RuntimeError, IndexError):
            _log.exception("the graph failed, so it is being rebuilt")
            self._is_built = False
        finally:
            self._lock.release()
        raise GraphBehind

    def catch_up(self) -> None:
        with self._lock:
            try:
                self._take_in()
            except (RuntimeError, IndexError):
                _log.exception("the graph failed, so it is being rebuilt")
                self._take_in()

    def erase(self) -> None:
        with self._lock:
            self._is_built, self._closed_with = False, ""
            self._database.erase()

    def close(self) -> None:
        with self._lock:
            if self._is_built and 0 < len(self._waiting) <= _REBUILD_FROM:
                self.catch_up()
            self._database.close(self._digest() if self._is_built and not self._waiting else "")

    def _is_behind(self) -> bool:
        return bool(self._waiting) or not self._is_built or self.files is not self._mapped

    def _open(self) -> None:
        self._used = time.monotonic()
        if contents := self._closed_with:
            self._closed_with, self._is_built = "", self._database.reopen(contents)
            self._on_open()
        self._is_built = self._is_built and self._database.intact()

    def _take_in(self) -> None:
        self._open()
        if not self._is_behind():
            return
        with self._waiting_lock:
            waiting, self._waiting = self._waiting, {}
        projection, database = self._projection, self._database
        added = [record for record, is_added in waiting.items() if is_added]
        removed = [record for record, is_added in waiting.items() if not is_added]
        is_small = len(waiting) <= max(_REBUILD_FROM, len(projection.held) // _REBUILD_SHARE)
        is_first, patch, self._is_built = not projection.held, self._is_built and is_small, False
        before, after, edges_before, edges_after = projection.apply(added, removed, compare=patch)
        components = {name for table, name in after.keys() - before.keys() if table == "Component"}
        if patch:
            self._patch((before, edges_before), (after, edges_after))
            if gone := {name for table, name in before.keys() - after.keys() if table == "Component"}:
                self._file_rows[1].difference_update([each for each in self._file_rows[1] if each[1] in gone])
        else:
            self._mapped, self._file_rows = None, ({}, set())
            if is_first and database.reopen(self._digest()):
                self._file_rows = self._stored_files()
            else:
                database.rebuild(*projection.whole())
        self._map_files(components)
        self._is_built, self._used = True, time.monotonic()

    def _map_files(self, new_components: Collection[str]) -> None:
        if files := self.files:
            if files is self._mapped:
                self._database.insert({}, edges := files.edges(new_components))
                self._file_rows[1].update(edges)
            else:
                components = [name for table, name in self._projection.named if table == "Component"]
                self._patch(self._file_rows, rows := (files.nodes, files.edges(components)))
                self._mapped, self._file_rows = files, rows

    def _stored_files(self) -> tuple[Rows, set[Edge]]:
        files = self._database.run("MATCH (f:CodeFile) RETURN f.path, f.language, f.sha256")
        edges = self._database.run("MATCH (c)-[:MAPS_TO]->(f) RETURN c.name, f.path")
        nodes: Rows = {("CodeFile", path): tuple(values) for path, *values in files}
        return nodes, {("MAPS_TO", name, path) for name, path in edges}

    def _patch(self, old: tuple[Rows, set[Edge]], new: tuple[Rows, set[Edge]]) -> None:
        (before, edges_before), (after, edges_after) = old, new
        self._database.delete(before.keys() - after.keys(), edges_before - edges_after)
        self._database.update({node: row for node, row in after.items() if before.get(node, row) != row})
        fresh = {node: row for node, row in after.items() if node not in before}
        self._database.insert(fresh, edges_after - edges_before)

    def _digest(self) -> str:
        return f"{sum(int(key, 16) for key in self._projection.held):x}"
