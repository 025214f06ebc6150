"""`labbook run`: run a check, and log the trial that it decides."""

from __future__ import annotations

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import click

from labbook.base.test_files import is_test_file
from labbook.cli.common import call, complete_path, from_here
from labbook.cli.write import private_option, session_option, usage_of

_OUTPUT_KEPT = 20_000_000  # for metrics, which may be printed anywhere
_OUTPUT_JUDGED = 200_000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "--message", required=True, help="What you changed.")
@click.option(
    "-c",
    "--component",
    shell_complete=complete_path,
    help="Default: the uncommitted file that was changed last, tests aside.",
)
@click.option("--lesson", help="What the next attempt should know.")
@click.option("--why", help="Why you expect it to work.")
@click.option(
    "--metric",
    "metrics",
    metavar="NAME=REGEX",
    multiple=True,
    help="Read a number from the output: the first group of the last match. May be repeated.",
)
@click.option(
    "--noise",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="How far from the best a number may be and count as neither better nor worse. Default: 0.",
)
@session_option
@private_option
@click.argument("command", nargs=-1, required=True, shell_complete=complete_path)
def run(
    message: str,
    component: str | None,
    lesson: str | None,
    why: str | None,
    metrics: tuple[str, ...],
    noise: float,
    session_id: str | None,
    private: bool,
    command: tuple[str, ...],
) -> None:
    """Run a command, and log a trial with its outcome, error and diff. Exits as the command does."""
    from labbook.shell.outcomes import read_chosen_check

    # The command may take an hour, so what would keep its trial from being logged is refused first.
    if not message.strip():
        raise click.UsageError("--message is empty; say what you changed.")
    if math.isnan(noise):
        raise click.UsageError("--noise must be a number from 0 to 100.")
    with usage_of("--metric"):
        patterns = _patterns(metrics)
    underway = call("underway", session_id=session_id, metrics=dict.fromkeys(patterns, 0))
    changed = sorted(underway["changed_files"], key=is_test_file)
    if not component and not changed:
        raise click.UsageError("No file has uncommitted changes. Name what you changed with --component.")
    component = from_here(component) if component else changed[0]
    diff = call("uncommitted_diff", component=component)["text"]  # The files may change while it runs.
    code, output = _execute(command)
    outcome, error = read_chosen_check(shlex.join(command), output[-_OUTPUT_JUDGED:], code)
    if outcome == "unknown":
        click.echo("The command gave no verdict on the change, so no trial was logged.", err=True)
        raise SystemExit(code)
    values = _read_metrics(patterns, output)
    outcome = "failure" if outcome == "failed" else "success"
    if patterns and outcome == "success":
        unread = [name for name in patterns if name not in values]
        weighed = call("weigh", session_id=underway["session_id"], metrics=values, unread=unread, noise=noise)
        outcome, error = weighed["outcome"], weighed["error"]
    logged = call(
        "log_trial",
        component=component,
        change_description=message,
        outcome=outcome,
        rationale=why,
        metrics=values,
        error_summary=error,
        key_learning=lesson,
        session_id=underway["session_id"],
        private=private,
    )
    call("keep_diff", trial_id=logged["trial_id"], diff=diff)
    click.echo(logged["message"], err=True)
    raise SystemExit(code)


def _patterns(options: tuple[str, ...]) -> dict[str, re.Pattern[str]]:
    patterns = {}
    for option in options:
        name, _, pattern = option.partition("=")
        if not pattern:
            raise ValueError(f"must be NAME=REGEX, such as 'p50_us=p50: (\\S+)', not {option!r:.60}")
        if (name := name.strip()) in patterns:
            raise ValueError(f"has {name!r:.70} twice")
        try:
            patterns[name] = re.compile(pattern, re.MULTILINE)
        except re.error as error:
            raise ValueError(f"has a broken pattern for {name!r:.70}: {error}") from None
    return patterns


def _read_metrics(patterns: dict[str, re.Pattern[str]], output: str) -> dict[str, float]:
    """A metric that cannot be read is reported and left out, since the run itself is still worth logging."""
    from labbook.notebook.metrics import parse_metrics

    values: dict[str, float] = {}
    for name, pattern in patterns.items():
        found = pattern.findall(re.sub(r"\r\n?", "\n", click.unstyle(output)))
        if not found:
            click.echo(f"--metric {name}: the pattern matches nothing in the output.", err=True)
            continue
        text = (found[-1][0] if pattern.groups > 1 else found[-1]).strip()
        try:
            number = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
            values |= parse_metrics([f"{name}={float(number)}"])
        except ValueError:
            click.echo(
                f"--metric {name}: the pattern gives {text!r:.60}, which is no finite number.", err=True
            )
    return values


def _execute(command: tuple[str, ...]) -> tuple[int, str]:
    """Show the output as it comes, and return the status as a shell would, with the output's end."""
    # Windows finds `npm.cmd` only by its full name.
    program = (os.name == "nt" and shutil.which(command[0])) or command[0]
    try:
        process = subprocess.Popen((program, *command[1:]), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        hint = " For a shell line, use: -- sh -c '…'" if " " in program else ""
        click.echo(f"Cannot run {program}: {error.strerror}.{hint}", err=True)
        return 127, ""
    # Ctrl-C reaches the command too, which may have cleaning up to do and a summary to print.
    interrupts: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    kept = bytearray()
    try:
        with process:
            while process.stdout and (chunk := os.read(process.stdout.fileno(), 65_536)):
                _relay(chunk)
                kept += chunk
                del kept[:-_OUTPUT_KEPT]
    finally:
        signal.signal(signal.SIGINT, handler)
    code = -interrupts[0] if interrupts else process.returncode
    return (128 - code if code < 0 else code), kept.decode("utf-8", "replace")


def _relay(chunk: bytes) -> None:
    with suppress(BrokenPipeError):  # After `| head` has left, the trial still has an outcome.
        while chunk:
            chunk = chunk[os.write(sys.stdout.fileno(), chunk) :]
