"""Grades an attempt by what the checks showed with it and without it. A red check alone blames nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labbook.agents.events import conversation_of
from labbook.base.test_files import is_test_file
from labbook.capture.attempts import (
    GIVEN_UP,
    Attempt,
    Check,
    is_among,
    is_named,
    name_of,
    path_in,
    paths_of,
    place_of,
)
from labbook.edits.changes import Change
from labbook.shell.results import Run, same_error, same_test, shows_passing


@dataclass(frozen=True)
class Grade:
    """An attempt that is cleared has none."""

    is_dead_end: bool
    changes: list[Change]  # the ones that are blamed
    error: str
    command: str
    evidence: str
    is_slip: bool = False
    rests_on: tuple[float, ...] = ()  # the times of the checks that show it


@dataclass(frozen=True)
class _Failure:
    """One that may be the attempt's own."""

    check: Check
    name: str
    passed: Check | None  # the check without the attempt that proves it
    doubt: str = ""

    @property
    def is_proven(self) -> bool:
        return self.passed is not None


def grade(attempt: Attempt, checks: Sequence[Check], attempts: Sequence[Attempt]) -> Grade | None:
    if attempt.fate in ("", "aside", "kept"):
        return None
    gone = attempt.taken_out
    # A test that went along with a fix is not what failed, and the next fix needs it again.
    blamed = [each for each in gone if not is_test_file(each.path)] or gone
    failures = list(_Comparison(attempt, blamed, checks, attempts).failures()) if blamed else []
    if not failures:
        return None
    failure = max(failures, key=lambda each: (each.is_proven, not each.check.run.slip))
    run, given_up = failure.check.run, attempt.fate in GIVEN_UP
    is_test = is_test_file(blamed[0].path)
    if is_test and (
        attempt.fate != "undone" or any(_may_hold(each.path, failure.name, run) for each in blamed)
    ):
        return None  # Writing a test until it is right is work going on, and so is mending a typo.
    if (not failure.is_proven and (is_test or not given_up)) or (run.slip and attempt.fate != "undone"):
        return None
    subject = failure.name if failure.name and run.kind == "test" else f"`{run.command}`"
    if not failure.is_proven:
        evidence = f"{subject} failed with this edit, {failure.doubt}"
    else:
        evidence = f"{subject} passed without this edit and failed with it"
        if attempt.fate == "mended":
            evidence += ", and its author went on to mend it"
        elif not given_up:
            evidence += ", but its author " + (
                "made it again" if attempt.fate == "back" else "did not take it out"
            )
    error = (
        run.error
        if failure.name == next(iter(run.failures))
        else f"{failure.name}: {run.failures[failure.name]}"
    )
    is_dead_end = failure.is_proven and given_up and not run.slip
    rests_on = tuple(each.at for each in (failure.check, failure.passed) if each)
    return Grade(is_dead_end, blamed, error.removesuffix(": "), run.command, evidence, run.slip, rests_on)


