"""The code indexes of one clone. Its work trees share parsed contents and vectors by content hash."""

from __future__ import annotations

import os
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote_to_bytes

from labbook.base.urgency import Urgency
from labbook.code.backlog import Backlog
from labbook.code.catalog import Catalog
from labbook.code.content import FileInfo
from labbook.code.index import CodeIndex
from labbook.code.results import Found, Hit, ScanReport
from labbook.code.tree import Tree
from labbook.vectors.embedder import Embedder
from labbook.vectors.table import VectorTable

__all__ = ["CodeIndex", "CodeLibrary", "FileInfo", "Found", "Hit", "ScanReport"]

_TIDY_SECONDS = 600.0
_LONG_SCAN_SECONDS = 8.0


class CodeLibrary:
    """Everything under `store/code` and the `code_chunks` table can be deleted between two of these."""

    def __init__(self, store: Path, embedder: Embedder, urgency: Urgency) -> None:
        self._embedder, self._urgency = embedder, urgency
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._trees: dict[Path, tuple[Tree, CodeIndex]] = {}
        self._tidy_at = 0.0
        self._catalog = Catalog(store / "code")
        self._vectors = VectorTable(store / "lance", "code_chunks", embedder.identity)
        self._backlog = Backlog(
            self._catalog,
            self._vectors,
            embedder,
            urgency,
            self._stop,
            self._all_files,
            self._tidy,
            self._is_scanning,
        )

    def tree(self, root: Path) -> CodeIndex:
        return (self._trees.get(root) or self._open(root.resolve()))[1]

    def pending(self) -> int:
        """How many embeddings are still to do."""
        return self._backlog.pending()

    def close(self, save: bool = True) -> None:
        self._stop.set()
        for tree in self._open_trees():
            tree.close()
        self._backlog.close(save)
        self._catalog.close()

    def _open(self, root: Path) -> tuple[Tree, CodeIndex]:
        with self._lock:
            if root not in self._trees:
                tree = Tree(root, self._catalog, self._changed)
                shared = (
                    self._catalog,
                    self._vectors,
                    self._backlog,
                    self._embedder,
                    self._urgency,
                    self._stop,
                )
                self._trees[root] = (tree, CodeIndex(tree, *shared))
            return self._trees[root]

    def _open_trees(self) -> list[Tree]:
        with self._lock:
            return [tree for tree, _ in self._trees.values()]

    def _is_scanning(self) -> bool:
        """Keywords come first, and embedding beside a long scan would slow it down."""
        began = time.monotonic() - _LONG_SCAN_SECONDS
        return any(tree.lock.locked() and tree.started < began for tree in self._open_trees())

    def _changed(self, added: list[FileInfo], dropped: list[FileInfo]) -> None:
        self._backlog.unwant(dropped, lambda: [f for tree in self._open_trees() for f in tree.held.files])
        self._backlog.want(added)
        self._backlog.save_count()
        self._backlog.wake()

    def _saved_roots(self) -> dict[str, Path]:
        return {name: Path(os.fsdecode(unquote_to_bytes(name))) for name in self._catalog.trees()}

    def _all_files(self) -> list[FileInfo]:
        roots = [root for root in self._saved_roots().values() if root.is_dir()]
        return [file for root in roots for file in self._open(root)[0].snapshot().files]

    def _tidy(self) -> None:
        """Bound the store's growth. Contents that a running scan has just added look spare, so not then."""
        if time.monotonic() < self._tidy_at:
            return
        with ExitStack() as locks:
            for tree in self._open_trees():
                if not tree.lock.acquire(blocking=False):
                    return
                locks.callback(tree.lock.release)
            gone = {name: root for name, root in self._saved_roots().items() if not root.is_dir()}
            self._catalog.drop_spare(gone)
            for tree in self._open_trees():
                if tree.name in gone:
                    tree.unload()
        self._tidy_at = time.monotonic() + _TIDY_SECONDS
        files = self._all_files()
        if self._catalog.epoch or not files:
            return  # A lost catalog has forgotten trees that will want their vectors back.
        if len(self._vectors) < 2000 + 1.5 * sum(1 + len(file.content.chunks) for file in files):
            return
        spare = [known[0] for known in map(self._catalog.content, self._catalog.spare_keys()) if known]
        contents = [*spare, *(file.content for file in files)]
        keys = {chunk.vector_key for content in contents for chunk in content.chunks}
        self._vectors.retain(keys | {file.vector_key for file in files})
        self._backlog.want(self._all_files())  # Some may have arrived meanwhile.
        self._backlog.wake()
