"""Takes in the events that hooks staged, and records the dead ends that they show."""

from __future__ import annotations

import json
import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labbook.agents.inbox import EVENTS, MOST_EVENTS
from labbook.base.files import read_plain, replace_file
from labbook.base.settings import load_settings
from labbook.capture.attempts import (
    Attempt,
    describe,
    fingerprint_of,
    is_test,
    names_another_value,
    says_nothing_of,
)
from labbook.capture.baselines import Baselines
from labbook.capture.conversations import Conversations
from labbook.capture.tracker import KEPT_DAYS, Tracker
from labbook.episodes.actions import ActionLog
from labbook.notebook import words
from labbook.notebook.components import Components, parse
from labbook.notebook.memory import Memory
from labbook.notebook.records import CAPTURED, Trial
from labbook.store.worktree import WorkTree

if TYPE_CHECKING:
    from labbook.operations.context import Context

_log = logging.getLogger(__name__)

MOST_CAPTURED_TRIALS = 2000
_LARGEST_EVENT = 1 << 20
_LIVE_SECONDS = 5.0
_ADOPTABLE_SECONDS = 2 * 3600
_MAY_UNDO = re.compile(
    r"git (?:checkout|restore|reset|stash|revert|switch|apply|clean)|(?:sed|perl|cp|mv|rm|patch)\b"
)


