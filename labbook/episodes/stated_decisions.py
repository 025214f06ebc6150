"""Finds the decisions that a user states in so many words, and a decision that seems to replace another."""

from __future__ import annotations

import re
from collections.abc import Iterable

from labbook.episodes.digest import sentences
from labbook.notebook import words

_MOST_STATED = 10
_LONGEST = 400
_STATED = re.compile(
    r"(?i)(?:^(?:final )?decision ?:"
    r"|\b(?:we|i)(?:'ve| have)? (?:decided|agreed (?:to|on|that)|settled on|chose|chosen|opted)\b"
    r"|\b(?:the|our|my) (?:decision|rule|policy|convention) is (?:to|that)\b"
    r"|\b(?:let's|lets|let us|we'll|we will|we're going to|we are going to)"
    r" (?:go with|stick (?:with|to)|standardi[sz]e on|settle on|switch to|adopt|always|never|use)\b"
    r"|\b(?:we're|we are) (?:going with|sticking (?:with|to)|switching to|standardi[sz]ing on)\b"
    r"|\b(?:from now on|going forward|from here on)\b"
    r"|^(?:please |we (?:should |must )?)?(?:always|never) (?!mind\b|seen\b|heard\b|\w+(?:[^e]ed|[^s]s)\b))"
)
_UNSURE = re.compile(
    r"(?i)\b(?:maybe|perhaps|might|whether|not sure|wonder|suppose|for now|for a moment|temporarily|to see"
    r"|haven't|hasn't|not yet|nothing)\b|^(?:if|what if|once|should|shall|why|have|did)\b|\bif (?:we|i)\b"
)
_CHOICES = (
    re.compile(
        r"\b(?:use|prefer|adopt|choose|go with|switch to) (?P<pick>.{1,60}?) (?:for|as|to) (?P<role>.+)"
    ),
    re.compile(r"^(?P<role>\w+ .{1,80}?) (?:in|on|with|using|via|through|as|uses?) (?P<pick>.+)"),
)
_NEUTRAL = words.terms(
    "always never not no don longer stop enable disable add remove drop allow forbid raise lower set keep"
)


def stated_decisions(prompts: Iterable[str]) -> list[str]:
    """Strict on purpose: each of them asks for somebody's attention."""
    found = (
        sentence.rstrip(";")
        for prompt in prompts
        for sentence in sentences(prompt.replace("’", "'"))
        if len(sentence) <= _LONGEST
        and len(sentence.split()) >= 3
        and not sentence.endswith(("?", ":"))
        and _STATED.search(sentence)
        and not _UNSURE.search(sentence)
    )
    return list(dict.fromkeys(found))[:_MOST_STATED]


def topic(decision: str) -> frozenset[str]:
    """What a decision is about, whichever way it goes."""
    terms = words.terms(decision)
    return terms - words.numbers(terms) - _NEUTRAL


def seems_to_replace(newer: str, older: str) -> bool:
    """Likeness alone is not enough: two decisions on one subject usually both hold."""
    new, old = topic(newer), topic(older)
    shared = new & old
    if not shared or newer.casefold().split() == older.casefold().split():
        return False
    swap = words.direction(newer)
    named = swap.old & (old - words.direction(older).old)
    if named and not swap.new <= old and 2 * len(named) >= min(len(swap.old), len(old)):
        return True
    if 3 * len(shared) >= 2 * min(len(new), len(old)) and 3 * len(shared) >= max(len(new), len(old)):
        figures = [words.numbers(words.terms(each)) for each in (newer, older)]
        if all(figures) and figures[0] != figures[1] and (new <= old or old <= new):
            return True
        if words.opposed(newer, older) or (_forbids(newer) != _forbids(older) and (new <= old or old <= new)):
            return True
    return any(_other_pick(pattern, newer, older) for pattern in _CHOICES)


def _forbids(decision: str) -> bool:
    return bool(re.search(r"(?i)\b(?:never|not|don't|no longer|stop|avoid)\b", decision))


def _other_pick(pattern: re.Pattern[str], newer: str, older: str) -> bool:
    """As in "use X for the queue" after "use Y for the queue"."""
    first, second = (pattern.search(words.without_circumstances(each).lower()) for each in (newer, older))
    if not first or not second or _forbids(newer) or _forbids(older):
        return False
    role, picks = topic(first["role"]), (topic(first["pick"]), topic(second["pick"]))
    return bool(role) and role == topic(second["role"]) and bool(picks[0] - picks[1] and picks[1] - picks[0])
