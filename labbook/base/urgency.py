"""Lets background work step aside while a caller waits for an answer."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Calls come in bursts, so background work also sits out a short gap between two of them.
_GAP = 0.02
_LONGEST_PAUSE = 0.25


class Urgency:
    """Threads share one interpreter lock, so a busy scan would slow every call down."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._urgent: list[int] = []
        self._quiet_from = 0.0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        """Mark work that somebody is waiting for."""
        me = threading.get_ident()
        with self._lock:
            self._urgent.append(me)
        try:
            yield
        finally:
            with self._lock:
                self._urgent.remove(me)
                self._quiet_from = time.monotonic() + _GAP

    def give_way(self) -> None:
        """Call between small units of long work. The pause is bounded, so that work never starves."""
        if threading.get_ident() in self._urgent:
            return
        deadline = time.monotonic() + _LONGEST_PAUSE
        while (self._urgent or time.monotonic() < self._quiet_from) and time.monotonic() < deadline:
            time.sleep(_GAP / 2)
