"""The parts of the service that need numpy, LanceDB and the model."""

from __future__ import annotations

from pathlib import Path

from labbook.base.urgency import Urgency
from labbook.code.library import CodeLibrary
from labbook.search.failures import FailureSearch
from labbook.search.records import RecordSearch
from labbook.vectors import malloc
from labbook.vectors.embedder import Embedder


class Searches:
    def __init__(self, store: Path, model: str, urgency: Urgency) -> None:
        malloc.keep_small()
        self.embedder = Embedder(model or None)
        self.embedder.start()
        self.failures = FailureSearch(store, self.embedder, urgency)
        self.records = RecordSearch(self.failures)
        self.code = CodeLibrary(store, self.embedder, urgency)

    def pending(self) -> int:
        return self.failures.pending() + self.code.pending()

    def close(self, save: bool = True) -> None:
        """Without `save`, vectors that are only in memory are dropped, which spares importing LanceDB."""
        self.failures.close(save)
        self.code.close(save)
