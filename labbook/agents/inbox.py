"""The files by which hooks and the service reach each other while one of them is not running.

Hooks use this, so it needs only the standard library.
"""

from __future__ import annotations

import json
import os
import time

from labbook.base.project import Project

EVENTS = "events"
BRIEFING_COPY = "briefing.txt"
MOST_EVENTS = 5000
_COUNTED_ONE_IN = 64  # listing a full folder at every event would slow every hook
_MOST_DROPPED_AT_ONCE = 500


def stage(project: Project, event: dict[str, object]) -> None:
    """A file of its own needs no lock, and waits for a service that is not running."""
    store = project.store
    if os.path.realpath(store) != store:
        return
    folder = os.path.join(store, EVENTS)
    if not os.path.isdir(folder):
        os.makedirs(store, mode=0o700, exist_ok=True)
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if not project.common_dir:
            with open(os.path.join(store, ".gitignore"), "w", encoding="ascii") as ignore:
                ignore.write("*\n")
    name = os.path.join(folder, f"{time.time_ns():020}-{os.getpid()}")
    with open(os.open(f"{name}.part", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(json.dumps({**event, "root": project.root, "at": time.time()}).encode())
    os.replace(f"{name}.part", f"{name}.json")
    if os.urandom(1)[0] % _COUNTED_ONE_IN == 0:
        _drop_oldest(folder)


def _drop_oldest(folder: str) -> None:
    """Events pile up only while no service can start."""
    try:
        for name in sorted(os.listdir(folder))[:-MOST_EVENTS][:_MOST_DROPPED_AT_ONCE]:
            os.unlink(os.path.join(folder, name))
    except OSError:
        pass  # Another hook, or the service, is at it too.
