"""The parts of the service that need numpy, LanceDB and the model."""

from __future__ import annotations

from pathlib import Path

from labbook.code.library import CodeLibrary
from labbook.pace import Pace
from labbook.service.finder import Finder
from labbook.service.recall import Recall
from labbook.store import heap
from labbook.store.embedder import Embedder


class Searches:
    def __init__(self, store: Path, model: str, pace: Pace) -> None:
        heap.keep_small()
        self.embedder = Embedder(model or None)
        self.embedder.start()
        self.recall = Recall(store, self.embedder, pace)
        self.finder = Finder(self.recall)
        self.code = CodeLibrary(store, self.embedder, pace)

    def pending(self) -> int:
        return self.recall.pending() + self.code.pending()

    def close(self, save: bool = True) -> None:
        """Without `save`, vectors that are only in memory are dropped, which spares importing LanceDB."""
        self.recall.close(save)
        self.code.close(save)
