"""Finds the checks in a finished command line, with the part of the output that belongs to each."""

from __future__ import annotations

import re

from labbook.shell.commands import (
    Step,
    folders,
    inline_script,
    is_script,
    may_check,
    prints_files,
    programs,
    runner,
    script_file,
    steps,
    unwrapped,
)
from labbook.shell.results import Run

__all__ = ["Run", "programs", "read_chosen_check", "read_run", "read_runs"]

# What git prints at a stash and at its pop.
_STASH_MESSAGES = {
    "push": ("Saved working directory and index state", "No local changes to save"),
    "pop": ("Dropped refs/stash@", "Dropped stash@", "no changes added to commit", "Changes not staged for"),
}
_LONGEST_INLINE = 120


def read_runs(command: str, output: str, exit_code: int | None, folder: str = "") -> list[Run]:
    """The checks of a command line, in order.

    `exit_code` is the whole line's, and None if the line did not finish. `folder` is where the line began:
    with it, `cd /repo && pytest` and `pytest` in /repo are the same check.
    """
    return _read(command, output, exit_code, folder, apart=True)


def read_run(command: str, output: str, exit_code: int | None) -> Run | None:
    """The line's last verdict, or None if it checks nothing, as a script that only prints values does.

    Several checks make one run, whose runner is "mypy + pytest" and which fails if any of them does.
    """
    runs = _read(command, output, exit_code, "", apart=False)
    run = runs[-1] if runs else None
    by_name = any(map(runner, steps(command))) if run and run.kind == "script" else True
    return run if run and (by_name or run.outcome != "unknown" or not run.reached) else None


def read_chosen_check(command: str, output: str, exit_code: int) -> tuple[str, str]:
    """The outcome and the error of a command that the user chose as the check, known to us or not."""
    from labbook.shell.verdicts import NO_VERDICT

    run = read_run(command, output, exit_code)
    unclear = run and run.outcome == "unknown" and (run.kind != "script" or not run.reached)
    if exit_code in NO_VERDICT or (exit_code and unclear):
        return "unknown", ""
    if run and run.outcome == "failed":
        return "failed", run.error
    if not exit_code:
        return "passed", ""
    last_line = next((line.strip() for line in reversed(output.splitlines()) if line.strip()), "")
    return "failed", f"Exit status {exit_code}: {last_line[:2000]}".removesuffix(": ")


def _read(command: str, output: str, exit_code: int | None, folder: str, *, apart: bool) -> list[Run]:
    line = steps(command)
    checks = {index: name for index, step in enumerate(line) if (name := runner(step))}
    if not checks and not any(map(may_check, line)):
        return []
    from labbook.shell import effects, reports, verdicts  # Loaded late, since most commands are not checks.

    text = reports.tidy(output)
    scripts = False
    if not checks:
        checks, scripts = _known_by_output(line, text, exit_code)
    if not checks:
        return []
    stashes = {index: action for index, step in enumerate(line) if (action := effects.stash_action(step))}
    # The stashes and pops of a line cut it into stretches, each of which sees other code.
    stretches: list[dict[int, str]] = [{} for _ in range(len(stashes) + 1)]
    for index, name in checks.items():
        stretches[sum(at < index for at in stashes)][index] = name
    texts = _texts(text, list(stashes.values()), stretches)
    where = folders(line, folder)
    runs = []
    for number, stretch in enumerate(stretches):
        if not stretch:
            continue
        judged = verdicts.judge(
            line,
            stretch,
            texts[number] if texts else "",
            exit_code if texts else None,
            scripts=scripts,
            apart=apart,
        )
        for run, indexes in judged:
            _identify(
                run, [(line[index], stretch[index], where[index]) for index in indexes], scripts=scripts
            )
            _place_in_line(run, line, indexes, stashes)
            run.variables = _variables(command)
            runs.append(run)
    return runs


