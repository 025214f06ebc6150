"""The terms by which records are searched, also in scripts that put no spaces between words."""

from __future__ import annotations

import re
from functools import lru_cache

from labbook.notebook import language, words

_HAN, _KATAKANA, _HIRAGANA, _HANGUL = "\u3400-\u9fff", "\u30a1-\u30ff", "\u3041-\u309f", "\uac00-\ud7af"
_THAI = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"  # With Lao, Burmese and Khmer.
_UNSPACED = re.compile("|".join(f"[{each}]+" for each in (_HAN, _KATAKANA, _HIRAGANA, _HANGUL, _THAI)))
_IS_HIRAGANA, _IS_HANGUL, _IS_THAI = (re.compile(f"[{each}]").match for each in (_HIRAGANA, _HANGUL, _THAI))
# Politeness and grammar, which unrelated sentences share.
_FILLER = re.compile(
    "请|請|帮我|幫我|一下|一个|这个|我们|可以|的|了|把"
    r"|[해하]? ?(?:주세요|주십시오|줘)\b|[합했됩입습]니다\b|[한했된]다\b"
    "|ช่วย|กรุณา|หน่อย|ครับ|ค่ะ|ให้|การ|ความ|ของ|เพื่อ|และ|ที่|ได้|ด้วย|เป็น|ไม่|แล้ว"
)
_SLICE = 1900  # `words.terms` reads only the start of a longer text.


def held(text: str) -> frozenset[str]:
    """Every term by which a text can be found."""
    if len(text) > _SLICE:
        slices = (text[at : at + _SLICE] for at in range(0, len(text), _SLICE - 100))
        return frozenset[str]().union(*map(held, slices))
    if text.isascii():
        return words.terms(text)
    return words.terms(text).union(*map(_pieces, _UNSPACED.findall(text)))


@lru_cache(maxsize=4096)
def asked(text: str) -> frozenset[str]:
    """The terms that say what a text is about. Single characters would match almost any text."""
    text = text[:_SLICE]
    if text.isascii() and not language.is_foreign(text):
        return words.terms(text)
    spaced = (
        each for each in _UNSPACED.sub(" ", text).split() if each.lower() not in language.FOREIGN_FILLER
    )
    found = set(words.terms(" ".join(spaced)))
    for run in _UNSPACED.findall(_FILLER.sub(" ", text)):
        # Japanese writes its grammar in hiragana, and Korean at the end of each word.
        if not _IS_HIRAGANA(run):
            found.update(_pieces(run[:2] if _IS_HANGUL(run) else run))
    return frozenset(found) or held(text)


def _pieces(run: str) -> list[str]:
    """Overlapping pairs of characters; of an alphabet, whose letters say less, triples."""
    size = 3 if _IS_THAI(run) else 2
    return [run[at : at + size] for at in range(max(1, len(run) - size + 1))]
