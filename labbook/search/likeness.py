"""Ranks failures by how much a proposed change resembles them: by meaning, by words and by place."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labbook.notebook import words
from labbook.notebook.check import Match
from labbook.notebook.records import Trial

Floats = NDArray[np.float32]

_SHORTLIST = 12
# Set with tests/benchmarks/recall.py; docs/performance.md has the rates that they give.
_RELATED = 0.31
_REPEAT = 0.625


@dataclass(frozen=True)
class Evidence:
    """How one failure compares with the proposal. Each measure runs from 0 to 1."""

    trial: Trial
    meaning: float | None  # cosine with the change; None without the model
    story: float | None  # cosine with the change, its error and its lesson
    shared: float  # weighted words in common with the change
    echoed: float  # the proposal's weighted words found anywhere in the trial
    place: float  # the same component, the same folder, or neither


class WordIndex:
    """An inverted index over a growing list of failures."""

    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self._in_change: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._in_story: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._on_component: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._lengths = array("f")

    def add(self, trial: Trial) -> None:
        row = len(self.trials)
        self.trials.append(trial)
        change = words.terms(trial.change_description)
        for term in change:
            self._in_change[term].append(row)
        for term in change | words.terms(f"{trial.rationale} {trial.error_summary} {trial.key_learning}"):
            self._in_story[term].append(row)
        for name in (trial.component, *trial.files):
            self._on_component[name].append(row)
        self._lengths.append(len(change) or 1)

    def places(self, same: Collection[str], near: Collection[str]) -> Floats:
        place = np.zeros(len(self.trials), np.float32)
        for names, value in ((near, 0.4), (same, 1.0)):
            for name in names:
                if name in self._on_component:
                    place[np.array(self._on_component[name])] = value
        return place

    def overlap(self, proposal: str) -> tuple[Floats, Floats]:
        """A quick estimate of `shared`, and `echoed`, for every failure."""
        asked = words.terms(proposal)
        change, story = np.zeros((2, len(self.trials)), np.float32)
        for term in asked:
            for index, total in ((self._in_change, change), (self._in_story, story)):
                if term in index:
                    total[np.array(index[term])] += self._weight(term)
        whole = sum(map(self._weight, asked)) or 1.0
        lengths = np.array(self._lengths, np.float32)
        return change / whole * np.sqrt(np.minimum(1, len(asked) / lengths)), story / whole

    def shared(self, proposal: str, trial: Trial) -> float:
        asked, held = words.terms(proposal), words.terms(trial.change_description)
        if not asked or not held:
            return float(proposal.strip() == trial.change_description.strip())
        both, first, second = (sum(map(self._weight, terms)) for terms in (asked & held, asked, held))
        return both / math.sqrt(first * second)

    def _weight(self, term: str) -> float:
        # Smoothed, so that a notebook of three trials weighs words much as a large one does.
        return math.log(1 + (len(self.trials) + 20) / (len(self._in_story.get(term, ())) + 1))


def shortlist(rough: Floats, place: Floats, allowed: NDArray[np.bool_]) -> list[int]:
    """The rows worth a closer look: the best overall, and the best on the component itself."""
    rows: list[int] = []
    for eligible in (allowed, allowed & (place == 1)):
        candidates = np.flatnonzero(eligible)
        if len(candidates) > _SHORTLIST:
            candidates = candidates[np.argpartition(-rough[candidates], _SHORTLIST)[:_SHORTLIST]]
        rows += candidates.tolist()
    return list(dict.fromkeys(rows))


def judge(proposal: str, evidence: Sequence[Evidence]) -> list[Match]:
    """Likeliest first."""
    matches = [_match(proposal, each) for each in evidence]
    return sorted(matches, key=lambda match: (-match.score, -match.trial.tick))


def _match(proposal: str, each: Evidence) -> Match:
    if each.meaning is None or each.story is None:
        # Without the model a rewording shares nothing, so the component's own failures are always shown.
        alike, sameness = 0.12 + 0.5 * each.shared + 0.25 * each.echoed, each.shared
    else:
        alike = 0.4 * each.meaning + 0.35 * each.story + 0.12 * each.shared + 0.1 * each.echoed
        # Only the change counts here: an error or a lesson finds a trial, but cannot make it the same.
        sameness = 0.55 * each.meaning + 0.45 * each.shared
    score = alike + 0.2 * each.place
    if score < _RELATED:
        return Match(each.trial, score, "CLEAR")
    change = each.trial.change_description
    if words.another_value(proposal, change):
        return Match(each.trial, score, "RELATED", "this had another value")
    if words.opposed(proposal, change):
        return Match(each.trial, score, "RELATED", "this went the other way")
    return Match(each.trial, score, "REPEAT" if sameness + 0.1 * each.place >= _REPEAT else "RELATED")
