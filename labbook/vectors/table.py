"""Vectors by content hash: a matrix that is searched in memory, and saved as a LanceDB table."""

from __future__ import annotations

import logging
import shutil
import threading
from array import array
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labbook.vectors import malloc
from labbook.vectors.lance import BATCH_ROWS, Floats, Lance

_log = logging.getLogger(__name__)

# The states of a row. A key gets its row before its vector and never moves, so a selection stays valid.
_UNUSED, _AWAITED, _UNSAVED, _SAVED = range(4)


class VectorTable:
    """A cache, never the only copy: a table that is missing, damaged or another model's starts empty."""

    def __init__(self, folder: Path, name: str, identity: str, lance: Lance) -> None:
        self._path = folder / f"{name}.lance"
        self._identity = identity.encode("utf-8", "replace")
        self._lance = lance
        self.loaded = not self.on_disk
        self._lock = threading.Lock()
        self._disk_lock = threading.Lock()  # Taken before _lock, and never by a search.
        self._rows: dict[str, int] = {}
        self._keys = [""]  # Row 0 stands for "no key", and never has a vector.
        self._states = bytearray([_UNUSED])
        self._matrix: Floats = np.empty((0, 0), np.float32)

    def __contains__(self, key: str) -> bool:
        return self._states[self._rows.get(key, 0)] >= _UNSAVED

    def __len__(self) -> int:
        return self.unsaved + self._states.count(_SAVED)

    def __getitem__(self, key: str) -> Floats:
        vector: Floats = self._matrix[self._rows[key]]
        return vector

    @property
    def on_disk(self) -> bool:
        return self._path.exists()

    @property
    def unsaved(self) -> int:
        return self._states.count(_UNSAVED)

    def expect(self, key: str) -> bool:
        """Make room for a key's vector, and say whether the vector is still missing."""
        return self._states[self._row(key)] == _AWAITED

    def fill(self, keys: Sequence[str], vectors: Floats, state: int = _UNSAVED) -> None:
        """Make the vectors of expected keys searchable. One that arrives after `retain` is left out."""
        with self._lock:
            if len(self._matrix) < len(self._keys):
                grown = np.zeros((2 * len(self._keys), vectors.shape[1]), np.float32)
                if len(filled := np.flatnonzero(np.array(self._states) >= _UNSAVED)):
                    grown[: filled[-1] + 1] = self._matrix[: filled[-1] + 1]
                self._matrix = grown
            for key, vector in zip(keys, vectors, strict=True):
                if (row := self._rows.get(key)) and self._states[row] < state:
                    self._matrix[row], self._states[row] = vector, state

    def load(self) -> None:
        """Read the saved vectors, once. It takes seconds."""
        if self.loaded:
            return
        with self._disk_lock:
            try:
                for offset in () if self.loaded else count(0, BATCH_ROWS):
                    keys, vectors = self._lance.call("read", self._path, self._identity, offset)
                    for key in keys:
                        self.expect(key)
                    self.fill(keys, vectors, _SAVED)
                    if len(keys) < BATCH_ROWS:
                        break
            except OSError as error:
                self._discard(error)
            self.loaded = True
        malloc.trim()

    def flush(self) -> None:
        """Save what was added. If the disk fails, the next flush tries again."""
        self.load()
        try:
            # A deleted store must not come back as a folder of vectors.
            while self.unsaved and self._path.parent.parent.is_dir():
                self._lance.call("start")  # Outside the lock, so that `retain` never waits for the import.
                with self._disk_lock:
                    self._write_batch()
        except OSError as error:
            with self._disk_lock:
                self._discard(error)
        malloc.trim()

    def retain(self, selection: Selection) -> None:
        """Erase every other vector. The files go at once, and the next flush writes the rest again."""
        self.load()
        with self._disk_lock:
            with self._lock:
                states = np.array(self._states)
                states[np.array(selection._rows)] = _UNUSED
                for row in np.flatnonzero(states).tolist():
                    del self._rows[self._keys[row]]
                    self._keys[row], self._states[row] = "", _UNUSED
            if _SAVED in states:
                # LanceDB's delete would only mark the rows, and leave their bytes in the data files.
                self._remove_files()

    def _row(self, key: str) -> int:
        if row := self._rows.get(key):
            return row
        with self._lock:
            if key and key not in self._rows:
                self._keys.append(key)
                self._states.append(_AWAITED)
                self._rows[key] = len(self._keys) - 1
            return self._rows.get(key, 0)

    def _write_batch(self) -> None:
        with self._lock:
            rows = np.flatnonzero(np.array(self._states) == _UNSAVED)[:BATCH_ROWS].tolist()
            keys, vectors = [self._keys[row] for row in rows], self._matrix[rows]
        if rows and self._path.parent.parent.is_dir():
            self._lance.call("write", self._path, self._identity, keys, vectors)
            for row in rows:
                self._states[row] = _SAVED

    def _discard(self, error: OSError) -> None:
        _log.warning("The vector table %s will be written anew: %s", self._path.stem, error)
        self._remove_files()

    def _remove_files(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
        with self._lock:
            self._states = self._states.replace(bytes([_SAVED]), bytes([_UNSAVED]))


class Selection:
    """A list of a table's keys to search. Results follow the list's order, with NaN for a missing vector."""

    def __init__(self, table: VectorTable, keys: Iterable[str] = ()) -> None:
        self.table = table
        self._rows = array("q", map(table._row, keys))
        self._centred: tuple[NDArray[np.bool_], Floats, Floats] | None = None

    def append(self, key: str) -> None:
        """An empty key only takes up a position."""
        self._rows.append(self.table._row(key))

    def clear(self, position: int) -> None:
        self._rows[position] = 0

    def cosines(self, query: Floats) -> Floats:
        known, rows, matrix = self._known()
        found = np.full(len(known), np.nan, np.float32)
        if len(rows):
            # einsum wakes no BLAS threads.
            found[known] = np.einsum("ij,j->i", matrix[: rows.max() + 1], query)[rows]
        return found

    def centred_cosines(self, query: Floats) -> Floats:
        """The same after subtracting the vectors' mean, which tells none of them from another."""
        known, rows, matrix = self._known()
        found = np.full(len(known), np.nan, np.float32)
        if len(rows):
            if self._centred is None or not np.array_equal(self._centred[0], known):
                offsets = matrix[rows]
                centre = offsets.sum(axis=0) / (len(offsets) + 4)  # The mean of a few says little.
                offsets -= centre
                self._centred = known, centre, offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
            _, centre, offsets = self._centred
            found[known] = np.einsum("ij,j->i", offsets, query - centre)
        return found

    def _known(self) -> tuple[NDArray[np.bool_], NDArray[np.int64], Floats]:
        """Which keys have a vector, the rows of those, and the matrix."""
        rows = np.array(self._rows)
        with self.table._lock:
            known = np.array(self.table._states)[rows] >= _UNSAVED
            return known, rows[known], self.table._matrix
