"""The files by which hooks and the service reach each other while one of them is not running.

Hooks use this, so it needs only the standard library.
"""

from __future__ import annotations

import json
import os
import time

from labbook.project import Project

EVENTS = "events"
BRIEFING_COPY = "briefing.txt"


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
