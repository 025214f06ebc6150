"""Reduces a command to what it shows of this machine: what stood in its way, and which of its programs worked."""

from __future__ import annotations

import os
import zlib

from labbook.base.redact import redact
from labbook.shell.invocations import CHECK, FIX, OTHER, Invocation, invocations
from labbook.shell.obstacles import (
    MODULE,
    SERVICE,
    SLIP,
    SPEAKERS,
    TOOL,
    USAGE,
    VERSION,
    Obstacle,
    is_outage,
    obstacles_in,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from labbook.base.project import Project
    from labbook.shell.outcomes import Run

_MOST_CALLS = 6
_MOST_TARGETS = 8
_LONGEST_TEXT = 300
_SUCCESS = (" passed", " passing", "\nok", "success")
_TROUBLE = ("error:", "error ", "err!", "traceback (most", "exception", "failed", "fatal", "panic", "\ne: ")


def observe(
    line: str, output: str, exit_code: int | None, folder: str, project: Project, run: Run | None
) -> dict[str, Any]:
    """`calls` are the programs that worked, and `obstacle` lists what kept others from working."""
    if exit_code is None:
        return {}
    started = invocations(line, folder, project.root)
    workers = [each for each in started if not each.is_viewer]
    verdict = run.outcome if run and run.reached and run.kind != "script" else "unknown"
    passed, reached = verdict == "passed", verdict != "unknown"
    if not (workers or exit_code) or (not passed and is_outage(output)):
        return {}
    found = obstacles_in(output) if exit_code or (not passed and any(each.hidden for each in workers)) else []
    met = [(each, by) for each in found if (by := _stopped(each, started, line, exit_code))]
    end = "\n" + output[-2000:].lower()
    clean = not exit_code and not any(word in end for word in _TROUBLE)

    def worked(each: Invocation) -> bool:
        # A later program of the line met an obstacle, so an install before it has run.
        if met:
            later = all(by.role != FIX and started.index(each) < started.index(by) for _, by in met)
            return each.role == FIX and later
        if each.role == CHECK:
            # A runner whose report is unknown, behind a pipe that hides its status.
            return reached or (clean and any(word in end for word in _SUCCESS))
        return (not exit_code and not each.hidden) or clean or (each.role == FIX and reached)

    seen = {
        "calls": [_call(each, line, bool(output.strip())) for each in workers if worked(each)][-_MOST_CALLS:],
        "obstacle": [_obstacle(each, by, line) for each, by in met],
    }
    return {name: value for name, value in seen.items() if value}


def _stopped(obstacle: Obstacle, started: list[Invocation], line: str, exit_code: int) -> Invocation | None:
    """The program that met the obstacle; None if the line may only have printed such a text."""
    subject = obstacle.subject
    if obstacle.error in line:
        return None
    own = [each for each in started if _is_launched(subject, each)]
    if own and obstacle.kind in (TOOL, MODULE):
        return own[0]
    readers = [each for each in started if each.is_viewer and each.step.program not in ("echo", "printf")]
    workers = [each for each in started if not each.is_viewer]
    # git prints what was in files only when it is asked to show or compare them.
    if not exit_code and any(
        each.step.program != "git" or {"show", "diff", "log", "grep"} & {*each.arguments} for each in readers
    ):
        return None
    naming = [each for each in workers if obstacle.kind in (USAGE, SLIP) and subject in each.step.text]
    speakers = [name for sign, names in SPEAKERS.items() if obstacle.error.startswith(sign) for name in names]
    naming += [each for each in workers if each.step.program in speakers]
    for candidates in (
        own if exit_code else [],
        naming[:1],
        [each for each in workers if each.role == CHECK],
        workers,
    ):
        if candidates:
            return candidates[-1]
    return None


def _is_launched(name: str, invocation: Invocation) -> bool:
    return any(name in (word, os.path.basename(word)) for word in invocation.launcher.split())


def _obstacle(obstacle: Obstacle, by: Invocation, line: str) -> dict[str, Any]:
    kind, subject = obstacle.kind, obstacle.subject
    own = kind in (TOOL, MODULE) and _is_launched(subject, by)
    # A test runner reports a mistyped test as a missing module.
    if (
        kind == MODULE
        and not own
        and by.role == CHECK
        and any(word.startswith(subject) for word in by.arguments)
    ):
        kind = SLIP
    if kind == SERVICE:
        subject = subject.rpartition(":")[2]  # One port has many spellings of its host.
    # A name that a package lacks is as often a slip in the code as a sign of the wrong version.
    unsure = kind == SLIP or (kind == MODULE and "." in subject and "/" not in subject)
    unsure = unsure or (kind == VERSION and obstacle.error.startswith(("module '", "cannot import")))
    if unsure and kind != SLIP and by.role == OTHER and subject.rpartition("'")[2] in line:
        kind = SLIP
    # An option that the command did not give may be one that the code under test rejects.
    unsure = unsure or (kind == USAGE and subject not in line and not subject.startswith("--"))
    scope = f"{by.step.program} " if kind == USAGE else ""
    return {
        "kind": kind,
        "key": _kept(f"{obstacle.kind} {scope}{subject}"),
        "subject": _kept(subject),
        "error": _kept(obstacle.error),
        "own": own,
        "unsure": unsure,
        "call": _call(by, line, True),
    }


def _call(invocation: Invocation, line: str, spoke: bool) -> dict[str, Any]:
    arguments = invocation.arguments
    operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    reads_script = "<<" in line and not operands
    return {
        "role": invocation.role,
        "program": _kept(invocation.step.program if invocation.role != CHECK else invocation.check),
        "before": _kept(invocation.before),
        "launcher": _kept(invocation.launcher),
        "text": _kept(invocation.shown()),
        "arguments": _hash(line if reads_script else " ".join(arguments)),
        "targets": [
            _hash(os.path.basename(each.partition("::")[0].rstrip("/"))) for each in operands[-_MOST_TARGETS:]
        ],
        "spoke": spoke,
    }


def _kept(text: str) -> str:
    """The text is cut only once it is redacted, since half of a secret is no longer known as one."""
    return redact(text[: 20 * _LONGEST_TEXT])[:_LONGEST_TEXT]


def _hash(text: str) -> int:
    """Two bytes tell a few arguments apart, and are too few to confirm a guess at a secret."""
    return zlib.crc32(text.encode(errors="replace")) & 0xFFFF
