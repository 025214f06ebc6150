"""Embeds what has no vector yet, on one background thread: files first, then chunks."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from labbook.base.pauses import Pauses
from labbook.base.urgency import Urgency
from labbook.code.catalog import Catalog, CatalogLostError
from labbook.code.content import Chunk, FileInfo, passage
from labbook.errors import StoreError
from labbook.vectors.embedder import Embedder
from labbook.vectors.table import VectorTable

_log = logging.getLogger(__name__)

_FLUSH_SECONDS = 30.0
_MODEL_RETRY_SECONDS = 20.0
_RESUME_SECONDS = 3.0  # A service that has just started has a briefing to give first.

Job = tuple[FileInfo, Chunk | None]


class Backlog:
    """The queue is never saved: it is whatever the trees hold and the vector table lacks."""

    def __init__(
        self,
        catalog: Catalog,
        vectors: VectorTable,
        embedder: Embedder,
        urgency: Urgency,
        stop: threading.Event,
        load_trees: Callable[[], Iterable[FileInfo]],
        tidy: Callable[[], None],
        is_scanning: Callable[[], bool],
    ) -> None:
        self._catalog, self._vectors, self._embedder, self._urgency = catalog, vectors, embedder, urgency
        self._stop, self._load_trees, self._tidy = stop, load_trees, tidy
        self._is_scanning = is_scanning
        self._changed = threading.Condition()
        self._files: dict[str, Job] = {}
        self._chunks: dict[str, Job] = {}
        self._running: set[str] = set()
        self._thread: threading.Thread | None = None
        self._woken = False
        self._complete = False  # Whether the queue is known to be right.
        self._unflushed = False
        self._timer = threading.Timer(_RESUME_SECONDS, self.pending)
        self._timer.daemon = True
        if catalog.exists():
            self._timer.start()

    def want(self, files: Iterable[FileInfo]) -> None:
        for file in files:
            if not file.content.chunks:
                continue
            key = file.vector_key
            with self._changed:
                if key not in self._vectors:
                    self._files[key] = (file, None)
                for chunk in file.content.chunks:
                    if chunk.vector_key not in self._vectors:
                        self._chunks[chunk.vector_key] = (file, chunk)

    def unwant(self, files: Iterable[FileInfo], still_held: Callable[[], Iterable[FileInfo]]) -> None:
        """Drop the jobs of files that are gone, unless another file needs the same vectors."""
        with self._changed:
            dropped = set()
            for file in files:
                self._files.pop(file.vector_key, None)
                dropped |= {c.vector_key for c in file.content.chunks if self._chunks.pop(c.vector_key, None)}
        if dropped:
            self.want(f for f in still_held() if any(c.vector_key in dropped for c in f.content.chunks))

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()
            if self._thread is None and not self._stop.is_set():
                self._thread = threading.Thread(target=self._run, name="labbook-embed", daemon=True)
                self._thread.start()

    def pending(self) -> int:
        """How many embeddings are still to do. Asking resumes work that an earlier process left."""
        if self._complete or (self._thread and not self._vectors.on_disk and self._queued()):
            return self._queued() or int(self._unflushed)
        left = 0
        with suppress(StoreError):
            if self._catalog.exists():
                left = self._catalog.setting("pending") or 0
                if not left and not self._vectors.on_disk and self._catalog.trees():
                    left = 1
        if left:
            self.wake()
        return left or int(self._thread is not None)

    def save_count(self) -> None:
        """Tell the next process whether to resume. Until the table is read, the queue overstates."""
        with suppress(StoreError):
            if self._vectors.loaded or not self._vectors.on_disk:
                self._catalog.set("pending", self._queued() + self._vectors.unsaved)
            else:
                self._catalog.set("pending", max(self._catalog.setting("pending") or 0, 1))

    def catch_up(self, seconds: float, pause: Callable[[], None], *, chunks: int) -> None:
        """Lend the calling thread to the file vectors, and to the chunks if there are at most `chunks`."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._stop.is_set():
            if not (self._files or len(self._chunks) <= chunks) or not self._step():
                break
            pause()
        with self._changed:
            unfinished = set(self._running)
            self._changed.wait_for(lambda: unfinished.isdisjoint(self._running), 0.1 if chunks else 0)

    def wait_loaded(self, seconds: float) -> bool:
        """Whether the saved vectors are in memory, after waiting that long at most."""
        if not self._complete:
            self.wake()
            with self._changed:
                self._changed.wait_for(lambda: self._complete or self._stop.is_set(), seconds)
        return self._complete

    def files_waiting(self) -> int:
        return len(self._files)

    def close(self, save: bool) -> None:
        self._timer.cancel()
        self.wake()
        if self._thread is None:
            return
        self._thread.join()
        # Importing LanceDB takes longer than embedding a few hundred chunks again.
        if save and ("lancedb" in sys.modules or self._vectors.unsaved > 300):
            self._vectors.flush()
        if self._complete or self._queued():
            self.save_count()

    def _queued(self) -> int:
        with self._changed:
            return len(self._files) + len(self._chunks) + len(self._running)

    def _run(self) -> None:
        while not self._stop.is_set():
            retry = None
            try:
                self._prepare()
                if not self._drain():
                    retry = _MODEL_RETRY_SECONDS
            except CatalogLostError:
                retry = 0.1
            except Exception:  # The top of a thread, which must live to try again.
                if not self._stop.is_set():
                    _log.exception("Embedding code failed")
                retry = _MODEL_RETRY_SECONDS
            with self._changed:
                self._changed.wait_for(lambda: self._woken, retry)
                self._woken = False

    def _prepare(self) -> None:
        if self._complete:
            return
        self._embedder.start()
        self._vectors.load()
        self.want(self._load_trees())
        with self._changed:
            for queue in (self._files, self._chunks):
                for key in [key for key in queue if key in self._vectors]:
                    del queue[key]
            self._complete = True
            self._changed.notify_all()

    def _drain(self) -> bool:
        """Work until nothing is left. False if the model is not to be had."""
        while self._queued() and not self._embedder.settle(0.2):
            if self._stop.is_set() or self._embedder.status().state == "unavailable":
                return False
        pause, flushed = Pauses(self._urgency, self._stop), time.monotonic()
        while not self._stop.is_set() and self._step():
            if not self._files:
                _lower_priority()
            pause()
            while self._is_scanning() and not self._stop.wait(0.1):
                pass
            if time.monotonic() - flushed > _FLUSH_SECONDS:
                self._vectors.flush()
                self.save_count()
                flushed = time.monotonic()
        with self._changed:
            self._changed.wait_for(lambda: not self._running, 5)
        if not self._stop.is_set():
            pause()
            with self._changed:
                self._unflushed = self._vectors.unsaved > 0
            self._vectors.flush()
            self.save_count()
            self._unflushed = False
            self._tidy()
        return True

    def _step(self) -> bool:
        with self._changed:
            queue = self._files or self._chunks
            if not queue:
                return False
            # Newest first: what was just edited is what will be searched for.
            jobs = dict(queue.popitem() for _ in range(min(len(queue), self._embedder.batch_size)))
            jobs = {key: job for key, job in jobs.items() if key not in self._vectors}
            self._running.update(jobs)
        try:
            texts = {key: text for key, job in jobs.items() if (text := self._text(job))}
            if texts:
                self._vectors.add(list(texts), self._embedder.embed(list(texts.values())))
                self._unflushed = True
        except BaseException:
            with self._changed:
                queue.update(jobs)
            raise
        finally:
            with self._changed:
                self._running.difference_update(jobs)
                self._changed.notify_all()
        return True

    def _text(self, job: Job) -> str:
        file, chunk = job
        if chunk is None:
            return file.summary()
        (code,) = self._catalog.texts([(file.content.key, chunk)])
        return code and passage(chunk.symbol, code)


def _lower_priority() -> None:
    """Only Linux gives each thread a niceness of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
