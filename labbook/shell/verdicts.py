"""Says how a check went.

"failed" may blame an edit and "passed" may clear one, so both need evidence: the tool's own report, a
traceback, or an exit status that can only be the tool's. Everything else is "unknown".
"""

from __future__ import annotations

from labbook.shell import causes, reports
from labbook.shell.commands import Step, is_one_test_file, kind_of
from labbook.shell.reports import Report
from labbook.shell.results import Run

_LONGEST_ERROR = 300
# Not found, not executable, timed out, interrupted or killed. A crash (134, 139) is a real failure.
NO_VERDICT = (124, 126, 127, 130, 137, 141, 143)
_INTERRUPTED = ("KeyboardInterrupt !", "panic: test timed out", "] Error 124", "] Terminated", "] Interrupt")
_STOPS_EARLY = ("-x", "--exitfirst", "--maxfail", "--bail", "--failfast", "-failfast", "--fail-fast", "--sw")
# These programs name themselves when they fail, so their failure is not taken for a check's.
_QUIET = (
    *("cd", "pushd", "popd", "echo", "printf", "export", "set", "source", ".", "true", "sleep"),
    *("sed", "cat", "cp", "mv", "rm", "mkdir", "touch", "chmod", "tee", "tail", "head"),
)


def judge(
    line: list[Step], checks: dict[int, str], text: str, exit_code: int | None, *, scripts: bool, apart: bool
) -> list[tuple[Run, list[int]]]:
    """The runs of these steps, each with its steps. `apart` asks for a run for each tool, where that can be told."""
    if exit_code is None or any(line[index].joint == "&" for index in checks):
        run = Run()
        run.kind = "script" if scripts else kind_of(list(checks.values())[-1]) or "test"
        return [(run, list(checks))]
    status = exit_code if exit_code == 124 else _status(line, list(checks), text, exit_code)
    whole = _judge(line, checks, text, status, scripts=scripts)
    forms = [form.name for name in checks.values() for form in reports.formats_of(name)]
    distinct = len(forms) == len(set(forms)) and all(map(reports.formats_of, checks.values()))
    if scripts and status is None and exit_code:
        whole.complete = whole.complete and whole.outcome == "failed"
    if not apart or len(checks) == 1 or not distinct:
        return [(whole, list(checks))]
    runs = []
    for index, name in checks.items():
        later = [each for at, each in checks.items() if at > index]
        went_on = (
            later
            and all(step.joint == "&&" for step in line[index : max(checks)])
            and reports.read(text, later)
        )
        if status == 0 or went_on or reports.read(text, [name]):
            own_status = 0 if status == 0 or went_on else None
            runs.append((_judge(line, {index: name}, text, own_status, scripts=False), [index]))
    explained = whole.outcome != "failed" or any(run.outcome == "failed" for run, _ in runs)
    return runs if runs and explained and whole.reached else [(whole, list(checks))]


def _judge(line: list[Step], checks: dict[int, str], text: str, status: int | None, *, scripts: bool) -> Run:
    run, names = Run(), list(checks.values())
    found = [] if scripts else reports.read(text, names)
    failure = next((each for each in found if each.failures), None) or next(
        (each for each in found if each.outcome == "failed"), None
    )
    green = [each for each in found if each.outcome == "passed"]
    lead = failure or next(iter(found), None)
    is_script = scripts or (not found and all(is_one_test_file(line[index]) for index in checks))
    run.kind = "script" if is_script else kind_of(names[-1]) or (lead.format.kind if lead else "test")
    run.tool = lead.format.name if lead else ""
    run.passes = reports.passes(text, lead.format) if lead else []
    if status in (126, 127):
        return _not_reached(run, _why_not_started(line, text) or f"exit status {status}")
    if status in NO_VERDICT or (status != 0 and _was_stopped(text)):
        return run
    if failure and failure.format.failure:
        # A run that passes may well print the errors that it expected, and a script may swallow real ones.
        summed_up = failure.summary or "FAIL" in text or "error TS" in text
        if status == 0 and (not summed_up or (green and not all(map(reports.formats_of, names)))):
            return run
        return _failed(run, failure, line, checks, text)
    empty = next((each for each in found if each.outcome == "empty"), None)
    if empty and not any(each.format.kind == "test" for each in green):
        return _not_reached(run, _why_not_started(line, text) or f"Nothing ran: {empty.summary.strip('= ')}")
    if status == 0 and not failure:
        return _ended_well(run, text, by_name=not scripts, reported=bool(found))
    if status is None and not failure and len(green) >= len(checks):
        if not any(each.format.per_package for each in green) or _shows_end(line, checks):
            run.outcome, run.complete = "passed", True
        return run
    if not green and (died := reports.crash(text)):
        return _failed(run, died, line, checks, text)
    if why := _why_not_started(line, text):
        return _not_reached(run, why)
    if is_script:
        # Had it died, the traceback would be at the end of what was shown.
        visible = _shows_end(line, checks) and not any(line[index].writes for index in checks)
        run.complete = status is None and visible and not _complains(text)
    elif (status or failure) and not (set(names) == {"pytest"} and status in (2, 3, 4, 5)):
        error = reports.telling_line(text) or (failure.summary if failure else f"exit status {status}")
        run.outcome, run.error = "failed", _one_line(error)
        run.failures, run.slip = {"": run.error}, causes.is_slip(error)
        run.places = causes.places(text, innermost_first=False)
    return run


