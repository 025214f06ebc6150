"""What an attempt changed in a file: hunks to know it again, and words to tell of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labbook.edits.fingerprint import (
    MOST_HUNKS,
    Hunk,
    hunk_of,
    is_in_place,
    is_present,
    is_undone,
    own_spans,
    shifts,
)
from labbook.edits.shape import Shape, shape_of

_WORD = re.compile(r"\b(?!return\b)\w+|[-+*/%<>=!&|^~?]+")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:[._]\d+)*")
_QUOTED = 100
MOST_ADDED = 2_000  # characters
# A tweak to one line of a long hunk is work going on; a third of it gone is another approach.
_REPLACED_FROM = 1 / 3


@dataclass(frozen=True)
class Change:
    """One hunk of an attempt."""

    path: str
    hunk: str
    summary: str
    # For each line added, in both spellings: its hash, and how often the file then had it.
    lines: list[list[int]]
    numbers: Sequence[Sequence[str]] = ()  # before and after, if the hunk changes nothing but numbers
    added: str = ""  # the start of the text of the lines added

    def is_gone(self, now: Shape) -> bool:
        if not self.lines:
            return is_undone(Hunk.decode(self.hunk), now)
        literal, renamed = Counter(now.literal), Counter(now.renamed)
        gone = sum(literal[a] < had_a and renamed[b] < had_b for a, had_a, b, had_b in self.lines)
        # A formatter replaces lines, but leaves their statements.
        return gone >= _REPLACED_FROM * len(self.lines) and not is_in_place(Hunk.decode(self.hunk), now)


def changes_in(
    path: str, before: str, after: str, committed: str | None, earlier: Iterable[Change]
) -> list[Change]:
    """What an attempt changed in a file, whose texts come redacted. Undoing an earlier attempt is no attempt."""
    old, new = shape_of(path, before), shape_of(path, after)
    undone = [Hunk.decode(change.hunk) for change in earlier if change.path == path]
    had, literal, renamed = Counter(old.literal), Counter(new.literal), Counter(new.renamed)
    old_lines, new_lines = before.split("\n"), after.split("\n")
    head = None if committed is None else shape_of(path, committed)
    found: list[Change] = []
    for span in own_spans(old, new, head):
        if len(found) == MOST_HUNKS:
            break
        hunk = hunk_of(old, new, span)
        if hunk and not any(map(hunk.undoes, undone)):
            a, b, c, d = span
            removed = [old_lines[n] for n in dict.fromkeys(old.numbers[a:b])]
            added = [new_lines[n] for n in dict.fromkeys(new.numbers[c:d])]
            was, now = (" ".join(" ".join(each).split()) for each in (removed, added))
            numbers = (
                [_NUMBER.findall(was), _NUMBER.findall(now)]
                if _NUMBER.sub("", was) == _NUMBER.sub("", now)
                else []
            )
            lines = [
                [x, literal[x], y, renamed[y]]
                for x, y in zip(new.literal[c:d], new.renamed[c:d], strict=True)
            ]
            # Lines that only moved are as many after the undo, so they are known by their place.
            is_move = not hunk.removed and all(literal[x] <= had[x] for x in new.literal[c:d])
            summary, text = _summary(removed, added), "\n".join(added)[:MOST_ADDED]
            found.append(Change(path, hunk.encode(), summary, [] if is_move else lines, numbers, text))
    for hunk, line, is_deeper in shifts(old, new):
        if (
            len(found) < MOST_HUNKS
            and not any(map(hunk.undoes, undone))
            and not (head and is_present(hunk, head))
        ):
            summary = f"move {_quote([new_lines[line]])} {'into' if is_deeper else 'out of'} a block"
            found.append(Change(path, hunk.encode(), summary, []))
    return found


def lives_on(change: Change, before: str, now: str) -> bool:
    """Whether a change that is no longer there as it was has only been added to, or altered in a few of its lines."""
    old = set(map(str.strip, before.splitlines()))
    new = [line for line in map(str.strip, now.splitlines()) if line not in old]
    lines = [line for line in map(str.strip, change.added.splitlines()) if line and line not in old]
    if len(lines) > 2 and 2 * sum(line in new for line in lines) > len(lines):
        return True
    words, rest = _WORD.findall(" ".join(lines)), iter(_WORD.findall(" ".join(new)))
    return bool(words) and all(word in rest for word in words)


def describe(changes: Sequence[Change]) -> str:
    more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
    text = "; ".join(change.summary for change in changes[:3]) + more
    return text[0].upper() + text[1:]


def names_another_value(told: str, changes: Sequence[Change]) -> bool:
    """Whether these changes set numbers, and a description speaks of other ones."""
    if not all(change.numbers for change in changes):
        return False
    before, after = ({number for change in changes for number in change.numbers[side]} for side in (0, 1))
    named, set_to = _digits(_NUMBER.findall(told)), _digits(after - before)
    return bool(set_to and named - _digits(before)) and not named & set_to


def _digits(numbers: Iterable[str]) -> set[str]:
    """Without the zeros that differ between units, as in 60 s and 60_000 ms."""
    return {re.sub(r"\D", "", each).strip("0") for each in numbers}


def fingerprint_of(changes: Iterable[Change]) -> dict[str, list[str]]:
    """Within the format's limits."""
    by_path: dict[str, list[str]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change.hunk)
    return {path: hunks[:MOST_HUNKS] for path, hunks in list(by_path.items())[:20]}


def _summary(removed: list[str], added: list[str]) -> str:
    if added and removed:
        return f"replace {_quote(removed)} with {_quote(added)}"
    return f"add {_quote(added)}" if added else f"remove {_quote(removed)}"


def _quote(lines: list[str]) -> str:
    text = " ".join(" ".join(lines[:6]).split())
    return f"`{text if len(text) <= _QUOTED and len(lines) <= 6 else text[:_QUOTED] + '…'}`"
