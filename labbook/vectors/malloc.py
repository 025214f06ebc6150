"""Has glibc hand freed memory back to the system. With another C library these do nothing.

Left alone, it keeps a heap for each thread, each as large as that thread's largest job ever was.
"""

from __future__ import annotations

import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_small() -> None:
    """Share heaps between threads, and keep large blocks out of them."""
    _call("mallopt", _M_ARENA_MAX, 2)
    _call("mallopt", _M_MMAP_THRESHOLD, 2 << 20)
    _call("mallopt", _M_TRIM_THRESHOLD, 8 << 20)


def trim() -> None:
    """Call after a job that needed much memory for a moment."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
