"""What one run of a check showed, and how two runs compare."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

MOST_FAILURES = 50
MOST_PASSES = 200
MOST_PLACES = 30
_LONGEST_TEXT = 400
_CUT = ("…", "...")
# Addresses, times, temporary paths and line numbers, which differ between two runs of the same failure.
_INCIDENTAL = (
    r"0x[0-9a-fA-F]{4,}|@[0-9a-f]{6,}\b|\bid='\d+'|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b\d\d:\d\d:\d\d(?:\.\d+)?|\b\d+(?:\.\d+)? ?(?:[mµn]?s|sec|seconds)\b"
    r"|(?:/private)?/(?:tmp|var/folders|var/tmp)/[^\s'\":,)]*"
    r"|(?<=[A-Za-z])(?::\d+)+\b|(?<=\w)\(\d+,\d+\)|:\[\d+,\d+\]|\bline \d+"
)


class Run:
    """One check of the code."""

    def __init__(
        self, runner: str = "", command: str = "", outcome: str = "unknown", error: str = ""
    ) -> None:
        self.runner = runner
        self.command = command
        self.outcome = outcome  # "passed", "failed" or "unknown"
        self.error = error  # One line: the first failure, or why the code was not reached.
        self.kind = "test"  # "test", "build", "lint" or "script"
        self.identity = ""  # Equal for two runs of the same check.
        self.failures: dict[str, str] = {}  # Errors by test, or by file and rule. "" if nothing is named.
        self.complete = False  # The whole selection ran, and `failures` names all that failed.
        self.passes: list[str] = []
        self.reached = True  # False if the check never got to the project's code.
        self.missing = ""  # The module that could not be imported.
        self.places: list[str] = []  # Files in the errors and tracebacks, innermost last.
        self.slip = False  # A syntax error, an undefined name or a forgotten import.
        self.stashed = False  # It ran between a stash and its pop, so it saw the committed code.
        self.changes_before = False  # Earlier steps of the line may have changed source files.
        self.changes_after = False
        self.tool = ""  # Whose report was read, since `make check` may stop at any of its tools.
        self.setup = ""  # A digest of the runner, its folder and its filters: the identity without targets.
        self.whole_setup = ""  # The setup without the filters that pick tests by name.
        self.variables = ""  # A digest of the names of the variables that the line sets.
        self.targets: list[str] = []  # The files, folders or tests that were asked for. Empty means all.

    def __repr__(self) -> str:
        return f"Run({self.runner!r}, {self.command!r}, {self.outcome!r}, {self.error!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and vars(self) == vars(other)

    def as_dict(self) -> dict[str, Any]:
        return {
            name: value.copy() if isinstance(value, list | dict) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Run:
        """Keys that are missing, unknown or of the wrong type are passed over."""
        run = cls()
        for name, default in run.as_dict().items():
            if isinstance(stored.get(name), type(default)):
                setattr(run, name, stored[name])
        if run.outcome == "failed" and not run.failures:
            run.failures = {"": run.error}
        return run

    def redacted(self, redact: Callable[[str], str]) -> Run:
        """A copy in which every text has gone through `redact`, and was only then cut to length."""

        def safe(text: str) -> str:
            return redact(text)[:_LONGEST_TEXT] if text else ""

        run = Run.from_dict(self.as_dict())
        run.runner, run.command = safe(self.runner), safe(self.command)
        run.error, run.missing = safe(self.error), safe(self.missing)
        run.failures = {safe(name): safe(error) for name, error in self.failures.items()}
        run.passes = [safe(name) for name in self.passes]
        run.places = [safe(place) for place in self.places]
        run.targets = [safe(target) for target in self.targets]
        return run


def shows_passing(run: Run, failed: Run, name: str) -> bool:
    """Whether `run` shows that the failure `name` of the run `failed` does not occur."""
    if not run.reached or (name and any(same_test(name, each) for each in run.failures)):
        return False
    if name and name in run.passes:
        return True
    if not _covers(run, failed, name):
        return False
    if run.outcome == "failed":
        return run.complete and run.tool == failed.tool and bool(name) and "" not in run.failures
    return run.outcome == "passed" or (run.kind == "script" and run.complete)


def same_test(a: str, b: str) -> bool:
    """Whether two names may be one test's: a report that was cut gives `T.test_x` for `a.py::T::test_x`."""
    short, long = sorted((a.replace("::", "."), b.replace("::", ".")), key=len)
    return short == long or long.endswith("." + short)


def same_error(a: str, b: str) -> bool:
    """Equal but for addresses, times, temporary paths, line numbers and a cut-off end. "" equals any."""
    if not a or not b or a == b:
        return True
    first, second = (re.sub(_INCIDENTAL, "#", " ".join(text.split())) for text in (a, b))
    return first == second or _is_start_of(first, second) or _is_start_of(second, first)


def _is_start_of(cut: str, whole: str) -> bool:
    if not cut.endswith(_CUT):
        return False
    # The cut may have fallen inside an address or a number, so the last word is not compared if it has one.
    stem = cut.rstrip("….")
    before, _, last = stem.rpartition(" ")
    return whole.startswith(before if before and any(each in "0123456789#/" for each in last) else stem)


def _covers(run: Run, failed: Run, name: str) -> bool:
    if not run.identity or not failed.identity:  # Stored by a version that kept only the command.
        return bool(run.command) and run.command == failed.command
    if run.identity == failed.identity:
        return True
    if run.setup not in (failed.setup, failed.whole_setup) or "script" in (run.kind, failed.kind):
        return False

    def selects(test: str) -> bool:
        if test in run.targets or (run.kind != "test" and not run.targets):
            return True
        file = test.partition("::")[0].rpartition("/")[2].lower()
        # A runner does not find `repro.py` by itself.
        hidden = file.endswith((".py", ".js", ".ts", ".rb")) and "test" not in file and "spec" not in file
        targets = [each for each in run.targets or [""] if not hidden or file in each.lower()]
        return any(_includes(target, test) for target in targets)

    if name and run.targets and selects(name):
        return True
    return all(map(selects, failed.targets)) if failed.targets else run.targets in ([], ["..."])


def _includes(target: str, test: str) -> bool:
    """`tests` includes `tests/a.py::b`, `app.tests` includes `app.tests.T`, and Go's `a/...` includes `a/b`."""
    target = target.removesuffix("...").rstrip("/")
    if not target:
        return not test.startswith(("/", "../"))
    return test == target or (test.startswith(target) and test[len(target)] in "/:.[ #")
