"""Vectors by content hash: a matrix in memory, in front of a LanceDB table.

LanceDB takes seconds to import, so it is touched only to read a table that exists and to flush.
"""

from __future__ import annotations

import logging
import os
import shutil
import threading
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labbook.vectors import malloc

_log = logging.getLogger(__name__)

# Every add leaves three files behind, and a table of many files is slow to read.
_MOST_VERSIONS = 24
_BATCH_ROWS = 4096


class VectorTable:
    """A cache, never the only copy: a missing, damaged or other-identity table starts empty."""

    def __init__(self, folder: Path, name: str, identity: str) -> None:
        self.loaded = False
        self.generation = 0
        self._folder = folder
        self._name = name
        self._identity = identity.encode("utf-8", "replace")
        self._path = folder / f"{name}.lance"
        self._lock = threading.Lock()
        self._disk_lock = threading.RLock()  # Taken before _lock, and never by a search.
        self._rows: dict[str, int] = {}
        self._buffer: NDArray[np.float32] = np.empty((0, 0), np.float32)
        self._unsaved: dict[str, None] = {}
        self._table: Any = None

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def matrix(self) -> NDArray[np.float32]:
        """The filled rows. A view stays valid whatever is added or dropped afterwards."""
        with self._lock:
            return self._buffer[: len(self._rows)]

    @property
    def on_disk(self) -> bool:
        """Whether `load` has a table to read, and so has to import LanceDB."""
        return self._path.exists()

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def rows(self, keys: Iterable[str]) -> NDArray[np.intp]:
        """The matrix row of each key, -1 where absent. Rows are stable until `generation` changes."""
        with self._lock:
            row = self._rows.get
            return np.array([row(key, -1) for key in keys], dtype=np.intp)

    def add(self, keys: Sequence[str], vectors: NDArray[np.float32]) -> None:
        """Make vectors searchable now; `flush` saves them. A key keeps its first vector."""
        with self._lock:
            self._unsaved.update(dict.fromkeys(self._append(keys, vectors)))

    def load(self) -> None:
        if self.loaded:
            return
        with self._disk_lock:
            if not self.loaded and self.on_disk:
                try:
                    self._read()
                except BaseException as error:  # A Rust panic arrives as a BaseException.
                    self._discard(error)
                malloc.trim()
            self.loaded = True

    def flush(self) -> None:
        """Save what was added. If the disk fails, the next flush tries again."""
        with self._disk_lock:
            if not self._unsaved:
                return
            self.load()
            try:
                self._write()
            except BaseException as error:
                self._discard(error)
            malloc.trim()

    def retain(self, keys: set[str]) -> None:
        """Drop every other vector, from the disk too."""
        with self._disk_lock:
            self.load()
            with self._lock:
                kept = [key for key in self._rows if key in keys]
                if len(kept) == len(self._rows):
                    return
                saved_one_goes = any(key not in keys and key not in self._unsaved for key in self._rows)
                self._buffer = self._buffer[[self._rows[key] for key in kept]]
                self._rows = {key: row for row, key in enumerate(kept)}
                self._unsaved = {key: None for key in self._unsaved if key in keys}
                self.generation += 1
            if saved_one_goes:
                # A delete would only mark rows, and leave their bytes in the data files.
                self._remove()
                self.flush()

    def _append(self, keys: Sequence[str], vectors: NDArray[np.float32]) -> list[str]:
        fresh = {key: at for at, key in enumerate(keys) if key not in self._rows}
        if not fresh:
            return []
        start, end = len(self._rows), len(self._rows) + len(fresh)
        if end > len(self._buffer):
            grown = np.empty((max(2 * end, 256), vectors.shape[1]), np.float32)
            if start:
                grown[:start] = self._buffer[:start]
            self._buffer = grown
        self._buffer[start:end] = vectors[list(fresh.values())]
        self._rows.update(zip(fresh, range(start, end), strict=True))
        return list(fresh)

    def _connect(self) -> Any:
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb

        # Searches use the matrix, so LanceDB's own caches would only hold memory.
        session = lancedb.Session(index_cache_size_bytes=1 << 20, metadata_cache_size_bytes=1 << 20)
        return lancedb.connect(self._folder, session=session)

    def _read(self) -> None:
        table = self._connect().open_table(self._name)
        if (table.schema.metadata or {}).get(b"identity") != self._identity:
            self._remove()
            return
        for batch in table.search().limit(None).to_batches(_BATCH_ROWS):
            keys = batch["key"].to_pylist()
            if not keys:
                continue
            vectors = batch["vector"].flatten().to_numpy().reshape(len(keys), -1)
            if not np.all(np.abs(vectors) <= 1e3):
                raise ValueError("a vector holds garbage")
            with self._lock:
                self._append(keys, vectors)
                for key in keys:
                    self._unsaved.pop(key, None)
        self._table = table

    def _write(self) -> None:
        if not self._folder.parent.is_dir():
            return  # The store was deleted, and must not come back as a folder of vectors.
        import pyarrow as pa

        with self._lock:
            keys = list(self._unsaved)
            vectors = self._buffer[[self._rows[key] for key in keys]]
        if not keys:
            return
        column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
        data = pa.table({"key": keys, "vector": column}, metadata={b"identity": self._identity})
        if self._table is None:
            self._table = self._connect().create_table(self._name, data, schema=data.schema, mode="overwrite")
        else:
            self._table.add(data)
            if len(os.listdir(self._path / "_versions")) > _MOST_VERSIONS:
                # One process owns the table, so nobody can be reading an older version.
                self._table.optimize(cleanup_older_than=timedelta(milliseconds=1), delete_unverified=True)
        with self._lock:
            for key in keys:
                del self._unsaved[key]

    def _discard(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise error
        _log.warning("The vector table %s will be written anew: %s", self._name, error)
        self._remove()

    def _remove(self) -> None:
        self._table = None
        shutil.rmtree(self._path, ignore_errors=True)
        with self._lock:
            self._unsaved = dict.fromkeys(self._rows)
