"""Fingerprints of edits: hashes by which the same edit is known again, with none of its code."""

from __future__ import annotations

import difflib
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache

from labbook.capture.shape import Shape, Statements, shape_of

MOST_HUNKS = 16
# A line this short, such as `break`, is the same edit only beside the same neighbour.
_SLIGHT = 3
# An edit this long is the same edit wherever in its function it lands; a shorter one only in the same place.
_UNMISTAKABLE = 40
_LONGEST_DIFF = 500
_MOST_HASHED = 100_000  # lines a search, so that a file of like lines cannot stall the guard
# Reading more than this twice would cost the guard its deadline.
_READ_WHOLE = 80_000
_MARGIN = 15_000
_TOP_LEVEL = re.compile(r"\n\n(?=[A-Za-z@])")

Span = tuple[int, int, int, int]  # the lines taken out of the old shape, and those put into the new


@dataclass(frozen=True, slots=True)
class View:
    """A hunk's hashes, in one of a shape's two spellings."""

    first: int  # of the lines added, or else of those removed
    added: int
    removed: int
    above: int
    below: int


@dataclass(frozen=True, slots=True)
class Hunk:
    added: int  # statements
    removed: int
    weight: int  # tokens
    scope: int
    literal: View
    renamed: View

    def encode(self) -> str:
        hashes = (self.scope, *astuple(self.literal), *astuple(self.renamed))
        return f"{self.added}.{self.removed}.{self.weight}." + "".join(f"{each:08x}" for each in hashes)

    @classmethod
    def decode(cls, text: str) -> Hunk:
        added, removed, weight, hashes = text.split(".")
        scope, *rest = (int(hashes[at : at + 8], 16) for at in range(0, 88, 8))
        return cls(int(added), int(removed), int(weight), scope, View(*rest[:5]), View(*rest[5:]))

    def undoes(self, earlier: Hunk) -> bool:
        ours, theirs = self.literal, earlier.literal
        return ours.added == theirs.removed and (bool(earlier.removed) or ours.removed == theirs.added)


def spans(before: Shape, after: Shape) -> list[Span]:
    return _differences(before.literal, after.literal)


