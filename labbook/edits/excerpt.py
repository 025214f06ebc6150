"""Cuts a large file down to the part around a change, so that the guard keeps its deadline."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache

from labbook.edits.tokens import extension_of, long_texts

_READ_WHOLE = 60_000
_MARGIN = 10_000
_LONGEST_HEADER = 40  # lines


@lru_cache(maxsize=2)
def around_change(path: str, before: str, after: str) -> tuple[str, str]:
    """An excerpt of each text, headed by the opening lines of the blocks that it starts in."""
    if len(before) <= _READ_WHOLE:
        return before, after
    sizes = range(1, min(len(before), len(after)) + 1)
    same_head = bisect_left(sizes, True, key=lambda size: not after.startswith(before[:size]))
    sizes = sizes[: len(sizes) - same_head]
    same_tail = bisect_left(sizes, True, key=lambda size: not after.endswith(before[-size:]))

    start, code, read = _line_start(before, same_head - _MARGIN), [], 0
    for begins, ends in long_texts(before[:same_head], extension_of(path)):
        if begins >= start:
            break
        if ends > start:
            start = _line_start(before, begins)
            break
        code.append(before[read:begins])
        read = ends
    openers = _openers("".join([*code, before[read:start]]))
    tail = max(0, same_tail - _MARGIN)
    return openers + before[start : len(before) - tail], openers + after[start : len(after) - tail]


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, max(0, at)) + 1


def _openers(code: str) -> str:
    """The last line, and each earlier one that is indented less than all after it."""
    found: list[str] = []
    most, in_header = len(code), False
    lines = code.split("\n")
    for at, line in reversed(list(enumerate(lines))):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if not text or text.startswith(("#", "//")) or (indent >= most and not in_header):
            continue
        if in_header and indent > most:
            found.append(line + "\n")
            continue
        if not in_header and found:
            found += reversed(_rest_of_header(lines[at : at + _LONGEST_HEADER]))
        # A line that starts with `)`, `{` or the like ends a header that began further up.
        most, in_header = indent, text.startswith(("{", ")", ">", "where"))
        found.append(line.replace("}", "", text[0] == "}") + "\n")
        if not most and not in_header:
            break
    return "".join(reversed(found))


def _rest_of_header(lines: list[str]) -> list[str]:
    """The lines over which the first one's arguments run on, up to the opening of its block."""
    depth = 0
    for size, line in enumerate(lines, 1):
        depth += line.count("(") - line.count(")")
        if line.rstrip().endswith((":", "{")) and (depth <= 0 or size == 1):
            return [each + "\n" for each in lines[1:size]]
        if depth <= 0:
            break
    return []