def _known_by_output(line: list[Step], text: str, exit_code: int | None) -> tuple[dict[int, str], bool]:
    """The checks of a line that names no runner, and whether they are only scripts."""
    from labbook.shell import reports

    others = [index for index, step in enumerate(line) if may_check(step)]
    # Python at the end of a pipe reads the first program's output, and `cat` may have printed an old report.
    others = [index for index in others if not index or line[index - 1].joint != "|"] or others
    scripts = {index: _script_name(line[index]) for index in others if is_script(line[index])}
    if prints_files(line):
        return (scripts if exit_code or not reports.crash(text) else {}), True
    found = reports.read(text, [])
    if any(each.summary or (exit_code and each.format.kind != "test") for each in found):
        inner = {index: step for index in others if (step := unwrapped(line[index]))}
        for index, step in inner.items():
            line[index] = step
        named = {index: runner(step) or "" for index, step in inner.items()}
        return named or scripts or {index: line[index].program for index in others}, False
    if not scripts and reports.crash(text):
        scripts = {others[-1]: line[others[-1]].program}
    return scripts, True


def _script_name(step: Step) -> str:
    return script_file(step).rpartition("/")[2] or step.program


def _texts(text: str, actions: list[str], stretches: list[dict[int, str]]) -> list[str] | None:
    """The output of each stretch, or None if it cannot be told apart."""
    from labbook.shell import reports

    used = [number for number, stretch in enumerate(stretches) if stretch]
    if len(used) == 1:
        return [text] * len(stretches)
    texts = []
    for number, action in enumerate(actions):
        found = next((at for message in _STASH_MESSAGES[action] if (at := text.find(message)) >= 0), -1)
        if found < 0 and used[0] <= number < used[-1]:
            return None
        if found < 0:
            found = 0 if number < used[0] else len(text)
        texts.append(text[:found])
        text = text[found:].partition("\n")[2] if found or text.startswith(_STASH_MESSAGES[action]) else text
    texts.append(text)
    # Where standard error comes after all of standard output, a report lands in a stretch that is not its own.
    summaries = [max((each.summaries for each in reports.read(part, [])), default=0) for part in texts]
    stray = any(summaries[n] or reports.crash(texts[n]) for n in range(len(texts)) if n not in used)
    lopsided = min(summaries[n] for n in used) == 0 and max(summaries) > 1
    return None if stray or lopsided else texts


def _variables(command: str) -> str:
    """Their values may be secrets, which even a digest could give away."""
    from labbook.shell.selection import digest

    names = re.findall(r"(?<![\w-])([A-Z][A-Z\d_]*+)=", command) if "=" in command else []
    return digest(*sorted(set(names))) if names else ""


def _identify(run: Run, checks: list[tuple[Step, str, str]], *, scripts: bool) -> None:
    from labbook.shell.reports import cut
    from labbook.shell.selection import digest, select

    run.runner = " + ".join(dict.fromkeys(name for _, name, _ in checks))
    shown = (
        cut(" ".join((step.text + " " + step.heredoc).split()), _LONGEST_INLINE)
        if inline_script(step)
        else step.text
        for step, _, _ in checks
    )
    run.command = " && ".join(dict.fromkeys(shown))
    chosen = [select(step, name, folder, is_script=scripts) for step, name, folder in checks]
    setups = sorted({setup for setup, _ in chosen})
    if len(setups) == 1:
        run.setup = setups[0]
        if run.kind == "test":
            run.whole_setup = select(*checks[0], is_script=scripts, whole=True)[0]
        everything = any(not targets for _, targets in chosen)
        run.targets = [] if everything else sorted({target for _, targets in chosen for target in targets})
    else:
        run.setup = digest(*sorted(digest(setup, *targets) for setup, targets in chosen))
    run.identity = digest(run.setup, *run.targets)


def _place_in_line(run: Run, line: list[Step], indexes: list[int], stashes: dict[int, str]) -> None:
    from labbook.shell.effects import may_change_source

    changing = {
        index for index, step in enumerate(line) if may_change_source(step, is_check=index in indexes)
    }
    waiting: list[int] = []
    for index, action in stashes.items():
        if action == "push":
            waiting.append(index)
        elif waiting:
            waiting.pop()
        else:
            changing.add(index)
        if index < indexes[0]:
            run.stashed = bool(waiting)
    changing.update(waiting)
    # A check that itself rewrites files, as `ruff check --fix` does, counts on both sides.
    run.changes_before = any(index <= indexes[-1] for index in changing)
    run.changes_after = any(index >= indexes[0] for index in changing)
