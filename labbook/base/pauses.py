"""Shares the interpreter between long work and the calls that arrive during it."""

from __future__ import annotations

import threading
import time

from labbook.base.urgency import Urgency
from labbook.errors import StoreError

_WORK_SECONDS = 0.002
_LONG_PAUSE_SECONDS = 0.2
_WORK_AFTER_LONG_PAUSE = 0.08


class Pauses:
    """Long work calls this often. Every 2 ms it lets urgent calls go first; `check` also raises on `stop`."""

    def __init__(self, urgency: Urgency, stop: threading.Event, grace: float = 0) -> None:
        self._urgency = urgency
        self._stop = stop
        self._next = time.monotonic() + grace

    def __call__(self) -> None:
        before = time.monotonic()
        if before < self._next:
            return
        time.sleep(0)  # A call that has just arrived needs the interpreter to say that it is urgent.
        self._urgency.give_way()
        after = time.monotonic()
        # If calls never stop, 2 ms of work between long pauses would make a scan take hours.
        self._next = after + (
            _WORK_AFTER_LONG_PAUSE if after - before > _LONG_PAUSE_SECONDS else _WORK_SECONDS
        )

    def check(self) -> None:
        if self._stop.is_set():
            raise StoreError("The code index was closed during the call. Call again.")
        self()
