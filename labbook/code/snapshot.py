"""A work tree's index at one moment. It never changes, so searches read it without a lock."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from labbook.base.test_files import is_test_file
from labbook.code import terms
from labbook.code.content import Chunk, FileInfo, exact, without_extension
from labbook.code.terms import Field, Postings
from labbook.syntax.languages import NOT_CODE
from labbook.vectors.lance import Floats
from labbook.vectors.table import Selection, VectorTable

_ASIDE = re.compile(
    r"(?i)(?:^|/)(?:examples?|samples?|demos?|bench(?:es|marks?)?|vendor(?:ed)?|third_?party|deprecated)/"
    r"|\.d\.ts$|\.pyi$|\.pb\.\w+$|_pb2\.py$|[._]generated\.\w+$"
    r"|(?:^|/)(?:change(?:s|log)|history|news|release[_-]?notes|licen[cs]e)(?:\.(?:md|rst|txt))?$"
)
# A file with one of these names is ranked by its folder's name.
_FRONT_FILES = frozenset({"__init__", "index", "init", "mod"})

# What a file is, as far as ranking cares.
SOURCE, TEST, ASIDE, DOCUMENT = range(4)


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
        self._selections: tuple[Selection, Selection] | None = None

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
        return new

    def chunk(self, number: int) -> tuple[FileInfo, Chunk]:
        at = int(self.file_of[number])
        file = self.files[at]
        return file, file.content.chunks[number - int(self.starts[at])]

    def cosines(self, table: VectorTable, query: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The cosine of `query` with each file and with each chunk; NaN where there is no vector yet."""
        files, chunks = self._selections = self._selections or (
            Selection(table, (file.vector_key for file in self.files)),
            Selection(table, (chunk.vector_key for file in self.files for chunk in file.content.chunks)),
        )
        # Centred, because all the files' summaries share words such as the project's name.
        return files.centred_cosines(query).astype(np.float64), chunks.cosines(query).astype(np.float64)


def _role(file: FileInfo) -> int:
    if is_test_file(file.path):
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
