"""Finds the failures that resemble a proposed change, and keeps the records' embeddings up to date."""

from __future__ import annotations

import hashlib
import logging
import sys
import threading
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from labbook.base.urgency import Urgency
from labbook.notebook.check import Match
from labbook.notebook.entries import text_of
from labbook.notebook.memory import Memory
from labbook.notebook.records import Record, Trial
from labbook.search.likeness import Evidence, Floats, WordIndex, judge, shortlist
from labbook.vectors.embedder import Embedder
from labbook.vectors.table import VectorTable

_log = logging.getLogger(__name__)

_FLUSH_AFTER = 3.0
_FLUSH_ROWS = 5000
_MODEL_RETRY = 5.0
_LONGEST_TEXT = 1000
_FEW = 150  # this many changes are embedded again sooner than LanceDB is imported
_FRESH = 4  # the newest failures are always compared by meaning, embedded yet or not


def _key(text: str) -> str:
    return hashlib.sha256(text[:_LONGEST_TEXT].encode()).hexdigest()[:32]


class FailureSearch:
    """Callers hold the lab's lock. The embedding thread touches only the queue and the tables."""

    def __init__(self, store: Path, embedder: Embedder, urgency: Urgency) -> None:
        self._embedder, self._urgency = embedder, urgency
        # Every check multiplies through all of the first table, so it holds only what failed.
        self._changes = VectorTable(store / "lance", "failed_changes", embedder.identity)
        self._stories = VectorTable(store / "lance", "trials", embedder.identity)
        self._tables = (self._changes, self._stories)
        self._memory: Memory | None = None
        self._words = WordIndex()
        self._rows = Rows(self._changes)
        self._queue: deque[Record] = deque()
        self._last: tuple[str, Floats | None] = ("", None)
        self._working = 0
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="embed-trials", daemon=True)
        self._thread.start()

    def pending(self) -> int:
        return len(self._queue) + self._working

    def want(self, records: Iterable[Record]) -> None:
        """Embed these in the background; failures first, since only they can warn."""
        for record in records:
            if isinstance(record, Trial) and record.failed:
                self._queue.appendleft(record)
            elif isinstance(record, Trial) or text_of(record):
                self._queue.append(record)
        self._wake.set()

    def keep_only(self, records: set[Record]) -> None:
        """Erase the vectors of forgotten records."""
        self._queue.clear()
        wanted = {_key(text) for record in records for _, text in self._texts(record)}
        for table in self._tables:
            table.retain(wanted)
        self.want(records)

    def catch_up(self, memory: Memory, most: int | None = None) -> bool:
        """Index up to `most` more failures by their words, and say whether that was all."""
        if memory is not self._memory:
            held = self._words.trials
            if held != memory.failures[: len(held)]:
                self._words, self._rows = WordIndex(), Rows(self._changes)
            self._memory = memory
        done = len(self._words.trials)
        for trial in memory.failures[done : done + most if most else None]:
            self._words.add(trial)
            self._rows.add(trial.change_description)
        return len(self._words.trials) == len(memory.failures)

    def matches(
        self,
        memory: Memory,
        proposal: str,
        same: Collection[str],
        near: Collection[str] | None,
        by_meaning: bool,
    ) -> list[Match]:
        """`same` and `near` name components. With `near` None, only the former's failures count."""
        self.catch_up(memory)
        index = self._words
        if not index.trials:
            return []
        place = index.places(same, near or ())
        allowed = place == 1 if near is None else np.ones(len(place), np.bool_)
        shared, echoed = index.overlap(proposal)
        rough = 0.3 * shared + 0.15 * echoed + 0.2 * place
        query = self.embed(proposal) if by_meaning else None
        if query is not None:
            for trial in index.trials[-_FRESH:]:
                self._vector(self._changes, trial.change_description)
            rough += 0.6 * self._rows.cosines(query, unknown=0.2 + 0.6 * shared)
        evidence = []
        for row in shortlist(rough, place, allowed):
            trial = index.trials[row]
            meaning = story = None
            if query is not None:
                meaning, story = (float(self._vector(*each) @ query) for each in self._texts(trial))
            lexical = index.shared(proposal, trial)
            evidence.append(Evidence(trial, meaning, story, lexical, float(echoed[row]), float(place[row])))
        return judge(proposal, evidence)

    def unembedded(self) -> int:
        """How many failures the last search could find only by their words or their place."""
        return self._rows.missing

    def load(self) -> None:
        """Have the failures' vectors at hand. Call it without the lab's lock, once the model is ready."""
        if self._changes.loaded:
            return
        # Nothing leaves the queue before the table is read, so it still holds every failure.
        failures = [each for each in self._queue.copy() if isinstance(each, Trial) and each.failed]
        if len(failures) > _FEW or not self._embedder.ready():
            self._changes.load()
        elif self._changes.on_disk:
            for trial in failures:
                self._vector(self._changes, trial.change_description)

    def load_stories(self) -> None:
        """The same for records of every kind."""
        if not self._stories.loaded and len(self._queue) > _FEW // 10:
            self._stories.load()

    def story_rows(self) -> Rows:
        return Rows(self._stories)

    def story_vector(self, text: str) -> Floats:
        return self._vector(self._stories, text)

    def close(self, save: bool = True) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(10)
        if save:
            self._flush(1 if "lancedb" in sys.modules else _FEW)

    def _texts(self, record: Record) -> list[tuple[VectorTable, str]]:
        change = (
            [(self._changes, record.change_description)]
            if isinstance(record, Trial) and record.failed
            else []
        )
        return [*change, (self._stories, text_of(record))]

    def embed(self, text: str) -> Floats:
        """One request often searches several times for the same words."""
        last_text, vector = self._last
        if vector is None or text != last_text:
            vector = self._embedder.embed([text[:_LONGEST_TEXT]])[0]
            self._last = text, vector
        return vector

    def _vector(self, table: VectorTable, text: str) -> Floats:
        key = _key(text)
        if key not in table:
            table.add([key], self.embed(text)[None])
        row = table.rows([key])[0]
        vector: Floats = table.matrix[row]
        return vector

    def _work(self) -> None:
        while not self._stopping:
            unsaved = any(table.unsaved for table in self._tables)
            woken = self._wake.wait(_MODEL_RETRY if self._queue else _FLUSH_AFTER if unsaved else None)
            self._wake.clear()
            try:
                self._drain()
                self._flush(_FLUSH_ROWS if woken else 1)
            except Exception:
                _log.exception("embedding trials failed, and will be tried again")
            finally:
                self._working = 0

    def _flush(self, at_least: int) -> None:
        for table in self._tables:
            if table.unsaved >= at_least:
                table.flush()

    def _drain(self) -> None:
        if self._queue and not self._changes.loaded:
            # Two imports at once take turns, and a check needs the model first.
            self._embedder.ready(_MODEL_RETRY)
        while self._queue and not self._stopping:
            self._urgency.give_way()
            for table in self._tables:
                table.load()
            self._working = 1
            record = self._queue.popleft()
            missing = [(table, text) for table, text in self._texts(record) if _key(text) not in table]
            if missing and not self._embedder.ready(_MODEL_RETRY):
                self._queue.appendleft(record)
                return
            for table, text in missing:
                self._urgency.give_way()
                self._vector(table, text)
            self._flush(_FLUSH_ROWS)


class Rows:
    """Where a growing list of keys lies in a table's matrix."""

    def __init__(self, table: VectorTable) -> None:
        self.keys: list[str] = []
        self._table = table
        self._rows = np.empty(0, np.intp)
        self._seen = (0, 0)

    def add(self, text: str) -> None:
        self.keys.append(_key(text))

    @property
    def missing(self) -> int:
        return int((self._rows < 0).sum())

    def cosines(self, query: Floats, unknown: Floats) -> Floats:
        """One for each key, from `unknown` where it has no vector yet."""
        state = (self._table.generation, len(self._table))
        if state[0] != self._seen[0]:
            self._rows = np.empty(0, np.intp)
        if state != self._seen or len(self._rows) < len(self.keys):
            self._rows = np.concatenate([self._rows, np.full(len(self.keys) - len(self._rows), -1)])
            missing = np.flatnonzero(self._rows < 0)
            self._rows[missing] = self._table.rows([self.keys[at] for at in missing.tolist()])
            self._seen = state
        if not state[1]:
            return unknown
        return np.where(self._rows < 0, unknown, (self._table.matrix @ query)[self._rows])
