"""The code indexes of one clone. Its work trees share parsed contents and vectors by content hash."""

from __future__ import annotations

import os
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from labbook.code.catalog import Catalog, CatalogLostError
from labbook.code.content import FileInfo
from labbook.code.embeddings import CodeEmbeddings
from labbook.code.index import CodeIndex
from labbook.code.tree import Tree
from labbook.vectors.queue import EmbeddingQueue
from labbook.vectors.table import Selection

_TIDY_SECONDS = 600.0
_LONG_SCAN_SECONDS = 8.0


class CodeLibrary:
    """`store/code` and the `code_chunks` table are caches, and may be deleted while no library is open."""

    def __init__(self, store: Path, queue: EmbeddingQueue) -> None:
        self._lock = threading.Lock()
        self._indexes: dict[Path, CodeIndex] = {}
        self._tidy_at = 0.0
        self._catalog = Catalog(store / "code")
        self._embeddings = CodeEmbeddings(queue, self._catalog, self._is_scanning)
        queue.when_quiet.append(self._tidy)
        if self._catalog.exists():
            queue.prepare(self._resume)

    def tree(self, root: Path) -> CodeIndex:
        with self._lock:
            if root not in self._indexes and (root := root.resolve()) not in self._indexes:
                tree = Tree(root, self._catalog, self._changed)
                self._indexes[root] = CodeIndex(tree, self._catalog, self._embeddings)
            return self._indexes[root]

    def close(self) -> None:
        """Close the queue first, which ends any scan."""
        for tree in self._open_trees():
            tree.close()
        self._catalog.close()

    def _open_trees(self) -> list[Tree]:
        with self._lock:
            return [index.tree for index in self._indexes.values()]

    def _is_scanning(self) -> bool:
        """Embedding waits for a long scan, which it would slow down."""
        began = time.monotonic() - _LONG_SCAN_SECONDS
        return any(tree.lock.locked() and tree.started < began for tree in self._open_trees())

    def _changed(self, added: list[FileInfo], dropped: list[FileInfo]) -> None:
        self._embeddings.cancel(dropped, (file for tree in self._open_trees() for file in tree.held.files))
        self._embeddings.add(added)

    def _resume(self) -> None:
        """Queue what an earlier service left without a vector."""
        with suppress(CatalogLostError):
            self._embeddings.add(self._all_files())

    def _saved_roots(self) -> dict[str, Path]:
        return {name: Path(os.fsdecode(unquote_to_bytes(name))) for name in self._catalog.trees()}

    def _all_files(self) -> list[FileInfo]:
        roots = [root for root in self._saved_roots().values() if root.is_dir()]
        return [file for root in roots for file in self.tree(root).files().values()]

    def _tidy(self) -> None:
        """Drop what no work tree has any more. Skipped during a scan, whose new contents would look unused."""
        if time.monotonic() < self._tidy_at or not self._catalog.exists():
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
            return  # After a loss the catalog lists too few trees, whose vectors are still needed.
        table = self._embeddings.table
        if len(table) < 2000 + 1.5 * sum(1 + len(file.content.chunks) for file in files):
            return
        spare = [known[0] for known in map(self._catalog.content, self._catalog.spare_keys()) if known]
        contents = [*spare, *(file.content for file in files)]
        keys = {chunk.vector_key for content in contents for chunk in content.chunks}
        table.retain(Selection(table, keys | {file.vector_key for file in files}))
        self._resume()  # A scan may have added files meanwhile.
