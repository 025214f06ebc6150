"""What is known about a file from its bytes alone, so that a rename or another work tree can reuse it."""

from __future__ import annotations

import hashlib
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from labbook.code import terms
from labbook.code.chunk import cut, find_definitions, names_of
from labbook.code.syntax import Definition
from labbook.code.terms import Field, Postings
from labbook.redact import redact

_SUMMARY_WORDS = 48
_PASSAGE_WORDS = 128


class Chunk(NamedTuple):
    first: int
    last: int
    symbol: str
    start: int  # Byte offsets into the stored text.
    end: int
    length: int  # In terms.
    vector_key: str


@dataclass(frozen=True)
class Content:
    key: str  # `<sha256>:<grammar>`
    chunks: tuple[Chunk, ...]
    definitions: tuple[Definition, ...]


@dataclass(frozen=True)
class FileInfo:
    path: str
    content: Content

    @property
    def sha256(self) -> str:
        return self.content.key.partition(":")[0]

    @cached_property
    def language(self) -> str:
        return self.content.key.partition(":")[2].replace("tsx", "typescript")

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The names defined, both as `method` and as `Class.method`."""
        return names_of(self.content.definitions)

    @cached_property
    def vector_key(self) -> str:
        return vector_key(self.summary())

    def summary(self) -> str:
        """The text behind the file's own vector: its path, then what it defines, largest first."""
        largest = sorted(self.content.definitions, key=lambda found: found.line - found.last)
        names = dict.fromkeys(found.name for found in largest[:_SUMMARY_WORDS])
        defined = ", ".join(" ".join(terms.words(name)) for name in names).split()[:_SUMMARY_WORDS]
        return f"{' '.join(terms.words(without_extension(self.path)))}: {' '.join(defined)}"


def without_extension(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + (name.rpartition(".")[0] or name)


def vector_key(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=12).hexdigest()


def passage(symbol: str, code: str) -> str:
    """The text behind a chunk's vector. The model knows English, and punctuation would use up its tokens."""
    return f"{' '.join(terms.words(symbol))}: {' '.join(terms.words(code)[:_PASSAGE_WORDS])}"


def analyse(key: str, text: str, pause: Callable[[], None]) -> tuple[Content, Postings, bytes]:
    """Return the chunks, their postings and the text to store. All three come from the redacted text."""
    text = redact(text)
    definitions = find_definitions(text, key.partition(":")[2], pause)
    lines = text.split("\n")
    spans = cut(lines, definitions)
    stored = text.encode("utf-8", "replace")
    offsets = [0, *accumulate(len(line) + 1 for line in stored.split(b"\n"))]
    chunks, documents = [], []
    for first, last, symbol in spans:
        pause()
        code = "\n".join(lines[first - 1 : last])
        body = terms.body_terms(f"{symbol}\n{code}")
        documents.append(body)
        start, end = offsets[first - 1], offsets[last] - 1
        chunks.append(Chunk(first, last, symbol, start, end, len(body) // 4, vector_key(f"{symbol}\n{code}")))
    firsts = [span.first for span in spans]
    for found in definitions:
        if (at := bisect_right(firsts, found.line) - 1) >= 0:
            named = [term for word in terms.WORD.findall(found.name) for term in terms.stems(word)]
            documents[at] += terms.pack(
                [terms.term(exact(found.name), Field.DEFINES), *(terms.term(t, Field.NAME) for t in named)]
            )
    return Content(key, tuple(chunks), tuple(definitions)), terms.postings_of(documents), stored


def exact(name: str) -> str:
    """A name as it is looked up whole, whatever its case and separators."""
    return "".join(terms.parts(name))
