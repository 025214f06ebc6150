"""Queues the files and chunks that have no vector yet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from labbook.code.catalog import Catalog, CatalogLostError
from labbook.code.content import Chunk, FileInfo, passage
from labbook.vectors.queue import EmbeddingQueue, Lane, Priority

_MODEL_SECONDS = 8.0
# A call embeds this much itself rather than answer without it.
_FILES_AT_ONCE = 600
_CHUNKS_AT_ONCE = 12
_EMBED_SECONDS = 5.0


class CodeEmbeddings:
    def __init__(self, queue: EmbeddingQueue, catalog: Catalog, is_paused: Callable[[], bool]) -> None:
        self.queue, self._catalog = queue, catalog
        self.table = queue.table("code_chunks")
        self._files = queue.open(Priority.CODE_FILES, Lane(self.table, FileInfo.summary, is_paused))
        self._chunks = queue.open(Priority.CODE_CHUNKS, Lane(self.table, self._passage, is_paused))

    def add(self, files: Iterable[FileInfo]) -> None:
        for file in files:
            if file.content.chunks:
                self.queue.add(self._files, file.vector_key, file)
            for chunk in file.content.chunks:
                self.queue.add(self._chunks, chunk.vector_key, (file.content.key, chunk))

    def cancel(self, files: Iterable[FileInfo], still_held: Iterable[FileInfo]) -> None:
        """Take files that are gone out of the queue, but not the chunks that another file has too."""
        keys = set()
        for file in files:
            self.queue.cancel(self._files, file.vector_key)
            keys |= {
                c.vector_key for c in file.content.chunks if self.queue.cancel(self._chunks, c.vector_key)
            }
        if keys:
            self.add(file for file in still_held if any(c.vector_key in keys for c in file.content.chunks))

    def pending(self) -> int:
        return len(self._files) + len(self._chunks)

    def catch_up(self, changed: bool, pause: Callable[[], None]) -> bool:
        """Wait for the table and the model, embed what is quick, and say whether vectors can be used."""
        self.queue.load(self.table)
        if not self.queue.embedder.ready(_MODEL_SECONDS):
            return False
        waiting = len(self._files.waiting)
        if (changed and waiting <= _FILES_AT_ONCE) or 0 < waiting <= _CHUNKS_AT_ONCE:
            deadline = time.monotonic() + _EMBED_SECONDS
            self.queue.work_on(self._files, deadline, pause)
            if len(self._chunks.waiting) <= _CHUNKS_AT_ONCE:
                self.queue.work_on(self._chunks, deadline, pause)
        return True

    def _passage(self, place: tuple[str, Chunk]) -> str:
        try:
            (code,) = self._catalog.texts([place])
        except CatalogLostError:
            return ""  # The next search scans again, and queues the chunk again.
        return code and passage(place[1].symbol, code)
