"""Finds the failures that resemble a proposed change, and keeps the trials' embeddings up to date."""

from __future__ import annotations

import hashlib
import logging
import threading
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from labbook.notebook.check import Match
from labbook.notebook.likeness import Evidence, Floats, WordIndex, judge, shortlist, story_of
from labbook.notebook.memory import Memory
from labbook.pace import Pace
from labbook.store.embedder import Embedder
from labbook.store.records import Record, Trial
from labbook.store.vectors import VectorTable

_log = logging.getLogger(__name__)

_FLUSH_AFTER = 3.0
_MODEL_RETRY = 5.0
_LONGEST_TEXT = 1000
_FRESH = 4  # the newest failures are always compared by meaning, embedded yet or not


def _key(text: str) -> str:
    return hashlib.sha256(text[:_LONGEST_TEXT].encode()).hexdigest()[:32]


def _texts(record: Record) -> tuple[str, ...]:
    if not isinstance(record, Trial):
        return ()
    return (record.change_description, story_of(record)) if record.failed else (record.change_description,)


class Recall:
    """Callers hold the lab's lock. The embedding thread touches only the queue and the table."""

    def __init__(self, store: Path, embedder: Embedder, pace: Pace) -> None:
        self._embedder, self._pace = embedder, pace
        self._vectors = VectorTable(store / "lance", "trials", embedder.identity)
        self._memory: Memory | None = None
        self._words = WordIndex()
        self._keys: list[str] = []
        self._rows = np.empty(0, np.intp)
        self._rows_seen = (0, 0)
        self._queue: deque[Record] = deque()
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="embed-trials", daemon=True)
        self._thread.start()

    def pending(self) -> int:
        return len(self._queue)

    def want(self, records: Iterable[Record]) -> None:
        """Embed these in the background; failures first, since only they can warn."""
        for record in records:
            if isinstance(record, Trial):
                (self._queue.appendleft if record.failed else self._queue.append)(record)
        self._wake.set()

    def keep_only(self, memory: Memory) -> None:
        """Erase the vectors of forgotten trials."""
        self._queue.clear()
        self._vectors.retain({_key(text) for record in memory.records.values() for text in _texts(record)})
        self.want(memory.records.values())

    def catch_up(self, memory: Memory, most: int | None = None) -> bool:
        """Index up to `most` more failures by their words, and say whether that was all."""
        if memory is not self._memory:
            held = self._words.trials
            if held != memory.failures[: len(held)]:
                self._words, self._keys, self._rows = WordIndex(), [], np.empty(0, np.intp)
            self._memory = memory
        done = len(self._keys)
        for trial in memory.failures[done : done + most if most else None]:
            self._words.add(trial)
            self._keys.append(_key(trial.change_description))
        return len(self._keys) == len(memory.failures)

    def matches(
        self,
        memory: Memory,
        proposal: str,
        same: Collection[str],
        near: Collection[str] | None,
        by_meaning: bool,
    ) -> list[Match]:
        """`same` and `near` name components. With `near` None, only the former's failures count."""
        return judge(proposal, self.evidence(memory, proposal, same, near, by_meaning))

    def evidence(
        self,
        memory: Memory,
        proposal: str,
        same: Collection[str],
        near: Collection[str] | None,
        by_meaning: bool,
    ) -> list[Evidence]:
        self.catch_up(memory)
        index = self._words
        if not index.trials:
            return []
        place = index.places(same, near or ())
        allowed = place == 1 if near is None else np.ones(len(place), np.bool_)
        shared, echoed = index.overlap(proposal)
        rough = 0.3 * shared + 0.15 * echoed + 0.15 * place
        query = self._embedder.embed([proposal[:_LONGEST_TEXT]])[0] if by_meaning else None
        if query is not None:
            for trial in index.trials[-_FRESH:]:
                self._vector(trial.change_description)
            rough += 0.6 * self._cosines(query, unknown=0.2 + 0.6 * shared)
        found = []
        for row in shortlist(rough, place, allowed):
            trial = index.trials[row]
            meaning = story = None
            if query is not None:
                meaning, story = (float(self._vector(text) @ query) for text in _texts(trial))
            lexical = index.shared(proposal, trial)
            found.append(Evidence(trial, meaning, story, lexical, float(echoed[row]), float(place[row])))
        return found

    def unembedded(self) -> int:
        """How many failures the last search could find only by their words or their place."""
        return int((self._rows < 0).sum())

    def load(self) -> None:
        self._vectors.load()

    def close(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(10)

    def _cosines(self, query: Floats, unknown: Floats) -> Floats:
        state = (self._vectors.generation, len(self._vectors))
        if state[0] != self._rows_seen[0]:
            self._rows = np.empty(0, np.intp)
        if state != self._rows_seen or len(self._rows) < len(self._keys):
            self._rows = np.concatenate([self._rows, np.full(len(self._keys) - len(self._rows), -1)])
            missing = np.flatnonzero(self._rows < 0)
            self._rows[missing] = self._vectors.rows([self._keys[at] for at in missing.tolist()])
            self._rows_seen = state
        return np.where(self._rows < 0, unknown, (self._vectors.matrix @ query)[self._rows])

    def _vector(self, text: str) -> Floats:
        key = _key(text)
        if key not in self._vectors:
            self._vectors.add([key], self._embedder.embed([text[:_LONGEST_TEXT]]))
        vector: Floats = self._vectors.matrix[self._vectors.rows([key])[0]]
        return vector

    def _work(self) -> None:
        while not self._stopping:
            wait = _MODEL_RETRY if self._queue else _FLUSH_AFTER if self._vectors.unsaved else None
            woken = self._wake.wait(wait)
            self._wake.clear()
            try:
                self._drain()
                if not woken:
                    self._vectors.flush()
            except Exception:
                _log.exception("embedding trials failed, and will be tried again")
        self._vectors.flush()

    def _drain(self) -> None:
        while self._queue and not self._stopping:
            self._pace.give_way()
            self._vectors.load()
            record = self._queue[0]
            missing = [text for text in _texts(record) if _key(text) not in self._vectors]
            if missing and not self._embedder.ready(_MODEL_RETRY):
                return
            for text in missing:
                self._pace.give_way()
                self._vector(text)
            if record in self._queue:
                self._queue.remove(record)
            if self._vectors.unsaved >= 5000:
                self._vectors.flush()
