"""The parts of the service that need numpy, LanceDB and the model."""

from __future__ import annotations

from pathlib import Path

from labbook.base.urgency import Urgency
from labbook.code.library import CodeLibrary
from labbook.notebook.records import Record
from labbook.search.failures import FailureSearch
from labbook.search.records import RecordSearch
from labbook.store.follower import Change
from labbook.vectors import malloc
from labbook.vectors.embedder import Embedder


class Searches:
    def __init__(self, store: Path, model: str, urgency: Urgency) -> None:
        malloc.keep_small()
        self._held: set[Record] = set()
        self.embedder = Embedder(model or None)
        self.embedder.start()
        self.failures = FailureSearch(store, self.embedder, urgency)
        self.records = RecordSearch(self.failures)
        self.code = CodeLibrary(store, self.embedder, urgency)

    def follow(self, change: Change) -> None:
        if change.removed or len(change.added) > 1:
            self.failures._memory = self.records._memory = None
        self._held = (self._held - set(change.removed)) | set(change.added)
        self.failures.want(change.added)
        if change.erased:
            self.failures.keep_only(self._held)

    def pending(self) -> int:
        return self.failures.pending() + self.code.pending()

    def close(self, save: bool = True) -> None:
        """Without `save`, vectors that are only in memory are dropped, which spares importing LanceDB."""
        self.failures.close(save)
        self.code.close(save)
