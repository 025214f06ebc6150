"""What is worth recalling, unasked, for a user's prompt."""

from __future__ import annotations

import re
from collections.abc import Callable

from labbook.notebook.entries import line_of
from labbook.service.context import Context
from labbook.service.salience import USE
from labbook.store.records import Decision, Record, Session

_MOST = 3
_CONFIDENT = 0.4
# A standing decision binds the work even when the prompt only touches on its subject.
_TOUCHES = 0.15


def reminders(context: Context, prompt: str, known: Callable[[str], bool]) -> dict[str, str]:
    """Lines by their record's key: up to three standing decisions, then up to three confident matches."""
    # "yes" or "go on" is about the conversation, not about anything in memory.
    if not context.memory.records or len(re.findall(r"[\u3040-\u9fff]|\w{3,}", prompt[:400])) < 2:
        return {}
    searches = context.lab.searches
    with context.locked():
        memory, query, by_meaning = context.memory, context.clean(prompt), searches.embedder.ready()

        def best(wanted: Callable[[Record], bool], floor: float) -> list[Record]:
            hits = searches.finder.find(memory, query, wanted, _MOST, by_meaning)[:_MOST]
            return [hit.record for hit in hits if hit.confidence >= floor and not known(hit.record.key)]

        found = (
            best(lambda each: isinstance(each, Decision) and memory.standing(each), _TOUCHES)
            if memory.decisions
            else []
        )
        found += best(lambda each: not isinstance(each, Decision | Session), _CONFIDENT)
        context.lab.salience.raise_by(USE, found)
        return {each.key: line_of(each, memory, 160) for each in found}
