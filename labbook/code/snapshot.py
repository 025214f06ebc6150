"""A work tree's index at one moment. It never changes, so searches read it without a lock."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labbook.code import terms
from labbook.code.content import Chunk, FileInfo, exact, without_extension
from labbook.code.terms import Field, Postings
from labbook.syntax.languages import NOT_CODE
from labbook.vectors.table import VectorTable

_TEST = re.compile(
    r"(?i:(?:^|/)(?:tests?|specs?|__tests__|__mocks__|testdata|fixtures|e2e)/"
    r"|(?:^|/)(?:test_[^/]*|conftest|tests)\.\w+$|[._-](?:tests?|spec)\.\w+$)|[a-z](?:Tests?|Spec)\.\w+$"
)
_ASIDE = re.compile(
    r"(?i)(?:^|/)(?:examples?|samples?|demos?|bench(?:es|marks?)?|vendor(?:ed)?|third_?party|deprecated)/"
    r"|\.d\.ts$|\.pyi$|\.pb\.\w+$|_pb2\.py$|[._]generated\.\w+$"
    r"|(?:^|/)(?:change(?:s|log)|history|news|release[_-]?notes|licen[cs]e)(?:\.(?:md|rst|txt))?$"
)
# A file so named stands for its folder.
_FRONT_FILES = frozenset({"__init__", "index", "init", "mod"})

# What a file is, as far as ranking cares.
SOURCE, TEST, ASIDE, DOCUMENT = range(4)

Vectors = NDArray[np.float32]
_Centred = tuple[NDArray[np.bool_], Vectors, Vectors]
_LOOKUPS = 2000


class _Rows(NamedTuple):
    generation: int
    table_size: int  # When every absent key was last looked for.
    rows: NDArray[np.intp]


class Snapshot:
    """Files are numbered in order of arrival, and each file's chunks are numbered together."""

    def __init__(self) -> None:
        self.revision = 0
        self.files: list[FileInfo] = []
        self.by_path: Mapping[str, FileInfo] = {}
        self.chunk_postings: Postings = np.empty(0, np.uint64)
        self.path_postings: Postings = np.empty(0, np.uint64)
        self.file_of: NDArray[np.intp] = np.empty(0, np.intp)
        self.starts: NDArray[np.intp] = np.zeros(1, np.intp)
        self.chunk_lengths: NDArray[np.float64] = np.empty(0)
        self.file_lengths: NDArray[np.float64] = np.empty(0)
        self.named: NDArray[np.bool_] = np.empty(0, np.bool_)
        self.name_lengths: NDArray[np.float64] = np.empty(0)
        self.roles: NDArray[np.intp] = np.empty(0, np.intp)
        self._vector_keys: list[str] = []
        self._rows = _Rows(-1, -1, np.empty(0, np.intp))
        self._next_lookup = 0.0
        self._centred: _Centred | None = None

    def updated(self, removed: Collection[str], added: Sequence[tuple[FileInfo, Postings]]) -> Snapshot:
        gone = {*removed, *(file.path for file, _ in added)}
        keep = np.array([file.path not in gone for file in self.files], np.bool_)
        keep_chunks = keep[self.file_of]
        fresh = [file for file, _ in added]
        chunks = [chunk for file in fresh for chunk in file.content.chunks]
        names = [_name_words(file) for file in fresh]
        paths = terms.postings_of([_path_terms(file, name) for file, name in zip(fresh, names, strict=True)])

        new = Snapshot()
        new.revision = self.revision + 1
        new.files = [file for file in self.files if file.path not in gone] + fresh
        new.by_path = MappingProxyType({file.path: file for file in new.files})
        new.chunk_postings = terms.merge(
            self.chunk_postings, keep_chunks, [(found, len(file.content.chunks)) for file, found in added]
        )
        new.path_postings = terms.merge(self.path_postings, keep, [(paths, len(fresh))])
        counts = np.array([len(file.content.chunks) for file in new.files], np.intp)
        new.file_of = np.repeat(np.arange(len(counts)), counts)
        new.starts = np.append(0, np.cumsum(counts))
        new.chunk_lengths = np.append(self.chunk_lengths[keep_chunks], [chunk.length for chunk in chunks])
        new.file_lengths = np.bincount(new.file_of, new.chunk_lengths, len(counts)).astype(np.float64)
        new.named = np.append(self.named[keep_chunks], np.array([bool(c.symbol) for c in chunks], np.bool_))
        new.name_lengths = np.append(self.name_lengths[keep], [max(len(name), 1) for name in names])
        new.roles = np.append(self.roles[keep], np.array([_role(file) for file in fresh], np.intp))
        count, known = len(self.files), self._rows
        new._vector_keys = [
            *(file.vector_key for file in new.files),
            *compress(self._vector_keys[count:], keep_chunks.tolist()),
            *(chunk.vector_key for chunk in chunks),
        ]
        if known.generation >= 0:
            of_files, of_chunks = known.rows[:count][keep], known.rows[count:][keep_chunks]
            rows = np.concatenate([of_files, np.full(len(fresh), -1), of_chunks, np.full(len(chunks), -1)])
            new._rows, new._next_lookup = _Rows(known.generation, 0, rows), self._next_lookup
        return new

    def chunk(self, number: int) -> tuple[FileInfo, Chunk]:
        at = int(self.file_of[number])
        file = self.files[at]
        return file, file.content.chunks[number - int(self.starts[at])]

    def similarities(
        self, table: VectorTable, query: Vectors
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The cosine of `query` with each file and with each chunk; NaN where there is no vector yet."""
        while True:
            generation = table.generation
            rows, matrix = self._vector_rows(table), table.matrix
            if generation == table.generation:
                break
        count = len(self.files)
        if not len(matrix):
            return np.full(count, np.nan), np.full(len(rows) - count, np.nan)
        # einsum wakes no BLAS threads. Row -1, which stands for an absent key, picks the NaN.
        of_chunks = np.append(np.einsum("ij,j->i", matrix, query), np.nan)[rows[count:]]
        known, centre, offsets = self._centred_files(matrix, rows[:count])
        of_files = np.full(count, np.nan)
        of_files[known] = np.einsum("ij,j->i", offsets, query - centre)
        return of_files, of_chunks

    def _centred_files(self, matrix: Vectors, rows: NDArray[np.intp]) -> _Centred:
        """Take away what all the files share, such as the project's name: it tells none of them apart."""
        known, cached = rows >= 0, self._centred
        if cached is None or not np.array_equal(cached[0], known):
            offsets = matrix[rows[known]]
            centre = offsets.sum(axis=0) / (len(offsets) + 4)  # A few files say little about what is shared.
            offsets -= centre
            offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
            cached = self._centred = (known, centre, offsets)
        return cached

    def _vector_rows(self, table: VectorTable) -> NDArray[np.intp]:
        """The matrix row of each file, then of each chunk."""
        known, generation, size = self._rows, table.generation, len(table)
        if known.generation != generation:
            known = _Rows(generation, -1, np.full(len(self._vector_keys), -1, np.intp))
        if size in (0, known.table_size):
            return known.rows
        rows, started = known.rows.copy(), time.monotonic()
        absent = np.flatnonzero(rows < 0)
        # While a large tree is being embedded, look for all that is absent only now and then.
        # The newest files and chunks are embedded first, so they are looked for every time.
        if started < self._next_lookup and known.table_size >= 0 and len(absent) > _LOOKUPS:
            files = absent[absent < len(self.files)]
            absent, size = np.append(files[-_LOOKUPS // 2 :], absent[-_LOOKUPS // 2 :]), 0
        rows[absent] = table.rows(map(self._vector_keys.__getitem__, absent.tolist()))
        if size:
            self._next_lookup = started + 50 * (time.monotonic() - started)
        self._rows = _Rows(generation, size, rows)
        return rows


def _role(file: FileInfo) -> int:
    if _TEST.search(file.path):
        return TEST
    if _ASIDE.search(file.path):
        return ASIDE
    return DOCUMENT if file.language in NOT_CODE else SOURCE


def _name_words(file: FileInfo) -> list[str]:
    *folders, name = without_extension(file.path).split("/")
    if name in _FRONT_FILES and folders:
        name = folders[-1]
    # `urldispatcher.py` does not show where its words meet, but its `UrlDispatcher` does.
    found = terms.words(name)
    spelled = {d.name.lower(): d.name for d in file.content.definitions if d.kind == "type"}
    return [part for word in found for part in terms.parts(spelled.get(word, word))]


def _path_terms(file: FileInfo, name: list[str]) -> bytes:
    stems = {terms.stem(word) for word in name}
    folders = {terms.stem(word) for word in terms.words(file.path.rpartition("/")[0])}
    base = file.path.rpartition("/")[2]
    return terms.pack(
        [
            *(terms.term(exact(whole), Field.DEFINES) for whole in (base, without_extension(base))),
            *(terms.term(stem, Field.FILE) for stem in stems),
            *(terms.term(stem[:end], Field.FILE_START) for stem in stems for end in range(3, len(stem))),
            *(terms.term(stem, Field.FOLDER) for stem in folders),
        ]
    )
