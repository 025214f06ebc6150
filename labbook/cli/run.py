"""`labbook run`: run a check, and log the trial that it decides."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import click

from labbook.base.test_files import is_test_file
from labbook.cli.common import call, complete_path, from_here
from labbook.cli.write import private_option, session_option

_OUTPUT_KEPT = 200_000


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "--message", required=True, help="What you changed.")
@click.option(
    "-c",
    "--component",
    shell_complete=complete_path,
    help="Default: the uncommitted file that was changed last, tests aside.",
)
@click.option("--lesson", help="What the next attempt should know.")
@session_option
@private_option
@click.argument("command", nargs=-1, required=True, shell_complete=complete_path)
def run(
    message: str,
    component: str | None,
    lesson: str | None,
    session_id: str | None,
    private: bool,
    command: tuple[str, ...],
) -> None:
    """Run a command, and log a trial with its outcome, error and diff. Exits as the command does."""
    from labbook.shell.outcomes import read_chosen_check

    # The command may take an hour, so what would keep its trial from being logged is refused first.
    if not message.strip():
        raise click.UsageError("--message is empty; say what you changed.")
    underway = call("underway", session_id=session_id)
    changed = sorted(underway["changed_files"], key=is_test_file)
    if not component and not changed:
        raise click.UsageError("No file has uncommitted changes. Name what you changed with --component.")
    component = from_here(component) if component else changed[0]
    diff = call("uncommitted_diff", component=component)["text"]  # The files may change while it runs.
    code, output = _execute(command)
    outcome, error = read_chosen_check(shlex.join(command), output, code)
    if outcome == "unknown":
        click.echo("The command gave no verdict on the change, so no trial was logged.", err=True)
        raise SystemExit(code)
    logged = call(
        "log_trial",
        component=component,
        change_description=message,
        outcome="failure" if outcome == "failed" else "success",
        error_summary=error,
        key_learning=lesson,
        session_id=underway["session_id"],
        private=private,
    )
    call("keep_diff", trial_id=logged["trial_id"], diff=diff)
    click.echo(logged["message"], err=True)
    raise SystemExit(code)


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
    kept = b""
    try:
        with process:
            while process.stdout and (chunk := os.read(process.stdout.fileno(), 65_536)):
                _relay(chunk)
                kept = (kept + chunk)[-_OUTPUT_KEPT:]
    finally:
        signal.signal(signal.SIGINT, handler)
    code = -interrupts[0] if interrupts else process.returncode
    return (128 - code if code < 0 else code), kept.decode("utf-8", "replace")


def _relay(chunk: bytes) -> None:
    with suppress(BrokenPipeError):  # After `| head` has left, the trial still has an outcome.
        while chunk:
            chunk = chunk[os.write(sys.stdout.fileno(), chunk) :]