class _Comparison:
    def __init__(
        self, attempt: Attempt, blamed: list[Change], checks: Sequence[Check], attempts: Sequence[Attempt]
    ) -> None:
        self._attempt, self._paths = attempt, paths_of(blamed)
        self._names = names = set(map(name_of, blamed))
        sure = [each for each in checks if set(each.unsure).isdisjoint(self._paths)]
        self._with = [each for each in sure if names.issubset(each.present)]
        self._without = [
            each for each in sure if names.isdisjoint(each.present) and not self._saw_a_part(each)
        ]
        self._authors = {name: each.author for each in attempts if each.fate != "kept" for name in each.names}
        self._kept = {name for each in attempts if each.fate == "kept" for name in each.names}.difference(
            self._authors
        )
        self._own_paths = {path for each in attempts if each.author == attempt.author for path in each.paths}
        self._checks = checks
        self._scratch = {path for each in attempts for path in each.scratch}

    def failures(self) -> Iterator[_Failure]:
        for check in filter(self._is_authors, self._with):
            for name in check.run.failures:
                if failure := self._judge(check, name):
                    yield failure

    def _saw_a_part(self, check: Check) -> bool:
        """Whether it ran while the attempt was being made, on a text that nobody has recorded."""
        attempt = self._attempt
        seen = ((check.files[path], attempt.before.get(path)) for path in self._paths if path in check.files)
        return attempt.began <= check.at < attempt.at and any(now != before for now, before in seen)

    def _is_authors(self, check: Check) -> bool:
        """A subagent that edits nothing may run the checks for its conversation."""
        if self._attempt.is_by(check.author):
            return True
        conversations = {conversation_of(each) for each in (check.author, self._attempt.author)}
        return len(conversations) == 1 and all(
            self._authors.get(each) != check.author for each in check.present
        )

    def _judge(self, failed: Check, name: str) -> _Failure | None:
        """None if the failure is not the attempt's."""
        run, error = failed.run, failed.run.failures[name]
        if any(shows_passing(each.run, run, name) for each in self._with):
            return None  # It was mended elsewhere, or it comes and goes.
        red = [each for each in self._without if _error_in(each.run, run, name) is not None]
        # Another version of the same edit may well fail in the same way.
        red_before = [each for each in red if self._code(each) <= self._code(failed)]
        if any(same_error(_error_in(each.run, run, name) or "", error) for each in red_before):
            return None
        green = [each for each in self._without if shows_passing(each.run, run, name)]
        # Another error that has since been mended does not count against a pass.
        since = max((each.at for each in red_before), default=0.0)
        is_flaky = any(_saw_the_same(one, other) for one in red_before for other in green)
        fair = (each for each in green if each.at > since and self._is_fair(failed, each, name))
        if red_before:  # A pass that took another edit to get shows only that this one did not help.
            fair = (each for each in fair if self._code(each) <= self._code(failed))
        if not is_flaky and (passed := next(fair, None)):
            return _Failure(failed, name, passed)
        if run.kind == "script" and not any(is_among(path, run.places) for path in self._paths):
            return None  # Most scripts that die do so by their own fault.
        if is_flaky:
            doubt = "and has both passed and failed without it"
        elif red_before:
            doubt = "and with another error without it"
        elif green:
            doubt = "and passed without it, but more than this edit differed"
        elif red:
            doubt = "and with other edits in its place"
        else:
            doubt = "and was not seen without it"
        return _Failure(failed, name, None, doubt)

    def _is_fair(self, failed: Check, passed: Check, name: str) -> bool:
        """Whether the attempt is all that can explain the difference between the two checks."""
        if (failed.era, failed.run.variables) != (passed.era, passed.run.variables):
            return False
        red, green = self._code(failed), self._code(passed)
        if red - green - self._names:
            return False
        # Code that only the green run had may be what made it pass, unless it is another version of this edit.
        if green - red and set(map(place_of, green - red)).isdisjoint(map(place_of, self._names)):
            return False
        told = (name, failed.run.command, *failed.run.places)
        changed = {path for path, _ in failed.files.items() ^ passed.files.items()}.difference(self._paths)
        aids = filter(self._is_aid, changed)
        if any(
            is_named(path, told) or _may_hold(path, name, failed.run) or _serves_tests(path) for path in aids
        ):
            return False
        others = set(failed.present).difference(passed.present, red, self._kept)
        rivals = (changed & failed.files.keys() - self._own_paths) | set(map(path_in, others))
        return not any(self._is_as_likely(path, failed, name) for path in rivals)

    def _is_as_likely(self, path: str, failed: Check, name: str) -> bool:
        """Whether another agent's edit of this file explains a failure as well as the attempt does."""
        if self._is_aid(path) or path.endswith((".md", ".rst")):
            return False
        theirs, ours = (
            _nearness(path, name, failed.run),
            max(_nearness(each, name, failed.run) for each in self._paths),
        )
        if theirs != ours:
            return theirs > ours
        return not any(
            each.run.outcome == "passed"
            and not self._attempt.is_by(each.author)
            and each.files.get(path) == failed.files.get(path)
            for each in self._checks
        )

    def _code(self, check: Check) -> set[str]:
        """The author's uncommitted changes to the project's own code that a check saw."""
        author = self._attempt.author  # also of a change whose attempt has expired
        own = (
            each
            for each in check.present
            if each not in self._kept and self._authors.get(each, author) == author
        )
        return {each for each in own if not self._is_aid(path_in(each))}

    def _is_aid(self, path: str) -> bool:
        return path in self._scratch or is_test_file(path)


def _saw_the_same(one: Check, other: Check) -> bool:
    return (one.era, one.commit, one.files, one.run.setup, one.run.variables) == (
        other.era,
        other.commit,
        other.files,
        other.run.setup,
        other.run.variables,
    )


def _serves_tests(path: str) -> bool:
    """A fixture, a helper or a snapshot can fail any test, without being named in the failure."""
    file = path.rpartition("/")[2]
    return is_test_file(path) and (file == "conftest.py" or file.endswith(".snap") or not is_test_file(file))


def _nearness(path: str, name: str, run: Run) -> tuple[bool, bool, bool]:
    """How closely a failure points at a file: by its traceback, by the test's name, by the test's file."""
    stem = re.escape(path.rpartition("/")[2].partition(".")[0])
    found = re.compile(rf"(?i)(?:(?<![a-z\d])|(?<=test)){stem}(?:(?![a-z\d])|(?=test))").search
    return (
        is_among(path, run.places),
        bool(found(name.rpartition("::")[2])),
        bool(found(" ".join((name, *run.places)))),
    )


def _error_in(run: Run, failed: Run, name: str) -> str | None:
    """The error of another run's failure in this one, if it has it. One with no name belongs to its check alone."""
    if not name:
        return run.failures.get("") if run.identity == failed.identity else None
    return next((error for each, error in run.failures.items() if each and same_test(each, name)), None)


def _may_hold(path: str, name: str, run: Run) -> bool:
    """Whether a failing test may be in this file. One whose name gives no place may be in any test file."""
    is_anywhere = run.kind == "test" and "." not in name and "/" not in name and not run.places
    return is_named(path, [name]) or (is_anywhere and is_test_file(path))