def _ended_well(run: Run, text: str, *, by_name: bool, reported: bool) -> Run:
    if not reported and run.kind != "script" and ("running 0 tests" in text or "no tests " in text.lower()):
        return _not_reached(run, "No test ran")
    if run.kind != "script" or not _complains(text):
        run.outcome, run.complete = "passed" if by_name else "unknown", True
    return run


def _complains(text: str) -> bool:
    """Whether a script that lived has printed a failure, or an exception that it caught."""
    return "FAIL" in text or "Error: " in text or reports.crash(text) is not None


def _was_stopped(text: str) -> bool:
    """Whether the run itself was interrupted. A failing test may only quote an interrupt."""
    return any(sign in text for sign in _INTERRUPTED) or text.rstrip().endswith("KeyboardInterrupt")


def _failed(run: Run, report: Report, line: list[Step], checks: dict[int, str], text: str) -> Run:
    form = report.format
    failures = report.failures or {"": reports.telling_line(text, form)}
    outside = [error for error in failures.values() if causes.is_environmental(error)]
    run.missing = next(filter(None, map(causes.missing_module, outside)), "")
    run.places = causes.places(text, innermost_first=form.innermost_first)
    run.places += [file for file in dict.fromkeys(report.files) if file not in run.places][:5]
    own = {name: error for name, error in failures.items() if error not in outside}
    # Where the output was cut, a failure whose error is not shown most likely has the cause of those that are.
    if causes.no_such_test(text) or (outside and not any(own.values())):
        return _not_reached(run, next(filter(None, (*outside, *failures.values())), "No such test"))
    if not report.failures and not report.counted and (why := _why_not_started(line, text)):
        return _not_reached(run, why)
    if form.kind == "script" and causes.is_scripts_own_mistake(own[""], run.places):
        return run
    first = next((name for name, error in own.items() if error), next(iter(own)))
    run.outcome = "failed"
    run.error = _one_line(report.messages.get(first) or own[first] or report.summary.strip("= "))
    run.failures = {name: _one_line(error) if name else run.error for name, error in own.items()}
    errors = [error for error in own.values() if error]
    run.slip = bool(errors) and all(map(causes.is_slip, errors[:1] if form.kind == "build" else errors))
    run.complete = run.kind == "script" or (not outside and _names_all(report, line, checks, text))
    run.passes = [name for name in run.passes if name not in failures]
    return run


def _names_all(report: Report, line: list[Step], checks: dict[int, str], text: str) -> bool:
    """Whether the whole selection ran, and each of its failures was read."""
    form = report.format
    options = [
        word.partition("=")[0] for index in checks for word in line[index].words if word.startswith("-")
    ]
    bundled = any("x" in option and not option.strip("-xvqsl") for option in options)
    if form.stops_early or bundled or any(option in _STOPS_EARLY for option in options):
        return False
    # After `a && b` has failed, b may not have run.
    if not report.named or report.summaries < len(checks) > 1 or any(sign in text for sign in form.stopped):
        return False
    if report.counted:
        return report.named >= report.counted
    piped = any(line[index].joint == "|" or line[index].writes for index in checks)
    return not piped and "truncated" not in text and (bool(report.summary) or form.kind != "test")


def _not_reached(run: Run, why: str) -> Run:
    run.reached, run.error = False, _one_line(why)
    run.missing = run.missing or causes.missing_module(why)
    return run


def _one_line(error: str) -> str:
    return reports.cut(" ".join(error.split()), _LONGEST_ERROR)


def _why_not_started(line: list[Step], text: str) -> str:
    return causes.why_not_started(text, {step.program for step in line if step.program in _QUIET})


def _shows_end(line: list[Step], checks: dict[int, str]) -> bool:
    """Whether the end of each check's output got through its pipe."""
    for index in checks:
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
