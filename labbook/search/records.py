"""Searches records of every kind, by meaning and by words."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from labbook.notebook import words
from labbook.notebook.entries import is_current, text_of
from labbook.notebook.memory import Memory
from labbook.notebook.records import Note, Record, components_of
from labbook.search.failures import FailureSearch

_SPARE = 10  # candidates beyond the limit, which salience may still lift into it
_EMBEDDED_ON_THE_SPOT = 12


@dataclass(frozen=True)
class Hit:
    record: Record
    confidence: float


def confidence(meaning: float | None, coverage: float) -> float:
    """From 0 to 1, on one scale for every query: it does not depend on the other hits."""
    odds = 7.0 * coverage - 3.5 if meaning is None else 9.0 * meaning + 3.5 * coverage - 6.5
    return 1 / (1 + math.exp(-odds))


class RecordSearch:
    """Callers hold the lab's lock."""

    def __init__(self, recall: FailureSearch) -> None:
        self._recall = recall
        self._start(None)

    def _start(self, memory: Memory | None) -> None:
        self._memory, self._read = memory, 0
        self._records: list[Record] = []
        self._holding: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._rows = self._recall.story_rows()

    def catch_up(self, memory: Memory, most: int | None = None) -> bool:
        """Index up to `most` more records, and say whether that was all."""
        if memory is not self._memory:
            self._start(memory)
        left = len(memory.records) - self._read
        fresh = list(islice(reversed(memory.records.values()), left))[::-1][:most]
        self._read += len(fresh)
        for record in dict.fromkeys(fresh):
            if text := text_of(record):
                labels = " ".join(
                    (*components_of(record), *(record.tags if isinstance(record, Note) else ()))
                )
                for term in words.terms(text) | words.terms(labels):
                    self._holding[term].append(len(self._records))
                self._records.append(record)
                self._rows.add(text)
        return self._read == len(memory.records)

    def find(
        self, memory: Memory, query: str, wanted: Callable[[Record], bool], limit: int, by_meaning: bool
    ) -> list[Hit]:
        """The most confident first, with a few to spare."""
        self.catch_up(memory)
        if not self._records:
            return []
        coverage, whole = np.zeros(len(self._records), np.float32), 0.0
        for term in words.terms(query):
            holding = self._holding.get(term)
            weight = math.log(1 + (len(self._records) + 20) / (len(holding or ()) + 1))
            whole += weight
            if holding:
                coverage[np.array(holding)] += weight
        coverage /= whole or 1
        vector = self._recall.embed(query) if by_meaning else None
        meaning = None if vector is None else self._rows.cosines(vector, np.full_like(coverage, np.nan))
        rough = coverage if meaning is None else 9 * np.nan_to_num(meaning, nan=0.3) + 3.5 * coverage
        hits: dict[str, Hit] = {}
        allowance = _EMBEDDED_ON_THE_SPOT
        # Newest first among equals.
        for row in np.argsort(rough, kind="stable")[::-1].tolist():
            record = self._records[row]
            if len(hits) >= limit + _SPARE or (meaning is None and not coverage[row]):
                break
            # An amended record is indexed again, and its earlier self is no longer in the memory.
            if wanted(record) and memory.records[record.key] == record and is_current(record, memory):
                cosine = None if meaning is None or np.isnan(meaning[row]) else float(meaning[row])
                if cosine is None and vector is not None and (allowance := allowance - 1) >= 0:
                    cosine = float(self._recall.story_vector(text_of(record)) @ vector)
                hits[record.key] = Hit(record, confidence(cosine, float(coverage[row])))
        return sorted(hits.values(), key=lambda hit: -hit.confidence)
