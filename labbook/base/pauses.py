"""Shares the interpreter between long work and the calls that arrive during it."""

from __future__ import annotations

import threading
import time

from labbook.base.urgency import Urgency
from labbook.errors import StoreError

_UNIT = 0.002
_CROWDED = 0.2
_OWED = 0.08


class Pauses:
    """Call it as often as you like. It gives way every other millisecond, and ends the work on `stop`."""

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
        # Under calls that never let up, so little work between two pauses would take hours.
        self._next = after + (_OWED if after - before > _CROWDED else _UNIT)

    def check(self) -> None:
        if self._stop.is_set():
            raise StoreError("The code index was closed during the call. Call again.")
        self()