class Capture:
    """Callers hold the lab's lock."""

    def __init__(self, store: Path) -> None:
        self.events = store / EVENTS
        self.actions = ActionLog(store / "actions")
        self.baselines = Baselines(store / "capture" / "baselines")
        self._file = store / "capture" / "state.json"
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

    def catch_up(self, context: Context) -> None:
        """Run before every answer, so that it takes account of every event before it."""
        try:
            names = sorted(name for name in os.listdir(self.events) if name.endswith(".json"))
        except OSError:
            names = []
        if len(names) >= MOST_EVENTS:
            _log.warning(
                "%d events waited for the service; the hooks may have dropped older ones", len(names)
            )
        events = self._read(names)
        # Prompts and other tools change no file, and only go into episodes.
        work = [name for name, event in events.items() if event["kind"] not in ("prompt", "tool")]
        for name in work:
            try:
                event = events[name]
                # Only while the hook waits are the files still as the event left them.
                fresh = self._started < event["at"] > time.time() - _LIVE_SECONDS
                self._take(context, name, event, live=fresh and name is work[-1])
            except Exception:
                _log.exception("the event %s was dropped", name)
        found = False
        for root, tree in list(context.lab.visible.trees.items()):
            try:
                if root in self._trackers or root in self._saved_trees:
                    found |= self._review(context, self.tracker(tree), on_disk=True)
            except Exception:  # The attempts stay, and the next call tries again.
                _log.exception("the attempts in %s were not reviewed", root)
        if self._expire_absent_trees() or work or found:
            self.save()
        try:
            context.lab.episodes.take(context, events)
        except Exception:
            _log.exception("episodes were not brought up to date")
        for name in names:
            with suppress(OSError):
                (self.events / name).unlink()

    def save(self) -> None:
        trees = {root: tracker.saved() for root, tracker in self._trackers.items() if os.path.isdir(root)}
        state = {"trees": self._saved_trees | trees, "conversations": self.conversations.saved()}
        with suppress(OSError):  # Nothing here was promised to anybody.
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(self._file, json.dumps(state).encode(), mode=0o600)

    def forget(self, ids: set[int], trees: list[WorkTree]) -> None:
        for tracker in map(self.tracker, trees):
            # The edit that undid a dead end quotes it. Work under way on other files is still followed.
            tracker.start_afresh([p for each in tracker.attempts if each.trial_id in ids for p in each.paths])
            tracker.attempts = [each for each in tracker.attempts if each.trial_id not in ids]
        self._saved_trees.clear()
        self.actions.forget(ids)
        self.save()

    def errors_of(self, context: Context, trials: list[Trial]) -> set[str]:
        """The error lines behind these trials, as the action log has them."""
        ids, trackers = {each.id for each in trials}, map(self.tracker, context.lab.visible.trees.values())
        errors = {context.clean(a.error) for each in trackers for a in each.attempts if a.trial_id in ids}
        for told in (each.error_summary for each in trials):
            # A captured trial has its command after the error, and either may hold a bracket.
            errors |= {told, *(told[: found.start()] for found in re.finditer(r" \(`", told[:1000]))}
        return errors - {""}

    def prune(self) -> None:
        self.actions.prune()
        oldest = time.time() - KEPT_DAYS * 86_400
        for file in (*self.baselines.folder.glob("*"), *self.events.glob("*.part")):
            with suppress(OSError):
                if file.stat().st_mtime < oldest:
                    file.unlink()

    def evidence(
        self, context: Context, component: str, change: str, outcome: str
    ) -> tuple[dict[str, Any], Attempt | None]:
        """The fields that tie a trial being logged to its edit, and the attempt that it adopts."""
        tree, path = context.tree, parse(component).path
        attempt = self._matching(context, component, change, outcome)
        if attempt and outcome in ("failure", "reverted"):
            own = [each for each in attempt.changes if each.path == path] or attempt.changes
            gone = self.tracker(tree).gone(attempt, on_disk=True)
            replaced = 0 if _is_kept(attempt.trial_id, context.memory) else attempt.trial_id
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

    def _read(self, names: list[str]) -> dict[str, dict[str, Any]]:
        events = {}
        for name in names:
            try:
                event = json.loads(read_plain(self.events / name, _LARGEST_EVENT) or b"")
                if event["kind"]:
                    events[name] = event
            except (ValueError, TypeError, KeyError, RecursionError):
                _log.exception("the event %s was dropped", name)
        return events

    def _matching(self, context: Context, component: str, change: str, outcome: str) -> Attempt | None:
        failed = outcome in ("failure", "reverted")
        recent = [
            each
            for each in self.tracker(context.tree).attempts
            if not each.adopted
            and each.at > time.time() - _ADOPTABLE_SECONDS
            and (failed or not each.trial_id)
            # Adopting a dead end hides it, so a trial of another value must not.
            and not (each.trial_id and names_another_value(change, each.changes))
        ]
        if not recent:
            return None
        names = Components(path for each in recent for path in each.paths).meaning(component, context.tree)
        told = words.terms(change)

        def fit(attempt: Attempt) -> tuple[int, bool, float]:
            # A trial that says "reverted" is about what is gone, and "failure" rather about what is there.
            overlap = len(told & words.terms(" ".join(each.summary for each in attempt.changes)))
            return overlap, bool(attempt.trial_id) == (outcome == "reverted"), attempt.at

        best = max((each for each in recent if set(each.paths) & set(names)), key=fit, default=None)
        # An untested edit of the file is newer than any attempt, and is what a failure speaks of.
        newer = outcome == "failure" and self.tracker(context.tree).untested(parse(component).path)
        return None if best and newer and fit(best)[0] <= len(told & words.terms(describe(newer))) else best

    def _take(self, context: Context, name: str, event: dict[str, Any], live: bool) -> None:
        kind, tree = event["kind"], context.lab.visible.trees.get(event["root"])
        if kind == "missed":
            self.conversations.counts["deadlines_missed"] += 1
        elif kind == "new context":
            self.conversations.forget(event["context"])
        if tree is None or not load_settings(tree.root).capture:
            return
        tracker = self.tracker(tree)
        if kind == "edit":
            tracker.edited(event["path"], event["patch"])
            self._review(context, tracker, on_disk=False)
        elif kind == "command":
            run = event.get("run")
            if live and run:
                tracker.look(blame=True)
            elif any(map(_MAY_UNDO.match, event["programs"])):
                tracker.reread()
            self._review(context, tracker, on_disk=False)
            if run and run["outcome"] == "failed":
                tracker.failed(name, event["at"], run)
            elif run and run["outcome"] == "passed":
                self._passed(context, tracker, run)

    def _passed(self, context: Context, tracker: Tracker, run: dict[str, str]) -> None:
        for attempt in list(tracker.attempts):
            if says_nothing_of(run, attempt) or attempt.adopted:
                continue
            if not attempt.trial_id:
                tracker.attempts.remove(attempt)
            elif all(tracker.holds(each.path, [each.hunk]) for each in attempt.changes):
                # It was only set aside, as by a stash, or what broke it has been mended.
                number = context.memory.current_id(attempt.trial_id)
                # It overturns the failure by having its words, which a person may have corrected.
                failure = next(iter(context.memory.by_id.get(number, ())), None)
                told = failure.change_description if isinstance(failure, Trial) else ""
                self._record(context, tracker, attempt, "success", told, related_trial_id=number)
                tracker.attempts.remove(attempt)
        # A type check or a build that passes says nothing yet about the tests that follow it.
        if is_test(run["runner"], run["command"]):
            for path, text in tracker.changed().items():
                self.baselines.remember(tracker.tree, path, text)
            tracker.start_afresh()

    def _review(self, context: Context, tracker: Tracker, *, on_disk: bool) -> bool:
        found = False
        for attempt in [each for each in tracker.attempts if not each.trial_id]:
            if gone := tracker.gone(attempt, on_disk=on_disk):
                attempt.changes, found = gone, True
                told = f"{attempt.error or 'It failed'} (`{attempt.command}`)"
                more: dict[str, Any] = {"error_summary": told, "fingerprint": fingerprint_of(gone)}
                attempt.trial_id = self._record(context, tracker, attempt, "reverted", **more).id
        return found

    def _record(
        self, context: Context, tracker: Tracker, attempt: Attempt, outcome: str, told: str = "", **more: Any
    ) -> Trial:
        lab, request = context.lab, f"{attempt.key}/{outcome}"
        if isinstance(written := lab.journal.written_for(request), Trial):
            return written
        main, *others = attempt.paths
        trial = lab.draft(
            Trial,
            tracker.tree,
            component=main,
            files=others[:20],
            change_description=told or context.clean(describe(attempt.changes)),
            outcome=outcome,
            commit=tracker.tree.git.head().commit[:12],
            private=True,
            origin=CAPTURED,
            **{k: context.clean(v) if isinstance(v, str) else v for k, v in more.items()},
        )
        lab.commit([trial], request)
        loose, corrected = lab.memory.works[0].trials, lab.memory.amended_ids
        captured = [each for each in loose if each.origin == CAPTURED and each.id not in corrected]
        if len(captured) > MOST_CAPTURED_TRIALS * 1.1:
            lab.expire({each.id for each in captured[:-MOST_CAPTURED_TRIALS]})
        return trial


def _is_kept(number: int, memory: Memory) -> bool:
    """Whether a person has corrected or shared this captured trial, so that nothing may take its place."""
    return number in memory.amended_ids or memory.current_id(number) != number
