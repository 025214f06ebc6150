"""The service's background thread. It sleeps until a hook stages an event or a record is written."""

from __future__ import annotations

import logging
import threading
import time
from contextlib import suppress

from labbook.notebook.briefing import briefing
from labbook.service.context import Context
from labbook.service.lab import Lab
from labbook.store.files import replace_file
from labbook.store.staging import BRIEFING_COPY

_log = logging.getLogger(__name__)

_SETTLE_SECONDS = 0.2


def start(lab: Lab) -> None:
    for work in (_watch, _follow):
        threading.Thread(target=work, args=(lab,), name=f"upkeep{work.__name__}", daemon=True).start()


def copy_briefing(lab: Lab) -> None:
    """A subagent's hook cannot wait for a cold service, so it reads this copy."""
    with suppress(OSError):
        text = briefing(lab.memory, 10, False) if lab.memory.records else ""
        replace_file(lab.store / BRIEFING_COPY, text.encode(), mode=0o600)


def _watch(lab: Lab) -> None:
    lab.pace.give_way()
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


def _follow(lab: Lab) -> None:
    copied: object = None
    lab.capture.prune()
    while lab.changed.wait():
        time.sleep(_SETTLE_SECONDS)
        lab.pace.give_way()
        lab.changed.clear()
        try:
            with Context(lab, lab.any_project(), "", 0, lambda done, total: None).locked():
                if copied != (state := (lab.memory, len(lab.memory.records))):
                    copy_briefing(lab)
                    copied = state
        except Exception:
            _log.exception("upkeep failed")
