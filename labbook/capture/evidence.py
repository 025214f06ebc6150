"""One work tree's attempts and checks: what each check showed, and which attempts it saw."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from labbook.agents.events import conversation_of
from labbook.base.files import signature
from labbook.base.test_files import is_test_file
from labbook.capture.attempts import (
    BY_AUTHOR,
    GIVEN_UP,
    Attempt,
    Check,
    digest_of,
    is_among,
    name_of,
    path_in,
)
from labbook.capture.diffs import unified
from labbook.capture.tracker import Tracker
from labbook.edits.changes import Change, changes_in, lives_on
from labbook.edits.shape import shape_of
from labbook.shell.results import Run
from labbook.store.worktree import WorkTree

KEPT_DAYS = 14
_MOST_ATTEMPTS = 100
_MOST_CHECKS = 150
_MOST_EDITS = 50
_MOST_FILES_AN_ATTEMPT = 20  # more is a formatter or a generator at work
_LONGEST_DIFF = 20_000
_IMPORT = re.compile(r"(?m)^\s*(?:import|from|use|using|#\s*include)\b.*|^.*\brequire\b.*")
_SCRATCH = re.compile(
    r"(?i)(?:^|[/_.-])(?:repro\w*|scratch\w*|te?mp|debug|sandbox|playground|bak|orig)(?:[/_.\d-]|$)"
)


class Evidence:
    def __init__(
        self, tree: WorkTree, saved: dict[str, Any], session_of: Callable[[WorkTree, str], int]
    ) -> None:
        self.tree, self._session_of = tree, session_of
        self.tracker = Tracker(tree, self.end_attempt)
        self.attempts: list[Attempt] = []
        self.checks = [
            Check(**{**each, "run": Run.from_dict(each["run"])}) for each in saved.get("checks", ())
        ]
        self.unsettled: set[str] = set()  # the keys of the attempts whose grade may have changed
        self.rests_on: dict[
            str, tuple[float, ...]
        ] = {}  # by attempt, the times of the checks behind its grade
        self._installs: set[str] = set()
        self._gone_from: dict[
            str, tuple[str, set[str]]
        ] = {}  # by path: its text, and the changes that it lacks
        for each in saved.get("attempts", ()):
            self._restore(each)
        self.tracker.era = saved.get("era", 0)
        for path, patch, *by in saved.get("edits", ()):
            self.tracker.edited(path, patch, *(by or ("", 0.0)))  # Version 0.1 kept no author and no time.

    def saved(self) -> dict[str, Any]:
        oldest = time.time() - KEPT_DAYS * 86_400
        self.attempts = [each for each in self.attempts if each.at > oldest][-_MOST_ATTEMPTS:]
        self._drop_old_checks(oldest)
        self.tracker.watched = {path for each in self._open() for path in each.paths}
        pending = self.tracker.pending.items()
        return {
            "since": min(
                [each.at for each in self.attempts] + [each.at for each in self.checks], default=time.time()
            ),
            "attempts": self.attempts,
            "checks": [{**vars(each), "run": each.run.as_dict()} for each in self.checks],
            "era": self.tracker.era,
            "edits": [
                (path, patch, each.author, each.began)
                for path, each in pending
                for patch in each.edits[-_MOST_EDITS:]
            ],
        }

    def checked(self, run: Run, author: str, started: float, at: float) -> Check | None:
        """Keep what a run showed, unless it says nothing of the code."""
        pending = self.tracker.pending
        if run.missing and self.tracker.introduces(run.missing, author):
            run = Run.from_dict(
                run.as_dict() | {"outcome": "failed", "failures": {"": run.error}, "reached": True}
            )
        if not run.reached or (run.outcome == "unknown" and not run.complete):
            return None
        commit = self.tree.git.head().commit[:12]
        if run.stashed:
            check = Check(author, at, run, [], {}, [], True, self.tracker.era, commit)
        else:
            unsure = [path for path, each in pending.items() if each.last > started]
            if self._is_verdict(run):
                # A subagent that edits nothing checks the edits of its conversation.
                authors = {each.author for each in pending.values()}
                related = {each for each in authors if conversation_of(each) in (conversation_of(author), "")}
                for each in {author} if author in authors else related:
                    self.end_attempt(each, at, run, leaving=unsure)
                for attempt in self._open():
                    self._split(attempt)
            files = {
                path: digest_of(text) for path, text in self.tracker.known.items() if self._is_changed(path)
            }
            present = [
                name for each in self._open() for name in each.names - self._gone(each, self._as_known)
            ]
            is_bare = not self.own_code(present) and not any(
                path in files and not self.is_aid(path, run) for path in pending
            )
            check = Check(author, at, run, present, files, unsure, is_bare, self.tracker.era, commit)
        self.checks.append(check)
        self.unsettled.update(each.key for each in self.attempts if each.fate)
        return check

    def end_attempt(
        self, author: str, at: float, run: Run | None = None, leaving: Iterable[str] = ()
    ) -> None:
        """Make an attempt of an author's pending edits."""
        tracker = self.tracker
        own = {
            path: each
            for path, each in tracker.pending.items()
            if each.author == author and path not in leaving
        }
        texts = {path: (each.before, tracker.known[path]) for path, each in own.items()}
        tracker.drop_pending(own)
        began = min((each.began for each in own.values()), default=at)
        if len(texts) <= _MOST_FILES_AN_ATTEMPT and (attempt := self.draft(author, began, at, texts, run)):
            self.add(attempt)
        # A change to imports alone is no attempt, and can still fail a test.
        held = {path for each in self._open() for path in each.paths}
        unheld = (pair for path, pair in texts.items() if path not in held and not self.is_aid(path, run))
        if any(_IMPORT.findall(before) != _IMPORT.findall(after) for before, after in unheld):
            tracker.era += 1

    def installed(self, commands: Iterable[str], author: str) -> None:
        """A new install changes what the code runs on. One that follows an edit is taken as part of that edit."""
        is_editing = any(each.author == author for each in self.tracker.pending.values())
        if new := set(commands) - self._installs:
            self._installs |= new
            self.tracker.era += not is_editing

    def draft(
        self, author: str, began: float, at: float, texts: dict[str, tuple[str, str]], run: Run | None = None
    ) -> Attempt | None:
        """An attempt from each file's text before and after. Undoing an attempt, or making it again, is none."""
        earlier = [change for each in self.attempts for change in each.changes]
        held = {name for each in self._open() if not each.is_final for name in each.names}
        changes = [
            change
            for path, (before, after) in texts.items()
            if before != after
            for change in changes_in(path, before, after, self.tree.committed(path), earlier)
            if name_of(change) not in held
        ]
        if not changes:
            return None
        attempt = Attempt(f"{at:.6f} {digest_of(repr(changes))}", author, began, at, changes)
        attempt.scratch = [path for path in attempt.paths if self._is_scratch(path, run)]
        attempt.before, attempt.after = (
            {path: digest_of(texts[path][side]) for path in attempt.paths} for side in (0, 1)
        )
        diffs = (unified(path, *texts[path]) for path in attempt.paths if path not in attempt.scratch)
        attempt.diff = "".join(diffs)[:_LONGEST_DIFF]
        attempt.branch, attempt.stashes = self.tree.git.head().branch, self._stashes()
        attempt.commit = self.tree.git.head().commit[:12]
        attempt.session_id = self._session_of(self.tree, author)
        return attempt

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.tracker.watched.update(attempt.paths)
        for path in attempt.paths:
            self._gone_from.pop(path, None)

    def review(self, actor: str | None, *, stashing: bool = False) -> None:
        """Find what has become of each attempt: after an agent's event, or with no `actor` by the files on disk."""
        waiting = [each for each in self._open() if not each.is_final]
        for attempt in waiting:
            read = self.tracker.on_disk if actor is None or attempt.fate == "lost" else self._as_known
            before, gone = (attempt.fate, attempt.gone), self._gone(attempt, read)
            if not gone:
                self._is_there(attempt, actor)
            elif attempt.fate in ("", "back", "lost"):
                attempt.gone, attempt.fate = sorted(gone), self._why_gone(attempt, read, actor, stashing)
            elif attempt.fate != "aside" and attempt.without_scratch(gone.difference(attempt.gone)):
                if (why := self._why_gone(attempt, read, actor, stashing)) in BY_AUTHOR:
                    attempt.gone, attempt.fate = sorted(gone.union(attempt.gone)), why
                else:  # The author took out a part, and the rest went in another way.
                    waiting += self._split(attempt)
            if before != (attempt.fate, attempt.gone):
                self.unsettled.add(attempt.key)
                if attempt.fate == "undone":  # The next attempt starts from here, not from what was undone.
                    self.tracker.drop_pending(map(path_in, attempt.gone))

    def stash_dropped(self, author: str) -> None:
        for attempt in self.attempts:
            if (
                attempt.fate == "aside"
                and attempt.is_by(author)
                and attempt.branch == self.tree.git.head().branch
            ):
                attempt.fate = "undone"
                self.unsettled.add(attempt.key)

    def erase(self, trial_ids: frozenset[int]) -> None:
        """Forget these trials' attempts, with all that may quote them: edits of the same files, and the errors."""
        doomed = [each for each in self.attempts if each.trial_id in trial_ids]
        paths, names = (
            {path for each in doomed for path in each.paths},
            {n for each in doomed for n in each.names},
        )
        self.tracker.drop_pending(paths)
        self.attempts = [each for each in self.attempts if paths.isdisjoint(each.paths)]
        errors = self.errors_with(names)
        self.checks = [each for each in self.checks if each.run.error not in errors]

    def errors_with(self, names: set[str]) -> set[str]:
        return {each.run.error for each in self.checks if names.intersection(each.present)} - {""}

    def own_code(self, names: Iterable[str]) -> set[str]:
        """Those of these changes that are uncommitted, and neither in tests nor in scratch files."""
        code = {name for each in self._open() for name in each.names if path_in(name) not in each.scratch}
        return {name for name in code.intersection(names) if not is_test_file(path_in(name))}

    def is_aid(self, path: str, run: Run | None) -> bool:
        return is_test_file(path) or self._is_scratch(path, run)

    def is_present(self, attempt: Attempt) -> bool:
        return not self.gone_from_disk(attempt.changes)

    def gone_from_disk(self, changes: Iterable[Change]) -> list[Change]:
        return [
            each for each in changes if each.is_gone(shape_of(each.path, self.tracker.on_disk(each.path)))
        ]

    def _drop_old_checks(self, oldest: float) -> None:
        """The checks that a grade rests on stay as long as its attempt, or the next grading would clear it."""
        self.rests_on = {each.key: self.rests_on.get(each.key, ()) for each in self.attempts}
        if any(each.trial_id and not each.is_final and each.key in self.unsettled for each in self.attempts):
            return
        needed = {at for each in self.rests_on.values() for at in each}
        needed.update(each.at for each in self.checks[-_MOST_CHECKS:] if each.at > oldest)
        self.checks = [each for each in self.checks if each.at in needed]

    def _open(self) -> list[Attempt]:
        return [each for each in self.attempts if each.fate != "kept"]

    def _is_verdict(self, run: Run) -> bool:
        """A throwaway script that only prints values, or dies by its own fault, leaves the attempt open."""
        if run.kind != "script" or run.outcome == "passed":
            return run.outcome != "unknown"
        if any(each.run.identity == run.identity for each in self.checks):
            return True  # It is the author's measure, as in tuning.
        if run.outcome == "unknown":
            return any(
                self.tree.committed(word.removeprefix("./"))
                for word in run.command.split()
                if word.endswith(run.runner)
            )
        edited = (path for path in self.tracker.pending if not self._is_scratch(path, run))
        return any(is_among(path, run.places) for path in edited)

    def _is_there(self, attempt: Attempt, actor: str | None) -> None:
        if self._is_committed(attempt):
            attempt.fate = "kept"
        elif attempt.fate and (attempt.fate not in GIVEN_UP or self._has_edited(actor, attempt)):
            attempt.fate = "" if attempt.fate == "aside" and not attempt.trial_id else "back"
            attempt.branch, attempt.stashes = self.tree.git.head().branch, self._stashes()
            attempt.author = attempt.author if actor is None else actor

    def _has_edited(self, actor: str | None, attempt: Attempt) -> bool:
        """What was given up stays so when git or a person brings it back."""
        pending = self.tracker.pending
        return (
            any(path in pending and pending[path].author in (actor, "") for path in attempt.paths)
            and actor is not None
        )

    def _split(self, attempt: Attempt) -> list[Attempt]:
        """What stayed of an attempt when its author took a part out is judged by itself from now on."""
        if attempt.fate not in BY_AUTHOR or attempt.is_final or attempt.names.issubset(attempt.gone):
            return []
        stayed = [each for each in attempt.changes if name_of(each) not in attempt.gone]
        attempt.changes = [each for each in attempt.changes if each not in stayed]
        self.add(replace(attempt, key=f"{attempt.key}+", changes=stayed, gone=[], fate="", trial_id=0))
        return self.attempts[-1:]

    def _why_gone(
        self, attempt: Attempt, read: Callable[[str], str], actor: str | None, stashing: bool
    ) -> str:
        if stashing or attempt.branch != self.tree.git.head().branch or self._stashes() > attempt.stashes:
            return "aside"
        # A conversation answers for its subagents' edits.
        if actor is None or not (attempt.is_by(actor) or actor == conversation_of(attempt.author) + "/"):
            return "lost"
        names = attempt.without_scratch(self._gone(attempt, read)) or self._gone(attempt, read)
        texts = {path: read(path) for path in map(path_in, names)}
        as_before = (
            digest_of(text) == attempt.before.get(path) or text == self.tree.committed(path)
            for path, text in texts.items()
        )
        if all(as_before):
            return "undone"
        gone = (each for each in attempt.changes if name_of(each) in names)
        lives = (lives_on(each, self.tree.committed(each.path) or "", texts[each.path]) for each in gone)
        return "mended" if all(lives) else "replaced"

    def _gone(self, attempt: Attempt, read: Callable[[str], str]) -> set[str]:
        return attempt.names & set().union(*(self._lacking(path, read(path)) for path in attempt.paths))

    def _lacking(self, path: str, text: str) -> set[str]:
        if path not in self._gone_from or self._gone_from[path][0] != text:
            # A file that is missing may have been moved without git.
            texts = [text] if text or self.tree.exists(path) else ["", *self.tracker.new_files_like(path)]
            shapes = [shape_of(path, each) for each in texts]
            changes = (change for each in self.attempts for change in each.changes if change.path == path)
            self._gone_from[path] = (
                text,
                {name_of(each) for each in changes if all(map(each.is_gone, shapes))},
            )
        return self._gone_from[path][1]

    def _as_known(self, path: str) -> str:
        return self.tracker.known[path] if path in self.tracker.known else self.tracker.on_disk(path)

    def _is_changed(self, path: str) -> bool:
        return self.tracker.known[path] != (self.tree.committed(path) or "")

    def _is_committed(self, attempt: Attempt) -> bool:
        commit = self.tree.git.head().commit[:12]
        if not commit or attempt.commit == commit:
            return False
        attempt.commit = commit
        code = [each for each in attempt.changes if each.path not in attempt.scratch] or attempt.changes
        return not any(
            each.is_gone(shape_of(each.path, self.tree.committed(each.path) or "")) for each in code
        )

    def _is_scratch(self, path: str, run: Run | None) -> bool:
        """A new file that is run as a script, or is named as one is."""
        if self.tree.committed(path) is not None:
            return False
        runs = (each for each in (run, *(check.run for check in self.checks)) if each)
        is_run = bool(self.tree.project.git_dir) and any(
            is_among(path, each.command.split()) for each in runs
        )
        return (
            is_run
            or is_test_file(path)
            or bool(_SCRATCH.search(path))
            or any(path in each.scratch for each in self.attempts)
        )

    def _stashes(self) -> int:
        return (signature(f"{self.tree.project.common_dir}/logs/refs/stash") or (0, 0))[1]

    def _restore(self, saved: dict[str, Any]) -> None:
        changes = [Change(**each) for each in saved["changes"]]
        if "author" in saved:
            attempt = Attempt(**{**saved, "changes": changes})
        else:  # Version 0.1 kept one failed check with each attempt, and had the last word on its trials.
            attempt = Attempt(
                saved["key"], "", saved["at"], saved["at"], changes, branch=self.tree.git.head().branch
            )
            attempt.trial_id, attempt.is_final = saved["trial_id"], bool(saved["trial_id"])
            attempt.stashes = self._stashes()
            run = Run.from_dict({**saved, "outcome": "failed", "failures": {"": saved["error"]}})
            self.checks.append(Check("", attempt.at, run, sorted(attempt.names), era=-1))
        self.add(attempt)
        self.unsettled.add(attempt.key)
