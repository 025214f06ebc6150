"""Takes in the events that hooks staged, and records the dead ends that they show."""

from __future__ import annotations

import json
import logging
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from labbook.agents.events import Command, Edit, Event, MissedDeadline, NewContext, Prompt, ToolUse
from labbook.agents.inbox import EVENTS
from labbook.base.files import read_plain, replace_file
from labbook.capture.attempts import (
    Attempt,
    is_test,
    says_nothing_of,
)
from labbook.capture.baselines import Baselines
from labbook.capture.conversations import Conversations
from labbook.capture.diffs import Diffs
from labbook.capture.tracker import KEPT_DAYS, Tracker
from labbook.edits.changes import describe, fingerprint_of, names_another_value
from labbook.notebook import words
from labbook.notebook.components import Components, parse
from labbook.notebook.memory import Memory
from labbook.notebook.records import CAPTURED, Trial
from labbook.notebook.text import error_with_command
from labbook.store.follower import Change
from labbook.store.store import Store
from labbook.store.worktree import WorkTree
from labbook.store.writer import Writer

_log = logging.getLogger(__name__)

MOST_CAPTURED_TRIALS = 2000
_LIVE_SECONDS = 5.0
_ADOPTABLE_SECONDS = 2 * 3600
_MAY_UNDO = re.compile(
    r"git (?:checkout|restore|reset|stash|revert|switch|apply|clean)|(?:sed|perl|cp|mv|rm|patch)\b"
)


