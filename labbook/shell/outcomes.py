"""Says whether a command line ran a test, build or type check, and how that went.

"failed" blames an edit and "passed" clears one, so both need evidence: the tool's own report, or an exit
status that can only be the tool's. Everything else is "unknown".
"""

from __future__ import annotations

import re
import zlib

from labbook.shell.commands import Step, programs, runner, steps
from labbook.shell.results import Run

__all__ = ["Run", "programs", "read_chosen_check", "read_run", "read_runs"]

_LONGEST_ERROR = 300
# Not found, not executable, timed out, interrupted or killed. A crash (134, 139) is a real failure.
_NO_VERDICT = (124, 126, 127, 130, 137, 141, 143)
# These programs name themselves when they fail, so their failure is not taken for a check's.
_QUIET = (
    *("cd", "pushd", "popd", "echo", "printf", "export", "set", "source", ".", "true", "sleep"),
    *("sed", "cat", "cp", "mv", "rm", "mkdir", "touch", "chmod", "tee", "tail", "head"),
)
# In lower case, what tools say when they never got to the code.
_NEVER_RAN = (
    "command not found",
    "missing script",
    "no module named 'pytest'",
    "no rule to make target",
    "no targets specified and no makefile",
    "can't open file",
    "can't read file",
    "cannot read file",
    "could not determine executable to run",
    "npx canceled due to missing packages",
    "failed to spawn",
    "could not read package.json",
    "could not find `cargo.toml`",
    "go.mod file not found",
    "does not contain main module",
    "matched no packages",
    "no go files in",
    "no tests found",
    "no tests were found",
    "no test files found",
    "no test specified",
    "no examples found",
    "file or directory not found",
    "unrecognized arguments",
    "unrecognized option",
    "unrecognized cli parameter",
    "invalid option",
    "unknown option",
    "unexpected argument '",
    "flag provided but not defined",
    "no such command",
    "no test target named",
    "did not match any packages",
    "not found in root project",
    "unknown lifecycle phase",
    "this is not the tsc command",
    "tsc: the typescript compiler",
    "] error 127",
    "] error 124",
    "] terminated",
    "] interrupt",
)


def read_runs(command: str, output: str, exit_code: int | None, folder: str = "") -> list[Run]:
    """The checks of a finished command line. `folder` is where the line began, and is part of their identity."""
    run = read_run(command, output, exit_code)
    if run is None:
        return []
    run.identity = run.setup = f"{zlib.crc32(run.command.encode(errors='replace')):08x}"
    run.failures = {"": run.error} if run.outcome == "failed" else {}
    run.complete = run.outcome == "passed"
    return [run]


def read_run(command: str, output: str, exit_code: int | None) -> Run | None:
    """Reads a finished command line, or gives None if it checks nothing.

    `exit_code` is the whole line's, and None if the line did not finish. Several checks in one line make
    one run, whose runner is "mypy + pytest" and which fails if any of them does.
    """
    line = steps(command)
    checks = {index: name for index, step in enumerate(line) if (name := runner(step))}
    if not checks:
        return None
    outcome, error = "unknown", ""
    if exit_code is not None and not any(line[index].joint == "&" for index in checks):
        outcome, error = _judge(line, checks, output, exit_code)
    error = " ".join(error.split())
    if len(error) > _LONGEST_ERROR:
        # Cut at a space: half of a secret would no longer be recognised and redacted.
        error = error[:_LONGEST_ERROR].rpartition(" ")[0] + "…"
    names = " + ".join(dict.fromkeys(checks.values()))
    return Run(names, " && ".join(dict.fromkeys(line[index].text for index in checks)), outcome, error)


def read_chosen_check(command: str, output: str, exit_code: int) -> tuple[str, str]:
    """The outcome and the error of a command that the user chose as the check, known to us or not."""
    run = read_run(command, output, exit_code)
    if exit_code in _NO_VERDICT or (exit_code and run and run.outcome == "unknown"):
        return "unknown", ""
    if run and run.outcome == "failed":
        return "failed", run.error
    if not exit_code:
        return "passed", ""
    last_line = next((line.strip() for line in reversed(output.splitlines()) if line.strip()), "")
    return "failed", f"Exit status {exit_code}: {last_line[:2000]}".removesuffix(": ")


