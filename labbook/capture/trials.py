"""Keeps each attempt's private trial in step with its grade."""

from __future__ import annotations

from typing import Any

from labbook.capture.attempts import Attempt, paths_of
from labbook.capture.diffs import Diffs
from labbook.capture.evidence import Evidence
from labbook.capture.grading import Grade, grade
from labbook.capture.objections import with_objection
from labbook.edits.changes import describe, fingerprint_of
from labbook.notebook.memory import Memory
from labbook.notebook.records import CAPTURED, Trial
from labbook.notebook.text import error_with_command
from labbook.shell.results import shows_passing
from labbook.store.writer import Writer

MOST_CAPTURED_TRIALS = 2000


def settle(writer: Writer, evidence: Evidence, diffs: Diffs) -> bool:
    """Grade what may have changed, and say whether there was any. What cannot be stored is tried again later."""
    waiting = [each for each in evidence.attempts if each.key in evidence.unsettled and not each.is_final]
    for attempt in waiting:
        graded = with_objection(attempt, grade(attempt, evidence.checks, evidence.attempts))
        evidence.rests_on[attempt.key] = graded.rests_on if graded else ()
        if is_in_a_persons_hands(attempt.trial_id, writer.memory):
            if graded is None and _has_passed(attempt, evidence):
                _overturn(writer, evidence, attempt)
        else:
            _store(writer, evidence, attempt, graded, diffs)
        evidence.unsettled.discard(attempt.key)
    evidence.unsettled.clear()
    return bool(waiting)


def is_in_a_persons_hands(number: int, memory: Memory) -> bool:
    """Whether a person has corrected, rejected or shared this captured trial, so that nothing may replace it."""
    return bool(number) and (bool(memory.amendments_of(number)) or memory.is_gone(number))


def _store(writer: Writer, evidence: Evidence, attempt: Attempt, graded: Grade | None, diffs: Diffs) -> None:
    store = writer.store
    # After a kill, the attempt may have been saved without the id of a trial that was stored.
    stored = store.journal.written_for(attempt.key) or next(
        iter(writer.memory.by_id.get(attempt.trial_id, ())), None
    )
    values = _values(writer, attempt, graded) if graded else {}
    if stored and values and all(getattr(stored, name) == value for name, value in values.items()):
        attempt.trial_id = stored.id
        return
    if stored:  # An amendment would leave the old blame in the journal, and in every export.
        store.expire({stored.id})
        diffs.drop({stored.id})
        values |= {"id": stored.id} if values else {}
    attempt.trial_id = values.get("id", 0)
    if values:
        trial = _draft(writer, evidence, attempt, **values)
        store.commit([trial], attempt.key)
        attempt.trial_id = trial.id
        diffs.keep(trial.id, writer.clean(attempt.diff))
        _expire_oldest(writer, diffs)


def _values(writer: Writer, attempt: Attempt, graded: Grade) -> dict[str, Any]:
    main, *others = paths = paths_of(graded.changes)
    values = {
        "component": main,
        "change_description": writer.clean(describe(graded.changes)),
        # Older versions know no grades, and must not take a doubtful attempt for a failure.
        "outcome": "reverted" if graded.is_dead_end else "partial",
        "grade": "dead_end" if graded.is_dead_end else "doubtful",
        "evidence": writer.clean(graded.evidence),
        "error_summary": graded.command
        and writer.clean(error_with_command(graded.error or "It failed", graded.command)),
        "fingerprint": fingerprint_of(graded.changes),
        "files": others[:20],
        "exact": [attempt.after[path] for path in paths[:20] if path in attempt.after]
        if graded.is_slip
        else [],
    }
    return {name: () if value == [] else value for name, value in values.items()}


def _draft(writer: Writer, evidence: Evidence, attempt: Attempt, /, **values: Any) -> Trial:
    place = {"session_id": attempt.session_id, "commit": evidence.tree.git.head().commit[:12]}
    return writer.store.draft(Trial, evidence.tree, **place, **values, private=True, origin=CAPTURED)


def _has_passed(attempt: Attempt, evidence: Evidence) -> bool:
    """Whether the latest check that saw the attempt shows an earlier failure of it to be gone."""
    runs = [each.run for each in evidence.checks if attempt.names.issubset(each.present)]
    return any(shows_passing(runs[-1], run, name) for run in runs[:-1] for name in run.failures)


def _overturn(writer: Writer, evidence: Evidence, attempt: Attempt) -> None:
    """A success in the failure's own words, which a person may have corrected, overturns it."""
    memory = writer.memory
    for failure in memory.by_id.get(memory.current_id(attempt.trial_id), ()):
        if isinstance(failure, Trial) and failure.failed and not memory.overturned_by(failure):
            told = {"component": failure.component, "change_description": failure.change_description}
            success = _draft(
                writer, evidence, attempt, **told, outcome="success", related_trial_id=failure.id
            )
            writer.store.commit([success])
    attempt.is_final = True


def _expire_oldest(writer: Writer, diffs: Diffs) -> None:
    memory = writer.memory
    captured = [
        each.id for each in memory.trials if each.origin == CAPTURED and not memory.amendments_of(each.id)
    ]
    if len(captured) > MOST_CAPTURED_TRIALS * 1.1:
        writer.store.expire(old := set(captured[:-MOST_CAPTURED_TRIALS]))
        diffs.drop(old)
