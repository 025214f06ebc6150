"""Indexes a Jupyter notebook as the text of its cells, and points hits back at the file's own lines."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from labbook.base.jupyter import Cell
from labbook.code.chunk import Span, cut
from labbook.code.results import Hit
from labbook.syntax.definitions import cell_grammar, find_definitions
from labbook.syntax.grammars import Definition


class CellPlace(NamedTuple):
    first: int  # In the indexed text, where the cells follow one another.
    language: str
    file_lines: Sequence[int]  # For each line of the cell.


def cut_cells(
    cells: Sequence[Cell], pause: Callable[[], None]
) -> tuple[list[Definition], list[Span], tuple[CellPlace, ...]]:
    """Each cell is cut by itself, so that no chunk spans two."""
    definitions, spans, places, above = [], [], [], 0
    for cell in cells:
        grammar, lines = cell_grammar(cell), cell.source.split("\n")
        found = find_definitions(cell.source, grammar, pause)
        definitions += [
            d._replace(first=d.first + above, last=d.last + above, line=d.line + above) for d in found
        ]
        spans += [Span(first + above, last + above, symbol) for first, last, symbol in cut(lines, found)]
        places.append(CellPlace(above + 1, grammar, cell.file_lines))
        above += len(lines)
    return definitions, spans, tuple(places)


def in_file(hit: Hit, places: Sequence[CellPlace]) -> Hit:
    """The hit with the file's line numbers, and its cell named as notebook editing tools name it."""
    if not places:
        return hit
    number = bisect_right(places, hit.first, key=lambda place: place.first) - 1
    first, language, file_lines = places[number]

    def moved(line: int) -> int:
        return file_lines[min(line - first, len(file_lines) - 1)]

    return replace(
        hit,
        first=moved(hit.first),
        last=moved(hit.last),
        focus=hit.focus and moved(hit.focus),
        symbol=f"{hit.symbol} (cell-{number})".lstrip(),
        language=language,
    )