def _judge(line: list[Step], checks: dict[int, str], output: str, exit_code: int) -> tuple[str, str]:
    from labbook.shell import reports  # Loaded late, since most commands are not checks.

    text = reports.tidy(output)
    status = _status(line, list(checks), text, exit_code)
    if status in _NO_VERDICT or exit_code == 124:
        return reports.UNKNOWN
    families = {name.partition(" ")[0] for name in checks.values()}
    # A script or a make target may run any tool.
    direct = families <= reports.READERS.keys()
    readers = [read for name, read in reports.READERS.items() if name in families or not direct]
    verdicts = [verdict for read in readers if (verdict := read(text))]
    if failure := next((verdict for verdict in verdicts if verdict[0] == "failed"), None):
        # A run that passes may well print the errors that it expected, and a script may swallow real ones.
        summed_up = any(mark in text for mark in ("FAIL", "error TS", "(checked ")) or re.search(
            r"[1-9]0* failed", text
        )
        expected = status == 0 and (not summed_up or (not direct and reports.PASSED in verdicts))
        return reports.UNKNOWN if expected or _no_such_test(text) else failure
    if reports.UNKNOWN in verdicts and reports.PASSED not in verdicts:
        return reports.UNKNOWN
    if status == 0:
        ran_nothing = not verdicts and ("running 0 tests" in text or "no tests " in text.lower())
        return reports.UNKNOWN if ran_nothing else reports.PASSED
    if _never_ran(line, text) or (families == {"pytest"} and status in (2, 3, 5)):
        return reports.UNKNOWN
    stopped = reports.first(text, "*** [", r"g?make(?:\[\d+\])?: \*\*\* \[.*")
    if status or stopped:
        return "failed", reports.telling_line(text) or stopped or f"exit status {status}"
    return (
        reports.PASSED
        if len(verdicts) >= len(checks) and _report_covers_run(line, checks)
        else reports.UNKNOWN
    )


def _report_covers_run(line: list[Step], checks: dict[int, str]) -> bool:
    """Whether a report of success covers the run. Some tools print one for each package."""
    for index, name in checks.items():
        if name in ("pytest", "unittest", "jest", "vitest", "mypy"):
            continue
        while line[index].joint == "|" and index + 1 < len(line):
            index += 1
            if line[index].program not in ("tail", "tee", "cat"):
                return False
    return True


def _status(line: list[Step], checks: list[int], text: str, exit_code: int) -> int | None:
    """The exit status of the checks themselves, or None where the shell hid it."""
    last = checks[-1]
    if (echoed := _echoed(line, last, text)) is not None:
        line, exit_code = line[: last + 1], echoed
    options = [word for step in line[: checks[0]] if step.program == "set" for word in step.words]
    strict = any(word.startswith("-") and "e" in word for word in options)
    chained = {"&&", ";" if strict else "&&", "|" if "pipefail" in options else "&&"}
    if line[-1].joint == "||" or any(step.joint not in chained for step in line[last:-1]):
        return None
    start = last
    while start and line[start - 1].joint in chained:
        start -= 1
    if exit_code == 0:
        skipped = start > 0 and line[start - 1].joint == "||"
        return 0 if start <= checks[0] and not skipped else None
    known = set(checks)
    others = [step for index, step in enumerate(line) if index >= start and index not in known]
    blameless = all(step.program in _QUIET for step in others)
    return exit_code if blameless else None


def _echoed(line: list[Step], last: int, text: str) -> int | None:
    """The status that `check; echo "exit $?"` printed."""
    if line[last].joint != ";" or last + 2 != len(line) or line[-1].program != "echo":
        return None
    before, mark, after = " ".join(line[-1].words[1:]).partition("$?")
    printed = text.rstrip().rpartition("\n")[2]
    number = printed.removeprefix(before).removesuffix(after)
    return int(number) if mark and printed.startswith(before) and number.isdecimal() else None


def _no_such_test(text: str) -> bool:
    """unittest reports a mistyped name as a test that failed, with none of the project's code in the traceback."""
    frames = (line for line in text.split("\n") if line.startswith('File "'))
    return "_FailedTest" in text and all("/unittest/" in line or "importlib" in line for line in frames)


def _never_ran(line: list[Step], text: str) -> bool:
    lower = text.lower()
    if any(sign in lower for sign in _NEVER_RAN):
        return True
    names = {step.program for step in line if step.program in _QUIET} | {"bash", "sh", "zsh", "env", "make"}
    for each in lower.split("\n"):
        speaker, _, said = each.partition(": ")
        speaker = speaker.rpartition("/")[2]
        if speaker in ("usage", "sed") or (speaker == "error" and said.startswith(("usage:", "not found:"))):
            return True
        if speaker.startswith("python") and said.startswith("no module named"):
            return True
        if speaker in names and re.search("not found|no such file|permission denied", said):
            return True
    return "cannot find module" in lower and "requirestack: []" in lower
