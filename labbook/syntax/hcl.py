"""Finds the blocks of Terraform and other HCL, named as references to them are written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from labbook.syntax.grammars import Definition, Kind

_BLOCK = re.compile(r'\s*([\w-]+)((?:\s+(?:"[^"]*"|[\w-]+))*)\s*\{')
_ATTRIBUTE = re.compile(r"\s*([\w-]+)\s*=")
_LABEL = re.compile(r"[\w-]+")
# Brackets in strings, comments and heredocs do not count, so those are matched too, and passed over.
_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|(?:#|//).*|/\*(?s:.*?)(?:\*/|\Z)'
    r"|<<-?(\w+)\n(?s:.*?)(?:^[ \t]*\1[ \t]*$|\Z)|[][(){}\n]",
    re.MULTILINE,
)
_OWNERS = {"variable": "var"}
_VALUES = frozenset({"output", "provider", "variable"})


def blocks(lines: Sequence[str]) -> Iterator[Definition]:
    for first, last in _statements(lines):
        if not (found := _BLOCK.match(lines[first - 1])):
            continue
        keyword, labels = found[1], _LABEL.findall(found[2])
        if labels:
            owner = labels[-2] if len(labels) > 1 else _OWNERS.get(keyword, keyword)
            kind: Kind = "value" if keyword in _VALUES else "type"
            yield Definition(labels[-1], owner, kind, first, last, first)
            continue
        yield Definition(keyword, "", "section", first, last, first)
        if keyword == "locals":
            for start, end in _statements(lines[first : last - 1]):
                if named := _ATTRIBUTE.match(lines[first + start - 1]):
                    yield Definition(named[1], "local", "value", first + start, first + end, first + start)


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The first and last line of each statement. One ends at a line's end that is outside all brackets."""
    first, line, depth = 1, 1, 0
    for found in _TOKEN.finditer("\n".join(lines) + "\n"):
        token = found[0]
        depth = max(0, depth + (token in "{[(") - (token in "}])"))
        if token == "\n" and not depth:
            yield first, line
            first = line + 1
        line += token.count("\n")
    if first <= len(lines):
        yield first, len(lines)
