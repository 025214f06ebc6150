"""Finds the failures that resemble a proposed change."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import cast

import numpy as np

from labbook.notebook.check import Match
from labbook.notebook.entries import text_of
from labbook.notebook.records import Trial
from labbook.search import terms
from labbook.search.index import RecordIndex
from labbook.search.likeness import Evidence, judge, shortlist
from labbook.vectors.queue import FEW

_FRESH = 4  # The failures that arrived last are always compared by meaning, embedded yet or not.


class FailureSearch:
    def __init__(self, index: RecordIndex) -> None:
        self._index = index
        self._unembedded = 0

    def load(self) -> None:
        """Have the failures' vectors at hand. Call it without the store's lock, once the model is ready."""
        index = self._index
        if index.changes.table.loaded:
            return
        with index.lock:
            index.catch_up(only_failures=True)
        if len(index.change_lane) > FEW:
            index.queue.load(index.changes.table)
        else:
            index.queue.work_on(index.change_lane, math.inf)

    def matches(
        self, proposal: str, same: Collection[str], near: Collection[str] | None, by_meaning: bool
    ) -> list[Match]:
        """`same` and `near` name components. With `near` None, only the failures of `same` count."""
        with self._index.lock:
            self._index.catch_up(only_failures=True)
            return judge(proposal, self._evidence(proposal, same, near, by_meaning))

    def unembedded(self) -> int:
        """How many failures the last search could find only by their words or their place."""
        return self._unembedded

    def _evidence(
        self, proposal: str, same: Collection[str], near: Collection[str] | None, by_meaning: bool
    ) -> list[Evidence]:
        index, asked = self._index, terms.asked(proposal)
        lengths = np.array(index.words.change_lengths)
        numbers = np.flatnonzero(lengths)
        place = index.words.zeros()
        for names, value in ((near or (), 0.4), (same, 1.0)):
            for name in names:
                place[index.words.holders("place", name)] = value
        place = place[numbers]
        echoed, shared = (index.words.coverage(asked, field)[numbers] for field in ("story", "change"))
        shared *= np.sqrt(np.minimum(1, len(asked) / lengths[numbers]))
        rough = 0.3 * shared + 0.15 * echoed + 0.2 * place

        def failure(at: int) -> Trial:
            return cast(Trial, index.words.records[numbers[at]])

        query = index.embed(proposal) if by_meaning else None
        misread = np.zeros(len(numbers), np.bool_)
        if query is not None:
            if index.misreads(proposal):
                misread = np.array(index.words.foreign, np.bool_)[numbers]
            for at in range(len(numbers))[-_FRESH:]:
                index.vector(index.changes.table, failure(at).change_description)
            cosines = index.changes.cosines(query)[numbers]
            self._unembedded = int(np.isnan(cosines).sum())
            rough += 0.6 * np.where(np.isnan(cosines) | misread, 0.2 + 0.6 * shared, cosines)
        evidence = []
        for at in shortlist(rough, place, place == 1 if near is None else np.ones(len(place), np.bool_)):
            trial, meaning, story = failure(at), None, None
            if query is not None and not misread[at]:
                meaning = float(index.vector(index.changes.table, trial.change_description) @ query)
                story = float(index.vector(index.stories.table, text_of(trial)) @ query)
            lexical = self._shared(proposal, trial.change_description)
            evidence.append(Evidence(trial, meaning, story, lexical, float(echoed[at]), float(place[at])))
        return evidence

    def _shared(self, proposal: str, change: str) -> float:
        asked, held = terms.asked(proposal), terms.asked(change)
        if not asked or not held:
            return float(proposal.strip() == change.strip())
        both, first, second = (
            sum(self._index.words.weight("story", term) for term in each)
            for each in (asked & held, asked, held)
        )
        return both / math.sqrt(first * second)