def _differences(old: list[int], new: list[int]) -> list[Span]:
    head = next(
        (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    tail = 0
    while tail < min(len(old), len(new)) - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _LONGEST_DIFF)
    return [
        (a + head, b + head, c + head, d + head)
        for kind, a, b, c, d in matcher.get_opcodes()
        if kind != "equal"
    ]


def own_spans(before: Shape, after: Shape, committed: Shape | None) -> list[Span]:
    """The changes, without those that only bring back committed code."""
    found = spans(before, after)
    if committed is None:
        return found
    uncommitted = spans(committed, after)

    def is_new(start: int, end: int) -> bool:
        return any(
            (c < end and start < d) if start < end else (a < b and c <= start <= d)
            for a, b, c, d in uncommitted
        )

    return [span for span in found if is_new(*span[2:])]


def hunk_of(before: Shape, after: Shape, span: Span) -> Hunk | None:
    """None for a change of layout alone."""
    old, new = before.statements, after.statements
    (a, b), (c, d) = _statements_of(before, *span[:2]), _statements_of(after, *span[2:])
    while a < b and c < d and old.literal[a] == new.literal[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and old.literal[b - 1] == new.literal[d - 1]:
        b, d = b - 1, d - 1
    if a == b and c == d:
        return None

    def view(was: list[int], now: list[int], first: int | None = None) -> View:
        first = first or (now[c] if c < d else was[a])
        return View(first, _joined(now[c:d]), _joined(was[a:b]), _at(now, c - 1), _at(now, d))

    # A deletion is undone when its first line is back, even if that is only a part of a statement.
    deleted = before.literal[span[0]] if span[2] == span[3] else None
    views = view(old.literal, new.literal, deleted), view(old.renamed, new.renamed)
    weight = sum(new.tokens[c:d]) or sum(old.tokens[a:b])
    return Hunk(d - c, b - a, weight, new.scope[c] if c < d else old.scope[a], *views)


def _statements_of(shape: Shape, start: int, end: int) -> tuple[int, int]:
    first = shape.owner[start] if start < len(shape.owner) else len(shape.statements.literal)
    return first, max(first, shape.owner[end - 1] + 1 if end else 0)


def fingerprint(before: Shape, after: Shape, changes: Iterable[Span] | None = None) -> list[Hunk]:
    hunks = (hunk_of(before, after, span) for span in (spans(before, after) if changes is None else changes))
    return sorted(dict.fromkeys(filter(None, hunks)), key=lambda hunk: -hunk.weight)[:MOST_HUNKS]


def is_repeat(hunks: Sequence[Hunk], path: str, before: str, after: str) -> bool:
    """`reapplies` for texts. Of a large file only the definitions around the change are read."""
    parts = _around_change(before, after)
    old, new = (shape_of(path, part) for part in parts)
    # A function that is not in the excerpt has not been renamed: it is elsewhere in the file.
    if len(parts[0]) < len(before):
        scopes = {*old.statements.scope, *new.statements.scope}
        if all(hunk.scope not in scopes for hunk in hunks):
            return False
    return reapplies(hunks, old, new)


@lru_cache(maxsize=2)
def _around_change(before: str, after: str) -> tuple[str, str]:
    if len(before) <= _READ_WHOLE:
        return before, after
    cuts = [found.end() for found in _TOP_LEVEL.finditer(before)]
    start = bisect_left(cuts, True, key=lambda at: not after.startswith(before[: at + _MARGIN]))
    end = bisect_left(cuts, True, start, key=lambda at: after.endswith(before[max(0, at - _MARGIN) :]))
    head, tail = cuts[start - 1] if start else 0, len(before) - cuts[end] if end < len(cuts) else 0
    if head + tail > len(after):
        return before, after
    return before[head : len(before) - tail], after[head : len(after) - tail]


def reapplies(hunks: Sequence[Hunk], before: Shape, after: Shape) -> bool:
    """Whether going from `before` to `after` makes the fingerprinted edit again, or most of it."""
    old, new = before.statements, after.statements
    applied = present = 0
    missing = []
    for hunk in hunks:
        if _is_applied(hunk, old, new):
            applied += hunk.weight
        elif is_present(hunk, after):
            present += hunk.weight
        else:
            missing.append(hunk)
    if not applied or 2 * (applied + present) < sum(hunk.weight for hunk in hunks):
        return False
    # The same first step with another second step is another approach.
    changed = _changed_places(old, new) if missing else ()
    return not any(
        (0, hunk.literal.above) in changed or (1, hunk.literal.below) in changed for hunk in missing
    )


@lru_cache(maxsize=2)
def _changed_places(old: Statements, new: Statements) -> set[tuple[int, int]]:
    """The statements above (0) and below (1) each change."""
    found = _differences(old.literal, new.literal)
    return {each for *_, c, d in found for each in enumerate((_at(new.literal, c - 1), _at(new.literal, d)))}


def is_present(hunk: Hunk, shape: Shape) -> bool:
    """Whether a file now has the hunk's change in it."""
    whole = shape.statements
    if hunk.added:
        return any(
            _count(hunk, view, lines, whole, bool(hunk.removed)) for view, lines in _views(hunk, whole)
        )
    return any(_gaps(view, lines) for view, lines in _views(hunk, whole))


def _is_applied(hunk: Hunk, before: Statements, after: Statements) -> bool:
    gained = []
    for (view, old), (_, new) in zip(_views(hunk, before), _views(hunk, after), strict=True):
        if hunk.added:
            now = _starts(new, hunk.added, view.added, view.first)
            if len(now) <= len(_starts(old, hunk.added, view.added, view.first)):
                gained.append(False)
                continue
            replaces = bool(hunk.removed) and _blocks(old, hunk, view) > _blocks(new, hunk, view)
            gained.append(
                _count(hunk, view, new, after, replaces) > _count(hunk, view, old, before, replaces)
            )
        else:
            fewer = _count(hunk, view, old, before, False) > _count(hunk, view, new, after, False)
            gained.append(
                fewer and (_gaps(view, new) > _gaps(view, old) or _only_deletes(hunk, view, old, new))
            )
    # Renaming a local in code that is already there changes only its literal spelling.
    return gained[1] or (gained[0] and before.renamed != after.renamed)


def _only_deletes(hunk: Hunk, view: View, old: list[int], new: list[int]) -> bool:
    starts = _starts(old, hunk.removed, view.removed, view.first)
    return any(old[:at] + old[at + hunk.removed :] == new for at in starts[:MOST_HUNKS])


def _views(hunk: Hunk, whole: Statements) -> Iterator[tuple[View, list[int]]]:
    yield hunk.literal, whole.literal
    yield hunk.renamed, whole.renamed


def _count(hunk: Hunk, view: View, lines: list[int], whole: Statements, replaces: bool) -> int:
    """How often the hunk's lines stand where they stood."""
    size, block = (hunk.added, view.added) if hunk.added else (hunk.removed, view.removed)
    starts = _starts(lines, size, block, view.first)
    is_long = hunk.weight >= _UNMISTAKABLE and hunk.added > 2
    replaces = replaces and hunk.weight >= _SLIGHT
    # Sibling functions are often alike line for line, so another one counts only if ours was renamed.
    scope_is_gone = bool(starts) and hunk.scope not in whole.scope
    count = 0
    for at in starts:
        neighbours = (_at(lines, at - 1) == view.above) + (_at(lines, at + size) == view.below)
        if whole.scope[at] == hunk.scope:
            count += is_long or replaces or neighbours > 0
        elif scope_is_gone:
            count += is_long or neighbours == 2
    return count


def _starts(lines: list[int], size: int, block: int, first: int | None) -> list[int]:
    first = block if size == 1 else first
    if first is not None and first not in lines:
        return []
    candidates = [at for at, line in enumerate(lines) if first is None or line == first]
    if size == 1:
        return candidates
    return [at for at in candidates[: _MOST_HASHED // size] if _joined(lines[at : at + size]) == block]


def _blocks(lines: list[int], hunk: Hunk, view: View) -> int:
    """How often the lines that the hunk replaced occur."""
    return len(_starts(lines, hunk.removed, view.removed, None))


def _gaps(view: View, lines: list[int]) -> int:
    """How often the lines that were around a deletion are next to each other."""
    return list(zip([0, *lines], [*lines, 0], strict=True)).count((view.above, view.below))


def _at(lines: list[int], at: int) -> int:
    return lines[at] if 0 <= at < len(lines) else 0


def _joined(lines: list[int]) -> int:
    return lines[0] if len(lines) == 1 else zlib.crc32(repr(lines).encode()) if lines else 0
