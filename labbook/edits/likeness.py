"""How much a proposed edit is like one that failed."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from labbook.edits.changes import MOST_ADDED
from labbook.edits.diff import differences
from labbook.edits.fingerprint import (
    MOST_HUNKS,
    Hunk,
    hunk_of,
    is_applied,
    reapplies,
    scopes_of,
    shapes_for,
    shifts,
    spans,
)
from labbook.edits.shape import RAW_MARK, Shape

Likeness = Literal["same", "same and more", "resembles", ""]

_ALIKE = 0.75
_ALIKE_AT_ONE_SIZE = 0.5  # enough for two edits that have the same place and size
_SIZE_SLACK = 2  # tokens
_SHORT = 3  # Statements of so few tokens, such as `return None` and `pass`, have no text to compare.
_TELLING = 12  # Text of so many words is known anywhere in its definition, and not only in its place.
_MOST_PIECES = 4 * MOST_HUNKS
_WORD = re.compile(r"""[\w$]+|[^\w\s'"`;,]""")

Wording = Counter[str | tuple[str, str]]  # a text's words, and its pairs of neighbouring words


@dataclass(frozen=True, slots=True)
class _Piece:
    """One contiguous change of the proposed edit."""

    hunk: Hunk
    text: str


def compare(hunks: Sequence[Hunk], path: str, before: str, after: str, added: str = "") -> Likeness:
    """Compares the edit from `before` to `after` with a failed one, whose added lines may be known.

    - "same": it makes the failed edit again, and nothing else of substance.
    - "same and more": it also changes another part of the file.
    - "resembles": it also changes the same definition, or makes only a part, or a near variant.
    """
    shapes = shapes_for(hunks, path, before, after)
    if shapes is None:
        return ""
    old, new = shapes
    made = {piece.hunk for piece in _pieces(old, new)}
    applied = [hunk for hunk in hunks if hunk in made or is_applied(hunk, old.statements, new.statements)]
    if applied and reapplies(hunks, old, new):
        # A full fingerprint has left hunks out, so the other changes may be the failed edit's own.
        return (
            "same" if made.issubset(hunks) or len(hunks) >= MOST_HUNKS else _grade_repeat(applied, old, new)
        )
    # All secrets hash alike, so the right password would resemble the wrong one.
    if new.secrets > old.secrets:
        return ""
    return "resembles" if applied or _is_variant(hunks, _pieces(old, new), added) else ""


def _grade_repeat(applied: list[Hunk], old: Shape, new: Shape) -> Likeness:
    """Counts the statements changed, since two diffs of one edit may cut it into different hunks."""
    own = {scope for hunk in applied for scope in scopes_of(hunk, new.statements)}
    pieces = [piece.hunk for piece in _pieces(old, new)]
    # The repeat may replace whatever has taken the failed edit's place since.
    replaced = (
        max([hunk.removed, *(each.removed for each in pieces if hunk.count_shared_neighbours(each) == 2)])
        for hunk in applied
    )
    expected = sum(replaced), sum(hunk.added for hunk in applied), sum(hunk.is_shift for hunk in applied)
    changed = _changed_scopes(old, new)
    if all(each.total() <= most for each, most in zip(changed, expected, strict=True)):
        return "same"
    # Scope 0 is the top of the file, which is no definition: only a change right beside the repeat mends it.
    in_place = all(any(hunk.count_shared_neighbours(each) == 2 for each in pieces) for hunk in applied)
    if own == {0} and in_place:
        return "same and more"
    own |= {scope ^ RAW_MARK for scope in own}  # a definition's code and its raw text
    is_mended = any(
        sum(each[scope] for scope in own) > most for each, most in zip(changed, expected, strict=True)
    )
    return "resembles" if is_mended else "same and more"


@lru_cache(maxsize=2)
def _changed_scopes(old: Shape, new: Shape) -> tuple[Counter[int], Counter[int], Counter[int]]:
    """How many statements each definition lost, gained, and had moved to another block."""
    was, now = old.statements, new.statements
    removed: set[int] = set()
    added: set[int] = set()
    for a, b, c, d in differences(was.literal, now.literal):
        removed.update(range(a, b))
        added.update(range(c, d))
    unnamed = differences(was.renamed, now.renamed)
    removed &= {at for a, b, _, _ in unnamed for at in range(a, b)}
    added &= {at for _, _, c, d in unnamed for at in range(c, d)}
    for lost, gained in list(_renamings(old, new, removed, added)):
        removed.remove(lost)
        added.remove(gained)
    return (
        Counter(was.scope[at] for at in removed if _text(old, at) != "pass"),
        Counter(now.scope[at] for at in added if _text(new, at) != "pass"),
        Counter(hunk.scope for hunk, *_ in shifts(old, new)),
    )


def _renamings(old: Shape, new: Shape, removed: set[int], added: set[int]) -> Iterator[tuple[int, int]]:
    """The pairs of statements that differ only in new names for locals.

    A local that is both renamed and bound in a new way changes both hashes of each statement that uses it.
    """
    waiting = defaultdict(list)
    for at in sorted(removed):
        words = _WORD.findall(_text(old, at))
        waiting[old.statements.scope[at], len(words)].append((at, words))
    known = _words_by_scope(old, {scope for scope, _ in waiting})
    for at in sorted(added):
        scope, words = new.statements.scope[at], _WORD.findall(_text(new, at))
        alike = waiting.get((scope, len(words)), [])
        for each in alike[:MOST_HUNKS]:
            names = {now for was, now in zip(each[1], words, strict=True) if was != now}
            if names and names <= new.locals and names.isdisjoint(known[scope]):
                alike.remove(each)
                yield each[0], at
                break


def _text(shape: Shape, statement: int) -> str:
    return " ".join(shape.texts[bisect_left(shape.owner, statement) : bisect_right(shape.owner, statement)])


def _words_by_scope(shape: Shape, scopes: set[int]) -> dict[int, set[str]]:
    """The words of each of these definitions."""
    found: dict[int, set[str]] = {scope: set() for scope in scopes}
    for text, owner in zip(shape.texts, shape.owner, strict=True):
        if (scope := shape.statements.scope[owner]) in scopes:
            found[scope].update(_WORD.findall(text))
    return found


@lru_cache(maxsize=2)
def _pieces(old: Shape, new: Shape) -> list[_Piece]:
    found = ((hunk_of(old, new, span), *span[2:]) for span in spans(old, new)[:_MOST_PIECES])
    pieces = [_Piece(hunk, " ".join(new.texts[c:d])) for hunk, c, d in found if hunk]
    return pieces + [_Piece(hunk, "") for hunk, *_ in shifts(old, new)][:_MOST_PIECES]


def _is_variant(hunks: Sequence[Hunk], pieces: list[_Piece], added: str) -> bool:
    scopes = {hunk.scope for hunk in hunks}
    near = [
        piece
        for piece in pieces
        if piece.hunk.scope in scopes and not piece.hunk.is_shift and not any(map(piece.hunk.undoes, hunks))
    ]
    if any(_varies(hunk, piece, added) for piece in near for hunk in hunks if hunk.scope == piece.hunk.scope):
        return True
    text = " ".join(piece.text for piece in near)
    if not added or len(_WORD.findall(text[:MOST_ADDED])) < _TELLING:
        return False
    return _share_in(text, added) >= _ALIKE and _share_in(added, text) >= _ALIKE


def _varies(failed: Hunk, piece: _Piece, added: str) -> bool:
    """Whether a piece is a near variant of a failed hunk of the same definition, or the start of it."""
    made = piece.hunk
    neighbours = made.count_shared_neighbours(failed)
    if 0 < made.added < failed.added and neighbours and made.literal.first == failed.literal.first:
        return True
    replaces_the_same = bool(made.removed) and (
        made.literal.removed in (failed.literal.removed, failed.literal.added)
        or made.renamed.removed in (failed.renamed.removed, failed.renamed.added)
    )
    if not failed.added or not (neighbours == 2 or (neighbours and replaces_the_same)):
        return False
    # A `pass` among other statements is no statement, so what it replaces reads as deleted.
    if failed.weight <= _SHORT and (made.weight <= _SHORT if made.added else replaces_the_same):
        return True
    is_one_size = made.added == failed.added and abs(made.weight - failed.weight) <= _SIZE_SLACK
    if not added or not made.added:
        return is_one_size
    if is_one_size:
        return _share_in(piece.text, added) >= _ALIKE_AT_ONE_SIZE
    # `added` holds the other hunks' text too, so this hunk's size stands in for its text.
    share = _share_in(piece.text, added)
    return 2 * min(share * made.weight, failed.weight) >= _ALIKE * (made.weight + failed.weight)


def _share_in(text: str, other: str) -> float:
    """How much of a text's wording the other has too."""
    ours = _wording(text[: 2 * MOST_ADDED])
    return (ours & _wording(other[: 2 * MOST_ADDED])).total() / max(1, ours.total())


@lru_cache(maxsize=256)
def _wording(text: str) -> Wording:
    words = _WORD.findall(text)
    return Counter([*words, *pairwise(words)])
