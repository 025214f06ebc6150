"""What is worth recalling, unasked, for a user's prompt."""

from __future__ import annotations

from collections.abc import Callable

from labbook.notebook import words
from labbook.notebook.text import decision_line, trial_line
from labbook.service.context import Context

_MOST = 3
_CONFIDENT = 0.45


def reminders(context: Context, prompt: str, known: Callable[[str], bool]) -> dict[str, str]:
    """Lines by their record's key: up to three standing decisions, then up to three confident matches."""
    if not context.memory.records:
        return {}
    searches = context.lab.searches
    with context.locked():
        memory, asked = context.memory, words.terms(prompt)
        standing = (
            each for each in reversed(memory.decisions) if memory.standing(each) and not known(each.key)
        )
        decisions = [
            each for each in standing if len(asked & words.terms(f"{each.decision} {each.component}")) > 1
        ]
        matches = searches.recall.matches(memory, context.clean(prompt), (), (), searches.embedder.ready())
        trials = [each.trial for each in matches if each.score >= _CONFIDENT and not known(each.trial.key)]
        lines = {each.key: decision_line(each, memory, 160) for each in decisions[:_MOST]}
        return lines | {each.key: trial_line(each, memory, most=160) for each in trials[:_MOST]}
