"""Ranks failures by how much a proposed change resembles them: by meaning, by words and by place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labbook.notebook import language, words
from labbook.notebook.check import Match
from labbook.notebook.records import Trial
from labbook.vectors.lance import Floats

_SHORTLIST = 12
# Set with tests/benchmarks/recall.py; docs/performance.md has the rates that they give.
_RELATED = 0.31
REPEAT_FROM = 0.715


@dataclass(frozen=True)
class Evidence:
    """How one failure compares with the proposal. Each measure runs from 0 to 1."""

    trial: Trial
    meaning: float | None  # cosine with the change; None without the model
    story: float | None  # cosine with the change, its error and its lesson
    shared: float  # weighted words in common with the change
    echoed: float  # the proposal's weighted words found anywhere in the trial
    place: float  # the same component, the same folder, or neither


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
    if alike < _RELATED:
        return Match(each.trial, score, "RELATED", only_by="file" if each.place == 1 else "folder")
    change = each.trial.change_description
    if words.another_value(proposal, change):
        return Match(each.trial, score, "RELATED", "this had another value")
    if words.opposed(proposal, change):
        return Match(each.trial, score, "RELATED", "this went the other way")
    is_readable = language.are_english(proposal, change)
    is_same_text = not is_readable and language.nearly_the_same(proposal, change)
    sameness = (1 if is_same_text else sameness) + 0.1 * each.place
    if sameness < REPEAT_FROM:
        return Match(each.trial, score, "RELATED")
    if words.follows_lesson(proposal, change, each.trial.key_learning):
        return Match(each.trial, score, "RELATED", "yours seems to follow its lesson")
    if not is_readable and not is_same_text:
        # The word lists cannot see an opposite here, and one word is enough to make one.
        return Match(each.trial, score, "RELATED", "worded much like yours; see whether it went the same way")
    return Match(each.trial, score, "REPEAT", sameness=sameness)
