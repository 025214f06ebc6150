"""Ties a trial that is being logged to the edit that it speaks of."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any

from labbook.capture.attempts import Attempt, name_of, paths_of
from labbook.capture.capture import Capture
from labbook.capture.evidence import Evidence
from labbook.capture.trials import is_in_a_persons_hands
from labbook.edits.changes import Change, describe, fingerprint_of, names_another_value
from labbook.notebook import words
from labbook.notebook.components import Components, parse
from labbook.notebook.records import FAILED, Amendment, Trial
from labbook.store.writer import Writer

_ADOPTABLE_SECONDS = 2 * 3600
# Any description and any code may share these.
_COMMON = words.terms(
    "add remove replace move change set switch block out return self none null nil true false def function "
    "fn func const var new not else call code line value"
)


class Adoption:
    """What a trial that is being logged takes over from its attempt, or else from the file."""

    def __init__(self, capture: Capture, writer: Writer, component: str, change: str, outcome: str) -> None:
        self._capture, self._writer, self._evidence = capture, writer, capture.evidence(writer.tree)
        self._path = path = parse(component).path
        self._attempt = attempt = _attempt_meant(self._evidence, component, change, outcome)
        self._changes = _changes_meant(attempt, path) if attempt else []
        self.fields: dict[str, Any] = {}
        if attempt:
            named = Components(attempt.paths).meaning(component, writer.tree)
            self.fields["files"] = [each for each in paths_of(self._changes) if each not in named][:20]
            if outcome in FAILED:
                self.fields["fingerprint"] = fingerprint_of(self._changes)
            if not is_in_a_persons_hands(attempt.trial_id, writer.memory):
                self.fields["replaces_id"] = attempt.trial_id
        # After a revert the file holds only the good code, so nothing but a captured edit may be blamed.
        elif outcome == "failure" and (text := writer.tree.text(path)) is not None:
            hunks = capture.baselines.changed_since(writer.tree, path, text)
            self.fields["fingerprint"] = {path: hunks} if hunks else {}

    def quote(self, trial: Trial) -> list[Amendment]:
        """What the hooks saw stays private, so a record of its own adds it to the trial."""
        if "replaces_id" not in self.fields:  # A trial that a person has kept still holds the quote.
            return []
        earlier = self._writer.memory.by_id.get(trial.replaces_id, ())
        values = {"quote": describe(self._changes)}
        for captured in (each for each in earlier if isinstance(each, Trial) and trial.failed):
            values["evidence"] = captured.evidence
            values["quote"] += (
                "" if trial.error_summary.strip() else f". It failed with: {captured.error_summary}"
            )
        safe = {name: self._writer.quiet().clean(text) for name, text in values.items() if text}
        return [self._writer.amendment(trial, safe, private=True)]

    def logged(self, trial: Trial) -> None:
        evidence, attempt, tree = self._evidence, self._attempt, self._writer.tree
        if (text := tree.text(self._path)) is not None:
            self._capture.baselines.remember(tree, self._path, text)
        evidence.tracker.drop_pending([self._path])
        if attempt:
            if not any(each is attempt for each in evidence.attempts):
                evidence.tracker.drop_pending(attempt.paths)
                evidence.add(attempt)
            attempt.trial_id, attempt.is_final = trial.id, True
            if "replaces_id" in self.fields:
                self._capture.diffs.keep(trial.id, self._writer.quiet().clean(attempt.diff))
                self._capture.diffs.drop([trial.replaces_id])
            self._capture.save()


def _attempt_meant(evidence: Evidence, component: str, change: str, outcome: str) -> Attempt | None:
    """The attempt on this component that a description is about, if any. It may be one that no check has ended."""
    recent = [
        each for each in evidence.attempts if not each.is_final and each.at > time.time() - _ADOPTABLE_SECONDS
    ]
    recent += _unchecked(evidence, undone=outcome == "reverted")
    paths = {path for each in recent for path in each.paths}
    names = set(Components(paths).meaning(component, evidence.tree))
    on_component = [each for each in recent if names.intersection(each.paths)]
    told = words.terms(change) - _COMMON

    def fit(attempt: Attempt) -> tuple[int, bool, float]:
        # A trial that says "reverted" is about what is gone, and any other rather about what is there.
        is_gone = not evidence.is_present(attempt)
        shared = told & words.terms(" ".join(f"{each.summary} {each.added}" for each in attempt.changes))
        return len(shared), is_gone == (outcome == "reverted"), attempt.at

    def may_be_meant(attempt: Attempt) -> bool:
        shared, is_as_told, _ = fit(attempt)
        if names_another_value(change, attempt.changes) or (outcome not in FAILED and not is_as_told):
            return False
        # With no word in common, it can only be the latest edit, and must not hide a record of its own.
        is_latest = is_as_told and attempt is on_component[-1] and not attempt.trial_id
        return bool(shared) or (is_latest and not (outcome == "failure" and _has_passed(attempt, evidence)))

    return max(filter(may_be_meant, on_component), key=fit, default=None)


def _changes_meant(attempt: Attempt, path: str) -> list[Change]:
    """What was taken out of it, else all of it, without scratch files other than the one named."""
    changes = [each for each in attempt.changes if each.path == path or each.path not in attempt.scratch]
    is_gone = attempt.fate not in ("", "back", "kept")
    return (
        [each for each in changes if is_gone and name_of(each) in attempt.gone] or changes or attempt.changes
    )


def _has_passed(attempt: Attempt, evidence: Evidence) -> bool:
    names = attempt.names
    return [each.run.outcome for each in evidence.checks if names.issubset(each.present)][-1:] == ["passed"]


def _unchecked(evidence: Evidence, undone: bool) -> Iterable[Attempt]:
    """Each author's edits since their last check; or with `undone`, as they were before the latest of them."""
    tracker, now = evidence.tracker, time.time()
    if undone:  # The undo may have been made outside the hooks.
        for path in list(tracker.pending):
            tracker.about_to_edit(path, tracker.pending[path].author, now)
    for author in {each.author for each in tracker.pending.values()}:
        own = {path: each for path, each in tracker.pending.items() if each.author == author}
        texts = {
            path: (each.before, each.previous if undone else tracker.known[path])
            for path, each in own.items()
        }
        given = {path: (before, after) for path, (before, after) in texts.items() if after is not None}
        if attempt := evidence.draft(author, now, now, given):
            if undone:
                attempt.changes = evidence.gone_from_disk(attempt.changes)
                attempt.fate, attempt.gone = "undone", sorted(attempt.names)
            yield from [attempt] if attempt.changes else []
