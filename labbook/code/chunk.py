"""Cuts a file into pieces short enough to read, along its definitions."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from labbook.code.decode import decode
from labbook.code.languages import language_of
from labbook.code.outline import outline
from labbook.code.syntax import GRAMMARS, Definition, parse

if TYPE_CHECKING:
    from labbook.code.content import Content

MOST_LINES = 60
_MOST_CHARACTERS = 4000
_LOOSE_LINES = 40  # Outside a definition nothing holds the lines together, so pieces are shorter.
_SMALL_TYPE = 12  # Lines; a type this short is read whole, with its members.
_PREAMBLES = ("//", "/*", "*", "# ", "#[", "##", "--", "@", "[", ";;")
# What any index holds, by content key, so that asking for its names costs no second parse.
INDEXED: WeakValueDictionary[str, Content] = WeakValueDictionary()


class Span(NamedTuple):
    first: int
    last: int
    symbol: str


def defined_names(path: str, data: bytes) -> frozenset[str]:
    """The names that a file defines, both as `method` and as `Class.method`."""
    text = decode(data)
    if not text:
        return frozenset()
    known = INDEXED.get(content_key(path, data, text))
    return names_of(known.definitions if known else find_definitions(text, grammar_of(path, text)))


def content_key(path: str, data: bytes, text: str) -> str:
    return f"{hashlib.sha256(data).hexdigest()}:{grammar_of(path, text)}"


def names_of(definitions: Iterable[Definition]) -> frozenset[str]:
    return frozenset(
        name for found in definitions if found.kind != "section" for name in (found.name, found.symbol)
    )


def grammar_of(path: str, text: str = "") -> str:
    return "tsx" if path.lower().endswith(".tsx") else language_of(path, text)


def find_definitions(text: str, grammar: str, pause: Callable[[], None] = lambda: None) -> list[Definition]:
    """Definitions in reading order, outer before inner, each with the comments above it."""
    lines = text.split("\n")
    found, unparsed = parse(text, grammar, pause) if grammar in GRAMMARS else (outline(lines, grammar), [])
    if unparsed and grammar not in ("c", "cpp"):  # In those, `struct x` may as well be a use.
        lost = set().union(*unparsed) - {definition.line for definition in found}
        found += [guess for guess in outline(lines, grammar) if guess.line in lost]
    starts = {definition.line for definition in found} | {definition.last for definition in found}
    widened = []
    for definition in found:
        first = definition.first
        while definition.kind != "section" and first > 1 and first - 1 not in starts:
            above = lines[first - 2].strip()
            if not (above.startswith(_PREAMBLES) or above == "#"):
                break
            first -= 1
        widened.append(definition._replace(first=first, last=min(definition.last, len(lines))))
    return sorted(widened, key=lambda definition: (definition.first, -definition.last))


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
