"""Changes JSON text in place, so that its layout and comments survive."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Keys = tuple[str | int, ...]

_STRING = r'"(?:\\.|[^"\\])*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_GONE = object()


@dataclass(frozen=True)
class _Member:
    key: str | int
    start: int
    value: int
    end: int


def loads(text: str, *, comments: bool = True) -> Any:
    return json.loads(_plain(text) if comments else text)


def patched(text: str, wanted: Any) -> str:
    """`text` with the fewest edits that make it mean `wanted`. Raises ValueError if that cannot be done."""
    for keys, value in list(_differences(loads(text), wanted, ())):
        text = _edit(text, keys, value)
    if loads(text) != wanted:
        raise ValueError("a key is given twice")
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    """Strict JSON in which everything is at the same offset."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def _differences(old: Any, new: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from _differences(old.get(key, _GONE), value, (*keys, key))
        yield from (((*keys, key), _GONE) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list):
        kept = 0
        for item in old:
            if new[kept : kept + 1] == [item]:
                kept += 1
            else:
                yield (*keys, kept), _GONE
        yield from (((*keys, index), new[index]) for index in range(kept, len(new)))
    else:
        yield keys, new


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """A container's members, and where it closes."""
    members: list[_Member] = []
    at = _skip(plain, opening + 1)
    while plain[at] not in "]}":
        key, value = len(members), at
        if plain[opening] == "{":
            key, value = _DECODER.raw_decode(plain, at)
            value = _skip(plain, value)
        members.append(_Member(key, at, value, _DECODER.raw_decode(plain, value)[1]))
        at = _skip(plain, members[-1].end)
    return members, at


def _skip(plain: str, at: int) -> int:
    found = _GAP.match(plain, at)
    return found.end() if found else at


def _edit(text: str, keys: Keys, value: Any) -> str:
    bare = _blank(_COMMENT, text)
    plain = _blank(_LAST_COMMA, bare)
    opening = _skip(plain, 0)
    for key in keys[:-1]:
        opening = {each.key: each for each in _members(plain, opening)[0]}[key].value
    members, closing = _members(plain, opening)
    index = {each.key: at for at, each in enumerate(members)}.get(keys[-1])
    if index is None:
        return _append(text, bare, (opening, closing), members, keys[-1], value)
    member = members[index]
    if value is not _GONE:
        return text[: member.value] + json.dumps(value, ensure_ascii=False) + text[member.end :]
    comma = bare.find(",", member.end, members[index + 1].start if members[index + 1 :] else closing)
    if comma < 0 and index:
        comma = bare.find(",", members[index - 1].end, member.start)
    before, after = text[: member.start], text[member.end :]
    if comma >= member.end:
        after = text[member.end : comma] + text[comma + 1 :]
    elif comma >= 0:
        before = text[:comma] + text[comma + 1 : member.start]
    if len(members) == 1 and not before[opening + 1 :].strip() and after.lstrip()[0] in "]}":
        return before.rstrip() + after.lstrip()
    # The line break before the member may be what ends a comment.
    keeps_break = "\n" in before[len(before.rstrip()) :] and after[0] not in "\r\n"
    return (before if keeps_break else before.rstrip()) + after


def _append(
    text: str, bare: str, span: tuple[int, int], members: list[_Member], key: str | int, value: Any
) -> str:
    opening, closing = span
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    end = len(text[:closing].rstrip())
    head, tail = text[:end], text[end:]
    if members and "\n" not in text[opening:closing]:
        addition = " " + label + json.dumps(value, ensure_ascii=False)
    else:
        unit = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
        outer = _indent(text, opening)
        inner = newline + ((members and _indent(text, members[-1].start)) or outer + unit)
        addition = inner + label + json.dumps(value, ensure_ascii=False, indent=unit).replace("\n", inner)
        if not members and "\n" not in text[end:closing]:
            tail = newline + outer + tail.lstrip()
    if members and "," in bare[members[-1].end : closing]:
        addition += ","
    elif members:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    return head + addition + tail


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]
