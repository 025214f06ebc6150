"""The service's background threads. They sleep until there is an event, a new record or a timer that is due."""

from __future__ import annotations

import logging
import threading
import time
from contextlib import suppress

from labbook.agents.inbox import BRIEFING_COPY
from labbook.base.files import replace_file
from labbook.notebook.briefing import briefing
from labbook.operations.app import Lab
from labbook.operations.context import Context

_log = logging.getLogger(__name__)

_SETTLE_SECONDS = 0.2
_ROUND_SECONDS = 60


def start(lab: Lab) -> None:
    chores_due = threading.Event()
    threading.Thread(target=_watch, args=(lab,), name="upkeep_watch", daemon=True).start()
    for work in (_follow, _tend):
        name = f"upkeep{work.__name__}"
        threading.Thread(target=work, args=(lab, chores_due), name=name, daemon=True).start()


def copy_briefing(lab: Lab) -> None:
    """A subagent's hook cannot wait for a cold service, so it reads this copy."""
    with suppress(OSError):
        text = briefing(lab.memory, 10, False) if lab.memory.records else ""
        replace_file(lab.store / BRIEFING_COPY, text.encode(), mode=0o600)


def _watch(lab: Lab) -> None:
    lab.urgency.give_way()
    import watchfiles

    try:
        lab.capture.events.mkdir(mode=0o700, exist_ok=True)
        lab.changed.set()
        for _ in watchfiles.watch(
            lab.capture.events, watch_filter=None, step=500, rust_timeout=0, recursive=False
        ):
            lab.changed.set()
    except Exception:
        _log.exception("staged events are no longer watched; every call still takes them in")


def _context(lab: Lab) -> Context:
    return Context(lab, lab.any_project(), "", 0, lambda done, total: None)


def _follow(lab: Lab, chores_due: threading.Event) -> None:
    copied: object = None
    wait: float | None = None
    lab.capture.prune()
    while True:
        lab.changed.wait(wait)
        time.sleep(_SETTLE_SECONDS)
        lab.urgency.give_way()
        lab.changed.clear()
        try:
            with _context(lab).locked():
                if copied != (state := (lab.memory, len(lab.memory.records))):
                    copy_briefing(lab)
                    copied = state
                wait = lab.episodes.seconds_to_close()
                if lab.episodes.chores.seconds_to_next() is not None:
                    chores_due.set()
        except Exception:
            wait = wait and _ROUND_SECONDS
            _log.exception("upkeep failed")


def _tend(lab: Lab, due: threading.Event) -> None:
    """A thread of its own, since a model may take minutes to answer."""
    wait: float | None = None
    while True:
        due.wait(wait)
        # First, so that a round takes in a whole minute's work and never competes with the service's start.
        time.sleep(_ROUND_SECONDS)
        due.clear()
        try:
            lab.episodes.chores.run(_context(lab))
            with lab.lock:
                wait = lab.episodes.chores.seconds_to_next()
        except Exception:
            wait = None
            _log.exception("a round of upkeep failed")
