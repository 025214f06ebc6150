"""Reads a change's description as words: what it is about, and which way it goes."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass
from functools import lru_cache

import Stemmer

_PIECE = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|\d+(?:\.\d+)*|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]"
)
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|\d+(?:\.\d+)*|[^\W\d_\u3040-\u9fff\uac00-\ud7af]+"
)
_FILLER = frozenset(
    """a an the and or of to in on at by for from with into as is are be was were it its this that these
    so we i our my s t when if then than via again also just too now try tried trying let use used using
    make made please more do does did should will can all any each every""".split()  # noqa: SIM905
)
# Each pair is one axis. A change that names one end contradicts a change that names only the other.
_AXES = tuple(
    (re.compile(rf"\b(?:{up})\b"), re.compile(rf"\b(?:{down})\b"))
    for up, down in (
        (
            r"rais\w+|increas\w+|bump\w*|grow\w*|doubl(?:e|ed|ing) the|extend\w*|widen\w*|enlarg\w+|lengthen\w*"
            r"|larger|bigger|higher|longer|upgrad\w+|loosen\w*|relax\w*|(?:scale|turn) up",
            r"lower\w*|decreas\w+|reduc\w+|cut\w*|shrink\w*|halv\w+|shorten\w*|narrow\w*|smaller|shorter|fewer"
            r"|downgrad\w+|tighten\w*|(?:scale|turn) down",
        ),
        (
            r"add(?:s|ed|ing)?|enabl\w+|introduc\w+|(?:turn|switch)\w* on|enforc\w+|requir(?:e|ed|ing)|allow\w*"
            r"|includ(?:e|ed|ing)|pin(?:ned)?|wrap(?:ped)?|true",
            r"remov\w+|disabl\w+|delet(?:e|ed|ing) the|drop(?:s|ped|ping)?|(?:turn|switch)\w* off|stop \w+ing"
            r"|skip\w*|disallow\w*|forbid\w*|exclud\w+|unpin\w*|unwrap\w*|get rid|don'?t|do not|no longer|false",
        ),
    )
)
_FROM_TO = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]*) ?(?:to|->|→|=>) ?(\d+(?:\.\d+)?) ?([a-z]*)")
_SWAPS = (
    (re.compile(r"(?:from|replac\w+|swap\w*) (.{1,80}?) (?:to|with|by|for) (.{1,80})"), 1, 2),
    (re.compile(r"(.{1,80}) (?:instead of|rather than|in place of) (.{1,80})"), 2, 1),
)
_LONGEST = 2000
_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Direction:
    axes: tuple[int, ...]  # for each axis 1, -1, or 0 if the text names neither end
    old: frozenset[str]  # what a replacement takes out
    new: frozenset[str]


def terms(text: str) -> frozenset[str]:
    """Stemmed words and numbers, with identifiers split and filler dropped."""
    return frozenset(term for word in _WORD.findall(text[:_LONGEST]) for term in _terms_of_word(word))


@lru_cache(maxsize=50_000)
def _terms_of_word(word: str) -> tuple[str, ...]:
    pieces = [piece.lower() for piece in _PIECE.findall(word)] if word.isascii() else [word.lower()]
    with _stemmer_lock:
        return tuple(_stemmer.stemWords([piece for piece in pieces if piece not in _FILLER]))


@lru_cache(maxsize=4096)
def direction(text: str) -> Direction:
    text = text[:_LONGEST].lower()
    axes = []
    for up, down in _AXES:
        # The first verb is the change; later ones tend to be its purpose ("raise X to cut Y").
        found = [(hit.start(), sign) for hit, sign in ((up.search(text), 1), (down.search(text), -1)) if hit]
        axes.append(min(found)[1] if found else 0)
    step = _FROM_TO.search(text)
    if step and float(step[1]) != float(step[3]) and (not axes[0] and step[2] in ("", step[4])):
        axes[0] = 1 if float(step[3]) > float(step[1]) else -1
    for pattern, old, new in _SWAPS:
        if swap := pattern.search(text):
            before, after = terms(swap[old]), terms(swap[new])
            return Direction(tuple(axes), before - after, after - before)
    return Direction(tuple(axes), frozenset(), frozenset())


def opposed(first: str, second: str) -> bool:
    """Whether one change goes the other way. Embeddings cannot tell: opposites lie close together."""
    a, b = direction(first), direction(second)
    if any(x * y < 0 for x, y in zip(a.axes, b.axes, strict=True)):
        return True
    return len(a.old & b.new) + len(a.new & b.old) > len(a.old & b.old) + len(a.new & b.new)


def numbers(words: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in words if word[0].isdigit())
