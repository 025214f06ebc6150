"""Writes a search's result for an agent to read, within a budget."""

from __future__ import annotations

import re
from collections.abc import Mapping

from labbook.base.redact import redact
from labbook.code.query import Query
from labbook.code.results import Found, Hit

_CODE_BUDGET = 9000  # Characters. Headings come on top, so that every hit is listed.
_HISTORY_BUDGET = 4000
_SHARES = (2400, 1600, 1200, 900, 700)  # For the first hits; the last figure also holds for the rest.
_LEAST_SHARE = 200
_LONGEST_LINE = 200
# Characters that a reader could take for the end of a line, or a terminal for a command.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
# A line of code that looks like a hit's heading would fool a program that reads the answer.
_HEADING_LIKE = re.compile(r"(?m)^(?=### .*:\d+-\d+)")


def render(query: str, found: Found, history: Mapping[str, str]) -> str:
    """`history` maps a path to its trial history, which is shown under the file's first hit."""
    asked = _one_line(redact(query[:2000]), 200)
    notes = [_one_line(note, 500) for note in found.notes]
    if not found.hits:
        return "\n".join([f'No code results found for: "{asked}"', *notes])
    blocks = ["\n".join([f'## Code Results for: "{asked}"', *notes])]
    stems = Query.parse(query).stems
    untold, code_left, history_left, bare = dict(history), _CODE_BUDGET, _HISTORY_BUDGET, 0
    for place, hit in enumerate(found.hits):
        lines = [
            f"### {_one_line(hit.path, 1000)}:{hit.first}-{hit.last} {_one_line(hit.symbol, 100)}".rstrip()
        ]
        if code_left >= _LEAST_SHARE:
            lines.append(_snippet(hit, stems, min(code_left, _SHARES[min(place, len(_SHARES) - 1)])))
            code_left -= len(lines[-1])
        else:
            bare += 1
        if told := untold.pop(hit.path, "").strip():
            fits = len(told) <= history_left or history_left == _HISTORY_BUDGET
            lines.append(told if fits else "This file has trial history: see check_before_change.")
            history_left -= len(told) if fits else 0
        blocks.append("\n".join(lines))
    if bare:
        blocks.append(f"The last {bare} of these are listed without their code; read the lines named.")
    return "\n\n".join(blocks)


def _snippet(hit: Hit, stems: tuple[str, ...], room: int) -> str:
    lines = [
        line if len(line) <= _LONGEST_LINE else _clip(line, stems)
        for line in _CONTROLS.sub(" ", hit.text).split("\n")
    ]
    start, end = 0, len(lines)
    if sum(map(len, lines)) + len(lines) > room:
        start, end = _window(lines, _focus(hit, lines, stems), room)
    code = _HEADING_LIKE.sub(" ", "\n".join(lines[start:end]))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", code))])
    # A notebook may hold a whole cell on one line of its file.
    first, last = min(hit.first + start, hit.last), min(hit.first + end - 1, hit.last)
    shown = f"\n(lines {first}-{last} shown)" if end - start < len(lines) else ""
    return f"{fence}{hit.language}\n{code}\n{fence}{shown}"


def _focus(hit: Hit, lines: list[str], stems: tuple[str, ...]) -> int:
    """The line that the query named, or else the first with the most of its words."""
    if hit.focus is not None:
        return min(hit.focus - hit.first, len(lines) - 1)
    matches = [sum(stem in line for stem in stems) for line in map(str.lower, lines)]
    return matches.index(max(matches))


def _window(lines: list[str], focus: int, room: int) -> tuple[int, int]:
    """Grow around the focus, two lines down for each line up."""
    start, end, turn = focus, focus + 1, 0
    room -= len(lines[focus])
    while start > 0 or end < len(lines):
        turn += 1
        up = start > 0 and (end == len(lines) or turn % 3 == 0)
        room -= len(lines[start - 1 if up else end]) + 1
        if room < 0:
            break
        start, end = (start - 1, end) if up else (start, end + 1)
    return start, end


def _clip(line: str, stems: tuple[str, ...]) -> str:
    lower = line.lower()
    match = min((at for stem in stems if (at := lower.find(stem)) >= 0), default=0)
    start = max(0, match - _LONGEST_LINE // 2) if match > _LONGEST_LINE - 20 else 0
    end = start + _LONGEST_LINE
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def _one_line(text: str, most: int) -> str:
    text = _CONTROLS.sub(" ", text).replace("\n", " ")
    return text if len(text) <= most else text[: most - 1] + "…"
