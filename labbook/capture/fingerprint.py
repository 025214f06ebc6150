"""Fingerprints of edits: hashes by which the same edit is known again, with none of its code."""

from __future__ import annotations

import difflib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass

from labbook.capture.shape import Shape

MOST_HUNKS = 16
_FEWEST_TOKENS = 3
# An edit this long is the same edit wherever in the file it lands; a shorter one only in the same place.
_UNMISTAKABLE = 40
_LONGEST_DIFF = 3000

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
    added: int  # lines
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
    old, new = before.literal, after.literal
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
    """None for a change too slight to know again."""
    a, b, c, d = span
    added, removed = sum(after.tokens[c:d]), sum(before.tokens[a:b])
    if added + removed < _FEWEST_TOKENS:
        return None

    def view(old: list[int], new: list[int]) -> View:
        return View(
            new[c] if c < d else old[a], _joined(new[c:d]), _joined(old[a:b]), _at(new, c - 1), _at(new, d)
        )

    views = view(before.literal, after.literal), view(before.renamed, after.renamed)
    return Hunk(d - c, b - a, added or removed, after.scope[c] if c < d else before.scope[a], *views)


def fingerprint(before: Shape, after: Shape, changes: Iterable[Span] | None = None) -> list[Hunk]:
    hunks = (hunk_of(before, after, span) for span in (spans(before, after) if changes is None else changes))
    return sorted(filter(None, hunks), key=lambda hunk: -hunk.weight)[:MOST_HUNKS]


def reapplies(hunks: Sequence[Hunk], before: Shape, after: Shape) -> bool:
    """Whether going from `before` to `after` makes the fingerprinted edit again, or most of it."""
    applied = present = 0
    missing = []
    for hunk in hunks:
        if _is_applied(hunk, before, after):
            applied += hunk.weight
        elif is_present(hunk, after):
            present += hunk.weight
        else:
            missing.append(hunk)
    if not applied or 2 * (applied + present) < sum(hunk.weight for hunk in hunks):
        return False
    # The same first step with another second step is another approach.
    changed = [(_at(after.literal, c - 1), _at(after.literal, d)) for _, _, c, d in spans(before, after)]
    return not any((hunk.literal.above, hunk.literal.below) in changed for hunk in missing)


def is_present(hunk: Hunk, shape: Shape) -> bool:
    """Whether a file now has the hunk's change in it."""
    if hunk.added:
        return any(_count(hunk, view, lines, shape, replaces=True) for view, lines in _views(hunk, shape))
    return any(_gaps(view, lines) for view, lines in _views(hunk, shape))


def _is_applied(hunk: Hunk, before: Shape, after: Shape) -> bool:
    gained = []
    for (view, old), (_, new) in zip(_views(hunk, before), _views(hunk, after), strict=True):
        if hunk.added:
            replaces = bool(hunk.removed) and _blocks(old, hunk.removed, view.removed) > _blocks(
                new, hunk.removed, view.removed
            )
            more = _blocks(new, hunk.added, view.added, view.first) - _blocks(
                old, hunk.added, view.added, view.first
            )
            gained.append(
                more > 0
                and _count(hunk, view, new, after, replaces) > _count(hunk, view, old, before, replaces)
            )
        else:
            fewer = _count(hunk, view, old, before, False) > _count(hunk, view, new, after, False)
            gained.append(
                fewer and (_gaps(view, new) > _gaps(view, old) or len(old) - len(new) == hunk.removed)
            )
    # Renaming a local in code that is already there changes only its literal spelling.
    return gained[1] or (gained[0] and before.renamed != after.renamed)


def _views(hunk: Hunk, shape: Shape) -> Iterator[tuple[View, list[int]]]:
    yield hunk.literal, shape.literal
    yield hunk.renamed, shape.renamed


def _count(hunk: Hunk, view: View, lines: list[int], shape: Shape, replaces: bool) -> int:
    """How often the hunk's lines stand where they stood, by at least two signs of the place."""
    size, whole = (hunk.added, view.added) if hunk.added else (hunk.removed, view.removed)
    needed = 0 if hunk.weight >= _UNMISTAKABLE and hunk.added > 2 else 2
    count = 0
    for at in _starts(lines, size, whole, view.first):
        signs = (_at(lines, at - 1) == view.above, _at(lines, at + size) == view.below, replaces)
        same_scope = shape.scope[at] == hunk.scope
        count += sum(signs) + same_scope >= needed and (same_scope or not needed or sum(signs[:2]) == 2)
    return count


def _starts(lines: list[int], size: int, whole: int, first: int | None) -> Iterator[int]:
    candidates = (at for at, line in enumerate(lines) if first is None or line == first)
    return (at for at in candidates if _joined(lines[at : at + size]) == whole)


def _blocks(lines: list[int], size: int, whole: int, first: int | None = None) -> int:
    return sum(1 for _ in _starts(lines, size, whole, whole if size == 1 else first))


def _gaps(view: View, lines: list[int]) -> int:
    """How often the lines that were around a deletion are next to each other."""
    return list(zip([0, *lines], [*lines, 0], strict=True)).count((view.above, view.below))


def _at(lines: list[int], at: int) -> int:
    return lines[at] if 0 <= at < len(lines) else 0


def _joined(lines: list[int]) -> int:
    return lines[0] if len(lines) == 1 else zlib.crc32(repr(lines).encode()) if lines else 0
