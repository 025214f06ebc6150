"""Tells English from other languages. The word lists and the default model know only English."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

# Words that are English and that other languages seldom have or borrow, so not "in", "to", "for" or "cache".
_ENGLISH = frozenset(
    """the and with without from into onto when while if unless instead than that this these those it its
    be been are has have should can cannot not don't doesn't only before after until because which they
    their them there each every some up out off using add use make set get put keep let fix allow avoid
    raise increase bump lower decrease reduce remove delete drop enable disable skip move replace switch
    change rename ensure prevent improve introduce implement turn try wrap pin upgrade downgrade""".split()  # noqa: SIM905
)
_ENDING = re.compile(r"(?:s|d|es|ed|ing|[pt](?:ed|ing))$")
_ARTICLES = frozenset(
    """a an the der die das den dem des ein eine einen einem einer le la les un une el los las una
    o os um uma il lo gli de het een""".split()  # noqa: SIM905
)
# The commonest words of languages that are often written in ASCII letters alone.
FOREIGN_FILLER = (_ARTICLES - {"a", "an", "the", "os"}) | frozenset(
    """und oder auf mit von vom zu zum zur im bei nach für ist sind wird werden nicht ich wir bitte
    du et ou au aux pour avec dans sur est pas que qui ce nous vous y en al para por con sin se es como
    da dos na em com ao não di della che nel van voor naar met niet och att av og til ikke på
    yang dan untuk dari ke dengan tidak ini itu ve bir için ile nie się dla""".split()  # noqa: SIM905
)
_PUNCTUATION = ".,;:!?\"'`()¿¡“”‘’„«»。、「」"
_LONGEST = 2000


@lru_cache(maxsize=8192)
def _leaning(text: str) -> int:
    """Above 0 for English, below for another language, and 0 where no word tells."""
    leaning = 0
    for word in text[:_LONGEST].lower().replace("’", "'").split():
        leaning += _leaning_of_word(word.strip(_PUNCTUATION))
    return leaning


@lru_cache(maxsize=50_000)
def _leaning_of_word(word: str) -> int:
    if not word.isascii():
        # Without spaces, one "word" is a whole phrase.
        return -((sum(each.isalpha() and not each.isascii() for each in word) + 3) // 4)
    stem = _ENDING.sub("", word)
    if word in _ENGLISH or (len(word) > 3 and (stem in _ENGLISH or f"{stem}e" in _ENGLISH)):
        return 1
    return -(word in FOREIGN_FILLER)


def is_foreign(text: str) -> bool:
    return _leaning(text) < 0


def are_english(first: str, second: str) -> bool:
    """One text may be a bare phrase, such as "Azure blob backend", if the other is plainly English."""
    leanings = _leaning(first), _leaning(second)
    return min(leanings) >= 0 and max(leanings) > 0


def nearly_the_same(first: str, second: str) -> bool:
    """The same but for case, spacing, punctuation and articles. Any other word could turn the meaning."""
    return _bare(first) == _bare(second)


def _bare(text: str) -> str:
    text = re.sub("[。、]", " ", unicodedata.normalize("NFKC", text).casefold())
    found = (word.strip(_PUNCTUATION) for word in re.split(r"\s|(?<=[^\x00-\x7f])[,;:]", text))
    return "".join(word for word in found if word not in _ARTICLES)
