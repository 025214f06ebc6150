"""Says, without a thread or a delay, whether anything happened in the watched folders.

Watcher libraries deliver events a little later, from a thread that wakes to poll. inotify queues an
event before the write returns, so one non-blocking read settles whether a search may skip the walk.
"""

from __future__ import annotations

import ctypes
import errno
import os
import sys

# IN_MODIFY, IN_ATTRIB, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE, IN_DELETE_SELF, IN_MOVE_SELF
_EVENTS = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# Watches come out of one allowance for each user, which editors need too.
_MOST_WATCHES = 8000


class Watch:
    """Without inotify, or past its limit on watches, it always reports a change."""

    def __init__(self) -> None:
        self._descriptor = -1
        self._watches: set[int] = set()
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None, use_errno=True)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, folder: str) -> None:
        if self._descriptor < 0:
            return
        watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _EVENTS)
        self._watches.add(watch)
        exhausted = watch < 0 and ctypes.get_errno() not in (errno.ENOENT, errno.EACCES)
        if exhausted or len(self._watches) > _MOST_WATCHES:
            self.close()

    def take_changes(self) -> bool:
        """Whether anything may have changed since the last call."""
        if self._descriptor < 0:
            return True
        changed = False
        try:
            while os.read(self._descriptor, 1 << 16):
                changed = True
        except BlockingIOError:
            return changed
        return True

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
