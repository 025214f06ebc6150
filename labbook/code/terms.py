"""Turns code and queries into search terms, and keeps the terms' postings.

A term is the CRC-32 of a stem, seeded with its field, so there is no vocabulary to store or to load.
"""

from __future__ import annotations

import re
import struct
import threading
import unicodedata
import zlib
from collections.abc import Collection, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

import numpy as np
import Stemmer
from numpy.typing import NDArray

WORD = re.compile(r"\w{2,80}|[^\W\x00-\u2e7f]")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about across after all an and any are as at be been before being between but by can could did
        do does during each for from has have how i if in into is it its me my of on onto or our over should
        so such than that the their them then there these they this those through to under up used uses
        using via was we were what when where whether which while who why will with within work works would
        you your""",
    )
)
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNSPACED = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
_STEMMER = Stemmer.Stemmer("english", 0)
_STEMMER_LOCK = threading.Lock()


class Field(IntEnum):
    BODY = 1
    NAME = 2  # The words of the name that heads a chunk.
    DEFINES = 3  # A defined name, whole.
    FILE = 4  # The words of a file's name.
    FILE_START = 5  # Their beginnings, for `logger` to answer to `log`.
    FOLDER = 6


def term(text: str, field: Field) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"), field)


def parts(word: str) -> list[str]:
    """Split an identifier: `parseHTTPBody` gives parse, http and body."""
    if word.isascii():
        return [part.lower() for part in _PART.findall(word)]
    found: list[str] = []
    for at, run in enumerate(_UNSPACED.split(word)):
        if at % 2:  # These scripts put no space between words, so pairs of characters stand in.
            found += [*run, *map("".join, pairwise(run))]
            continue
        bare = "".join(c for c in unicodedata.normalize("NFKD", run) if not unicodedata.combining(c))
        found += parts(bare) if bare.isascii() else filter(None, bare.casefold().split("_"))
    return found


def words(text: str) -> list[str]:
    return [part for word in WORD.findall(text) for part in parts(word)]


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    with _STEMMER_LOCK:
        return str(_STEMMER.stemWord(word))


def pack(terms: Collection[int]) -> bytes:
    return struct.pack(f"<{len(terms)}I", *terms)


@lru_cache(maxsize=1 << 15)
def _body_terms(word: str) -> bytes:
    """The stems of an identifier's parts and, if there are several, of the whole."""
    split = parts(word)
    if len(split) > 1:
        split.append("".join(split))
    return pack([term(stem(part), Field.BODY) for part in split if len(part) > 1 or not part.isascii()])


def body_terms(text: str) -> bytes:
    return b"".join(map(_body_terms, WORD.findall(text)))


# A posting is one integer: 32 bits of term, 24 of document, 8 of count. Sorted, they are an index.
Postings = NDArray[np.uint64]
_DOCUMENT = np.uint64(0xFFFFFF00)


def postings_of(documents: Sequence[bytes]) -> Postings:
    """The postings of documents given as packed terms, numbered from 0."""
    terms = np.frombuffer(b"".join(documents), "<u4").astype(np.uint64)
    numbers = np.repeat(np.arange(len(documents), dtype=np.uint64), [len(d) // 4 for d in documents])
    distinct, counts = np.unique(terms << np.uint64(32) | numbers << np.uint64(8), return_counts=True)
    return np.asarray(distinct | np.minimum(counts, 255).astype(np.uint64))


def merge(old: Postings, keep: NDArray[np.bool_], added: Sequence[tuple[Postings, int]]) -> Postings:
    """Drop the documents not kept and number the rest anew, then append (postings, documents) groups."""
    pieces = [old]
    if not keep.all():
        shift = np.cumsum(~keep).astype(np.uint64) << np.uint64(8)
        pieces = []
        # In slices, so that the temporary arrays stay small beside a large index.
        for piece in np.array_split(old, len(old) // 500_000 + 1):
            documents = ((piece & _DOCUMENT) >> np.uint64(8)).astype(np.intp)
            pieces.append((piece - shift[documents])[keep[documents]])
    start = int(keep.sum())
    for postings, count in added:
        pieces.append(postings + np.uint64(start << 8))
        start += count
    merged = np.concatenate(pieces)
    merged.sort()
    return merged


def lookup(postings: Postings, text: str, field: Field) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The documents that hold a term, and how often each does."""
    low = term(text, field) << 32
    start, end = postings.searchsorted(np.array([low, low | 0xFFFFFFFF], np.uint64))
    found = postings[start:end]
    return ((found & _DOCUMENT) >> np.uint64(8)).astype(np.intp), (found & np.uint64(255)).astype(np.float64)
