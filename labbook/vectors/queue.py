"""Embeds what has no vector yet, and saves the tables, on one background thread."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

from labbook.base.pauses import Pauses
from labbook.base.urgency import Urgency
from labbook.vectors.embedder import Embedder
from labbook.vectors.lance import Lance
from labbook.vectors.table import VectorTable

_log = logging.getLogger(__name__)

T = TypeVar("T")

FEW = 150  # This many texts are embedded again sooner than LanceDB starts.
_MOST_UNSAVED = 5000
_QUIET_SECONDS = 3.0
_SAVE_SECONDS = 300.0  # Starting LanceDB costs seconds of processor time, so a few new vectors wait.
_RETRY_SECONDS = 5.0


class Priority(IntEnum):
    """Failures come first, since only they can warn."""

    FAILED_CHANGES = 0
    FAILURES = 1
    CODE_FILES = 2
    RECORDS = 3
    CODE_CHUNKS = 4


@dataclass
class Lane(Generic[T]):
    """Things of one kind that wait for a vector, by key. The newest goes first."""

    table: VectorTable
    text: Callable[[T], str]  # Empty if the thing is gone.
    is_paused: Callable[[], bool] = lambda: False
    waiting: dict[str, T] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.waiting) + len(self.running)


class EmbeddingQueue:
    """The queue is never saved: after a start, its users add again whatever they hold."""

    def __init__(self, store: Path, embedder: Embedder, urgency: Urgency) -> None:
        self.embedder, self.urgency = embedder, urgency
        self.stop = threading.Event()
        self.when_quiet: list[Callable[[], None]] = []  # Called a moment after the work has run out.
        self._folder = store / "lance"
        self._lance = Lance()
        self._tables: list[VectorTable] = []
        self._lanes: dict[Priority, Lane[Any]] = {}
        self._tasks: list[Callable[[], None]] = []
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._save_at = 0.0
        self._thread = threading.Thread(target=self._run, name="labbook-embed", daemon=True)
        self._thread.start()

    def table(self, name: str) -> VectorTable:
        self._tables.append(VectorTable(self._folder, name, self.embedder.identity, self._lance))
        return self._tables[-1]

    def open(self, priority: Priority, lane: Lane[T]) -> Lane[T]:
        self._lanes = dict(sorted({**self._lanes, priority: lane}.items()))
        return lane

    def add(self, lane: Lane[T], key: str, thing: T) -> None:
        if lane.table.expect(key):
            with self._changed:
                lane.waiting[key] = thing
            self._wake.set()

    def cancel(self, lane: Lane[T], key: str) -> bool:
        with self._changed:
            return lane.waiting.pop(key, None) is not None

    def prepare(self, task: Callable[[], None]) -> None:
        """Run a task that adds to the queue on the queue's thread, ahead of any embedding."""
        self._tasks.append(task)
        self._wake.set()

    def pending(self) -> int:
        """How many embeddings are still to do, and at least 1 while a task may add some."""
        with self._changed:
            return sum(map(len, self._lanes.values())) or len(self._tasks[:1])

    def load(self, table: VectorTable) -> None:
        """Read a table, and take what it holds out of the queue."""
        if not table.loaded:
            table.load()
            with self._changed:
                for lane in self._lanes.values():
                    if lane.table is table:
                        lane.waiting = {key: each for key, each in lane.waiting.items() if key not in table}

    def work_on(self, lane: Lane[T], deadline: float, pause: Callable[[], None] = lambda: None) -> None:
        """Embed a lane on the calling thread, until it is empty or `time.monotonic()` passes `deadline`."""
        while lane.waiting and time.monotonic() < deadline and not self.stop.is_set():
            self._embed_batch(lane)
            pause()
        with self._changed:
            self._changed.wait_for(lambda: not lane.running, 0.1)

    def save(self, at_least: int = 1) -> None:
        for table in self._tables:
            if table.unsaved >= at_least:
                table.flush()

    def close(self, save: bool = True) -> None:
        self.stop.set()
        self._wake.set()
        self._thread.join()
        if save:
            self.save(FEW)
        self._lance.close()

    def _run(self) -> None:
        wait: float | None = None
        while True:
            woken = self._wake.wait(wait)
            self._wake.clear()
            if self.stop.is_set():
                return
            try:
                if woken or self.pending():
                    wait = _QUIET_SECONDS if self._drain() else _RETRY_SECONDS
                else:
                    wait = self._rest()
            except Exception:  # The top of a thread, which must live to try again.
                wait = _RETRY_SECONDS
                if not self.stop.is_set():
                    _log.exception("Embedding failed, and will be tried again")

    def _drain(self) -> bool:
        """Work until nothing is left. False if the model is unavailable."""
        pause = Pauses(self.urgency, self.stop)
        while not self.stop.is_set():
            pause()
            if self._tasks:
                try:
                    self._tasks[0]()
                finally:
                    del self._tasks[0]
                continue
            lanes = {priority: lane for priority, lane in self._lanes.items() if lane.waiting}
            if not lanes:
                break
            priority = next((each for each, lane in lanes.items() if not lane.is_paused()), None)
            if unread := [lane.table for lane in lanes.values() if not lane.table.loaded]:
                self.embedder.start()
                self.load(unread[0])
            elif priority is None:
                self.stop.wait(0.1)
            elif self.embedder.settle(0.2):
                if priority == Priority.CODE_CHUNKS:
                    _be_nice()
                self._embed_batch(lanes[priority])
                if lanes[priority].table.unsaved >= _MOST_UNSAVED:
                    lanes[priority].table.flush()
            elif self.embedder.status().state == "unavailable":
                return False
        return True

    def _rest(self) -> float | None:
        """Save the tables if that is due, and return the seconds until the next save."""
        for chore in self.when_quiet:
            chore()
        unsaved = [table for table in self._tables if table.unsaved]
        if not unsaved:
            return None
        if time.monotonic() >= self._save_at or any(t.unsaved >= FEW or not t.on_disk for t in unsaved):
            self.save()
            self._save_at = time.monotonic() + _SAVE_SECONDS
        return self._save_at - time.monotonic()

    def _embed_batch(self, lane: Lane[T]) -> None:
        with self._changed:
            size = min(len(lane.waiting), self.embedder.batch_size)
            batch = dict(lane.waiting.popitem() for _ in range(size))
            lane.running.update(batch)
        try:
            texts = {key: lane.text(thing) for key, thing in batch.items() if key not in lane.table}
            if texts := {key: text for key, text in texts.items() if text}:
                lane.table.fill(list(texts), self.embedder.embed(list(texts.values())))
        except BaseException:
            with self._changed:
                lane.waiting.update(batch)
            raise
        finally:
            with self._changed:
                lane.running.difference_update(batch)
                self._changed.notify_all()


def _be_nice() -> None:
    """Only Linux gives each thread a niceness of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
