"""Compares two lists of line hashes in about linear time. difflib alone is cubic where many lines are equal."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

Span = tuple[int, int, int, int]  # the lines taken out of the old list, and those put into the new

_STEPS_PER_LINE = 20
_FREE_STEPS = 20_000


def differences(old: Sequence[int], new: Sequence[int]) -> list[Span]:
    """The changed spans, in order. A repetitive stretch that is too costly to compare counts as one."""
    whole = trimmed(old, new, (0, len(old), 0, len(new)))
    if (found := _compared(old, new, whole)) is not None:
        return found
    pieces = (trimmed(old, new, piece) for piece in _between_unique_lines(old, new, whole))
    return [
        span
        for piece in pieces
        if piece[0] < piece[1] or piece[2] < piece[3]
        for span in _compared(old, new, piece) or [piece]
    ]


def trimmed(old: Sequence[int], new: Sequence[int], span: Span) -> Span:
    """The span without the lines that both sides start or end with."""
    a, b, c, d = span
    while a < b and c < d and old[a] == new[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and old[b - 1] == new[d - 1]:
        b, d = b - 1, d - 1
    return a, b, c, d


def _compared(old: Sequence[int], new: Sequence[int], span: Span) -> list[Span] | None:
    """What difflib would find, or None once that has taken too many steps."""
    i, j = span[0], span[2]
    old, new = old[i : span[1]], new[j : span[3]]
    copies = Counter(new)
    steps = [0, *accumulate(1 + copies[line] for line in old)]
    left = _FREE_STEPS + _STEPS_PER_LINE * (len(old) + len(new))
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    found, waiting = [], [(0, len(old), 0, len(new))]
    while waiting:
        a, b, c, d = waiting.pop()
        if (left := left - steps[b] + steps[a]) < 0:
            return None
        x, y, size = matcher.find_longest_match(a, b, c, d)
        if size:
            waiting += [(x + size, b, y + size, d), (a, x, c, y)]
        elif a < b or c < d:
            found.append((i + a, i + b, j + c, j + d))
    return found


def _between_unique_lines(old: Sequence[int], new: Sequence[int], span: Span) -> list[Span]:
    """Splits the span as patience diff does: at lines that each side has once, and in the same order."""
    a, b, c, d = span
    in_old, in_new = Counter(old[a:b]), Counter(new[c:d])
    place = {new[at]: at for at in range(c, d) if in_old[new[at]] == in_new[new[at]] == 1}
    ends: list[int] = []  # for each length, the last line of the best run so far
    previous = {}
    for at in (at for at in range(a, b) if old[at] in place):
        length = bisect_left(ends, place[old[at]], key=lambda end: place[old[end]])
        previous[at] = ends[length - 1] if length else -1
        ends[length : length + 1] = [at]
    pieces, at = [], ends[-1] if ends else -1
    while at >= 0:
        pieces.append((at + 1, b, place[old[at]] + 1, d))
        b, d, at = at, place[old[at]], previous[at]
    return [(a, b, c, d), *reversed(pieces)]
