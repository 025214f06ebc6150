"""The parts of the service that need numpy and the model."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from labbook.base.settings import Settings
from labbook.base.urgency import Urgency
from labbook.code.library import CodeLibrary
from labbook.search.failures import FailureSearch
from labbook.search.index import RecordIndex
from labbook.search.records import RecordSearch
from labbook.store.follower import Change
from labbook.vectors import malloc
from labbook.vectors.embedder import Embedder
from labbook.vectors.queue import EmbeddingQueue

if TYPE_CHECKING:
    from labbook.search.rerank import Reranker


class Searches:
    def __init__(self, store: Path, model: str, urgency: Urgency) -> None:
        malloc.keep_small()
        self.embedder = Embedder(model or None)
        self.embedder.start()
        self._queue = EmbeddingQueue(store, self.embedder, urgency)
        self._index = RecordIndex(self._queue)
        self.failures = FailureSearch(self._index)
        self.records = RecordSearch(self._index)
        self.code = CodeLibrary(store, self._queue)
        self._rerankers: dict[str, Reranker] = {}  # At most one, by the setting that chose it.
        self._choosing = threading.Lock()

    def reranker(self, settings: Settings) -> Reranker | None:
        """The one that the settings ask for, loaded or loading. Any other is let go."""
        with self._choosing:
            if not settings.colbert:
                self._rerankers = {}
                return None
            if (name := settings.colbert_model) not in self._rerankers:
                from labbook.search.rerank import Reranker

                self._rerankers = {name: Reranker(name)}
            self._rerankers[name].start()
            return self._rerankers[name]

    def follow(self, change: Change) -> None:
        self._index.follow(change)
        if change.erased:
            for reranker in self._rerankers.values():
                reranker.forget_texts()

    def pending(self) -> int:
        return self._index.unindexed() + self._queue.pending()

    def close(self, save: bool = True) -> None:
        """Without `save`, vectors that are only in memory are dropped, which spares starting LanceDB."""
        self._queue.close(save)
        self.code.close()
