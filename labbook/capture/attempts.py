"""An attempt is the edits before a failed check. It is a dead end once they are gone, unless they passed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from labbook.edits.changes import Change

_TEST = re.compile(r"test|spec|jest|mocha|phpunit|\b[tn]ox\b|make check")
_SOURCE_NAME = re.compile(r"\w\.(?:py|[cm]?[jt]sx?|rb|php)\b")


@dataclass
class Attempt:
    key: str
    at: float
    runner: str
    command: str
    error: str
    changes: list[Change]
    trial_id: int = 0  # once it is a dead end, or has been logged
    adopted: bool = False

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(change.path for change in self.changes))


def is_test(runner: str, command: str) -> bool:
    return bool(_TEST.search(runner) or (runner not in ("mypy", "tsc") and _TEST.search(command)))


def says_nothing_of(run: Mapping[str, str], attempt: Attempt) -> bool:
    """Whether a check that passed was another kind of check, or ran only other tests."""
    testing = is_test(run["runner"], run["command"])
    if not testing and (run["runner"] != attempt.runner or is_test(attempt.runner, attempt.command)):
        return True
    targets = [
        word.strip("'\"").removeprefix("./")
        for word in run["command"].split()[1:]
        if _SOURCE_NAME.search(word)
    ]
    failed = f"{attempt.command} {attempt.error}"
    return bool(targets and _SOURCE_NAME.search(failed)) and not any(
        each.rpartition("/")[2] in failed for each in targets
    )