class Capture:
    """Callers hold the store's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.baselines = Baselines(store.folder / "capture" / "baselines")
        self.diffs = Diffs(store.folder / "capture" / "diffs")
        self._file = store.folder / "capture" / "state.json"
        self._started = time.time()
        self._trackers: dict[str, Tracker] = {}
        try:
            saved = json.loads(read_plain(self._file, 1 << 28) or b"{}")
            self.conversations = Conversations(saved.get("conversations", {}))
            self._saved_trees: dict[str, Any] = dict(saved.get("trees", {}))
        except (ValueError, TypeError, AttributeError):
            self.conversations, self._saved_trees = Conversations({}), {}

    def tracker(self, tree: WorkTree) -> Tracker:
        root = tree.project.root
        if root not in self._trackers:
            try:
                self._trackers[root] = Tracker(tree, self._saved_trees.pop(root, {}))
            except (ValueError, TypeError, KeyError, AttributeError):
                self._trackers[root] = Tracker(tree, {})
        return self._trackers[root]

    def take(self, writer: Writer, events: Sequence[Event]) -> None:
        """Runs before every answer, so that the answer takes account of every event before it."""
        # Prompts and other tools change no file, and only go into episodes.
        work = [each for each in events if not isinstance(each, Prompt | ToolUse)]
        for event in work:
            try:
                # Only while the hook waits are the files still as the event left them.
                fresh = self._started < event.at > time.time() - _LIVE_SECONDS
                self._take(writer, event, live=fresh and event is work[-1])
            except Exception:
                _log.exception("the event %s was dropped", event.key)
        found = False
        for root, tree in list(self._store.visible.trees.items()):
            try:
                if root in self._trackers or root in self._saved_trees:
                    found |= self._review(writer, self.tracker(tree), on_disk=True)
            except Exception:  # The attempts stay, and the next call tries again.
                _log.exception("the attempts in %s were not reviewed", root)
        if self._expire_absent_trees() or work or found:
            self.save()

    def save(self) -> None:
        trees = {root: tracker.saved() for root, tracker in self._trackers.items() if os.path.isdir(root)}
        state = {"trees": self._saved_trees | trees, "conversations": self.conversations.saved()}
        with suppress(OSError):  # This state is not a record, so losing it breaks no promise.
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(self._file, json.dumps(state).encode(), mode=0o600)

    def follow(self, change: Change) -> None:
        self.diffs.follow(change)
        if ids := change.erased:
            for tracker in map(self.tracker, self._store.visible.trees.values()):
                # The edit that undid a dead end quotes it. Work under way on other files is still followed.
                tracker.start_afresh(
                    [p for each in tracker.attempts if each.trial_id in ids for p in each.paths]
                )
                tracker.attempts = [each for each in tracker.attempts if each.trial_id not in ids]
            self._saved_trees.clear()
            self.save()

    def errors_of(self, writer: Writer, trials: list[Trial]) -> set[str]:
        """The error lines of these trials, and of the attempts that they adopted."""
        ids, trackers = {each.id for each in trials}, map(self.tracker, self._store.visible.trees.values())
        errors = {writer.clean(a.error) for each in trackers for a in each.attempts if a.trial_id in ids}
        return errors.union(each.error_summary for each in trials) - {""}

    def prune(self) -> None:
        self.diffs.prune()
        oldest = time.time() - KEPT_DAYS * 86_400
        for file in (*self.baselines.folder.glob("*"), *(self._store.folder / EVENTS).glob("*.part")):
            with suppress(OSError):
                if file.stat().st_mtime < oldest:
                    file.unlink()

    def evidence(
        self, writer: Writer, component: str, change: str, outcome: str
    ) -> tuple[dict[str, Any], Attempt | None]:
        """The fields that tie a trial being logged to its edit, and the attempt that it adopts."""
        tree, path = writer.tree, parse(component).path
        attempt = self._matching(writer, component, change, outcome)
        if attempt and outcome in ("failure", "reverted"):
            own = [each for each in attempt.changes if each.path == path] or attempt.changes
            gone = self.tracker(tree).gone(attempt, on_disk=True)
            replaced = 0 if _is_kept(attempt.trial_id, writer.memory) else attempt.trial_id
            return {"fingerprint": fingerprint_of(gone or own), "replaces_id": replaced}, attempt
        hunks: list[str] = []
        if outcome == "failure" and (text := tree.text(path)) is not None:
            hunks = self.baselines.changed_since(tree, path, text)
        elif outcome == "reverted":
            # The files now hold only the good code, so nothing but a captured edit may be blamed.
            return {"fingerprint": fingerprint_of(self.tracker(tree).undone_untested(path))}, None
        return {"fingerprint": {path: hunks} if hunks else {}}, attempt

    def logged(self, tree: WorkTree, trial: Trial, attempt: Attempt | None) -> None:
        path = parse(trial.component).path
        if (text := tree.text(path)) is not None:
            self.baselines.remember(tree, path, text)
        if tracker := self._trackers.get(tree.project.root):
            tracker.start_afresh([path])
        if attempt:
            attempt.trial_id, attempt.adopted = trial.id, True
            self.save()

    def _expire_absent_trees(self) -> bool:
        """A work tree that was removed gets no tracker, which would expire its attempts."""
        oldest, saved = time.time() - KEPT_DAYS * 86_400, self._saved_trees
        try:
            self._saved_trees = {root: each for root, each in saved.items() if each["since"] > oldest}
        except (TypeError, KeyError):
            self._saved_trees = {}
        return len(self._saved_trees) < len(saved)

    def _matching(self, writer: Writer, component: str, change: str, outcome: str) -> Attempt | None:
        failed = outcome in ("failure", "reverted")
        recent = [
            each
            for each in self.tracker(writer.tree).attempts
            if not each.adopted
            and each.at > time.time() - _ADOPTABLE_SECONDS
            and (failed or not each.trial_id)
            # Adopting a dead end hides it, so a trial of another value must not.
            and not (each.trial_id and names_another_value(change, each.changes))
        ]
        if not recent:
            return None
        names = Components(path for each in recent for path in each.paths).meaning(component, writer.tree)
        told = words.terms(change)

        def fit(attempt: Attempt) -> tuple[int, bool, float]:
            # A trial that says "reverted" is about what is gone, and "failure" rather about what is there.
            overlap = len(told & words.terms(" ".join(each.summary for each in attempt.changes)))
            return overlap, bool(attempt.trial_id) == (outcome == "reverted"), attempt.at

        best = max((each for each in recent if set(each.paths) & set(names)), key=fit, default=None)
        # An untested edit of the file is newer than any attempt, and is what a failure speaks of.
        newer = outcome == "failure" and self.tracker(writer.tree).untested(parse(component).path)
        return None if best and newer and fit(best)[0] <= len(told & words.terms(describe(newer))) else best

    def _take(self, writer: Writer, event: Event, live: bool) -> None:
        tree = self._store.visible.trees.get(event.root)
        if isinstance(event, MissedDeadline):
            self.conversations.counts["deadlines_missed"] += 1
        elif isinstance(event, NewContext):
            self.conversations.forget(event.context)
        if tree is None or not tree.settings.capture:
            return
        tracker = self.tracker(tree)
        if isinstance(event, Edit):
            tracker.edited(event.path, event.patch)
            self._review(writer, tracker, on_disk=False)
        elif isinstance(event, Command):
            run = dict(event.run or {})
            if live and run:
                tracker.look(blame=True)
            elif any(map(_MAY_UNDO.match, event.programs)):
                tracker.reread()
            self._review(writer, tracker, on_disk=False)
            if run and run["outcome"] == "failed":
                tracker.failed(event.key, event.at, run)
            elif run and run["outcome"] == "passed":
                self._passed(writer, tracker, run)

    def _passed(self, writer: Writer, tracker: Tracker, run: dict[str, str]) -> None:
        for attempt in list(tracker.attempts):
            if says_nothing_of(run, attempt) or attempt.adopted:
                continue
            if not attempt.trial_id:
                tracker.attempts.remove(attempt)
            elif all(tracker.holds(each.path, [each.hunk]) for each in attempt.changes):
                # It was only set aside, as by a stash, or what broke it has been mended.
                number = writer.memory.current_id(attempt.trial_id)
                # It overturns the failure by having its words, which a person may have corrected.
                failure = next(iter(writer.memory.by_id.get(number, ())), None)
                told = failure.change_description if isinstance(failure, Trial) else ""
                self._record(writer, tracker, attempt, "success", told, related_trial_id=number)
                tracker.attempts.remove(attempt)
        # A type check or a build that passes says nothing yet about the tests that follow it.
        if is_test(run["runner"], run["command"]):
            for path, text in tracker.changed().items():
                self.baselines.remember(tracker.tree, path, text)
            tracker.start_afresh()

    def _review(self, writer: Writer, tracker: Tracker, *, on_disk: bool) -> bool:
        found = False
        for attempt in [each for each in tracker.attempts if not each.trial_id]:
            if gone := tracker.gone(attempt, on_disk=on_disk):
                attempt.changes, found = gone, True
                told = error_with_command(attempt.error or "It failed", attempt.command)
                more: dict[str, Any] = {"error_summary": told, "fingerprint": fingerprint_of(gone)}
                attempt.trial_id = self._record(
                    writer, tracker, attempt, "reverted", grade="dead_end", **more
                ).id
        return found

    def _record(
        self, writer: Writer, tracker: Tracker, attempt: Attempt, outcome: str, told: str = "", **more: Any
    ) -> Trial:
        store, memory, request = self._store, writer.memory, f"{attempt.key}/{outcome}"
        if isinstance(written := store.journal.written_for(request), Trial):
            return written
        main, *others = attempt.paths
        trial = store.draft(
            Trial,
            tracker.tree,
            component=main,
            files=others[:20],
            change_description=told or writer.clean(describe(attempt.changes)),
            outcome=outcome,
            commit=tracker.tree.git.head().commit[:12],
            private=True,
            origin=CAPTURED,
            **{k: writer.clean(v) if isinstance(v, str) else v for k, v in more.items()},
        )
        store.commit([trial], request)
        loose = memory.session_by_id[0].trials
        captured = [each for each in loose if each.origin == CAPTURED and not memory.amendments_of(each.id)]
        if len(captured) > MOST_CAPTURED_TRIALS * 1.1:
            store.expire({each.id for each in captured[:-MOST_CAPTURED_TRIALS]})
        return trial


def _is_kept(number: int, memory: Memory) -> bool:
    """Whether a person has corrected or shared this captured trial, so that nothing may take its place."""
    return bool(memory.amendments_of(number)) or memory.current_id(number) != number
