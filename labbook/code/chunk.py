"""Cuts a file into pieces short enough to read, along its definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labbook.syntax.grammars import Definition

MOST_LINES = 60
_MOST_CHARACTERS = 4000
_LOOSE_LINES = 40  # Outside a definition nothing holds the lines together, so pieces are shorter.
_SMALL_TYPE = 12  # Lines; a type this short is read whole, with its members.


class Span(NamedTuple):
    first: int
    last: int
    symbol: str


def cut(lines: Sequence[str], definitions: Sequence[Definition]) -> list[Span]:
    """Spans that do not overlap, and hold every line that has a word on it."""
    # One-liners, constants and short settings are read with their neighbours.
    least = {"type": 1, "function": 1, "mention": 4, "value": 4, "section": 2}
    units = [found for found in definitions if found.last - found.first >= least[found.kind]]
    units += [found for found in definitions if found.first == found.last and _stands_alone(lines, found)]
    units.sort(key=lambda found: (found.first, -found.last))
    spans: list[Span] = []
    enclosing: list[Definition] = []
    done = 0

    def fill(last: int) -> None:
        nonlocal done
        symbol = enclosing[-1].symbol if enclosing else ""
        spans.extend(_pieces(lines, done + 1, last, symbol, MOST_LINES if enclosing else _LOOSE_LINES))
        done = max(done, last)

    for unit in units:
        while enclosing and enclosing[-1].last < unit.first:
            fill(enclosing[-1].last)
            enclosing.pop()
        if unit.line <= done:
            continue
        fill(unit.first - 1)
        enclosing.append(unit)
        if unit.last - unit.line < (MOST_LINES if unit.kind in ("function", "section") else _SMALL_TYPE):
            fill(unit.last)
    while enclosing:
        fill(enclosing[-1].last)
        enclosing.pop()
    fill(len(lines))
    return spans


def _stands_alone(lines: Sequence[str], found: Definition) -> bool:
    around = [*lines[max(found.first - 2, 0) : found.first - 1], *lines[found.last : found.last + 1]]
    return found.kind in ("function", "type") and not any(line.strip() for line in around)


def _pieces(lines: Sequence[str], first: int, last: int, symbol: str, most: int) -> Iterator[Span]:
    while first <= last and not lines[last - 1].strip():
        last -= 1
    while first <= last:
        if not lines[first - 1].strip():
            first += 1
            continue
        count = last - first + 1
        end = last if count <= most else _break_near(lines, first, count // -(-count // most), most)
        while end > first and sum(map(len, lines[first - 1 : end])) > _MOST_CHARACTERS:
            end = (first + end) // 2
        if any(line.strip(" \t{}()[];,") not in ("", "end") for line in lines[first - 1 : end]):
            yield Span(first, end, symbol)
        first = end + 1


def _break_near(lines: Sequence[str], first: int, size: int, most: int) -> int:
    """End a piece above the blank line that is nearest to an even split."""
    even = first + size - 1
    ends = range(first + size // 2, min(first + most, even + size // 3))
    return min((end for end in ends if not lines[end].strip()), key=lambda end: abs(end - even), default=even)
