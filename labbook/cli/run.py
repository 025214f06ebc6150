"""`labbook run`: run a check, and log the trial that it decides."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys

import click

from labbook.cli.common import call, from_here
from labbook.cli.write import private_option, session_option

_OUTPUT_KEPT = 200_000


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "--message", required=True, help="What you changed.")
@click.option("-c", "--component", help="Default: the uncommitted file that was changed last, tests aside.")
@click.option("--lesson", help="What the next attempt should know.")
@session_option
@private_option
@click.argument("command", nargs=-1, required=True)
def run(
    message: str,
    component: str | None,
    lesson: str | None,
    session_id: str | None,
    private: bool,
    command: tuple[str, ...],
) -> None:
    """Run a command, and log a trial with its outcome, error and edit. Exits as the command does."""
    from labbook.capture.outcomes import read_run

    underway = call("underway")
    changed = sorted(underway["changed_files"], key=lambda path: "test" in path.lower())
    if not component and not changed:
        raise click.UsageError("No file has uncommitted changes. Name what you changed with --component.")
    code, output = _execute(command)
    found = read_run(shlex.join(command), output, code)
    # Interrupted, timed out or never started: that says nothing about the change.
    if code in (124, 126, 127, 130, 137, 143) or (code and found and found.outcome == "unknown"):
        click.echo("The command gave no verdict on the change, so no trial was logged.", err=True)
        raise SystemExit(code)
    failed = bool(code) or bool(found and found.outcome == "failed")
    last_line = next((line.strip() for line in reversed(output.splitlines()) if line.strip()), "")
    error = (found and found.error) or f"Exit status {code}: {last_line[:2000]}".removesuffix(": ")
    logged = call(
        "log_trial",
        component=from_here(component) if component else changed[0],
        change_description=message,
        outcome="failure" if failed else "success",
        error_summary=error if failed else "",
        key_learning=lesson,
        session_id=session_id or underway["session_id"],
        private=private,
    )
    click.echo(logged["message"], err=True)
    raise SystemExit(code)


def _execute(command: tuple[str, ...]) -> tuple[int, str]:
    """Show the output as it comes, and return the status as a shell would, with the output's end."""
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        click.echo(f"Cannot run {command[0]}: {error.strerror}.", err=True)
        return 127, ""
    kept = b""
    with process:
        while process.stdout and (chunk := os.read(process.stdout.fileno(), 65_536)):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            kept = (kept + chunk)[-_OUTPUT_KEPT:]
    return 128 - process.returncode if process.returncode < 0 else process.returncode, kept.decode(
        "utf-8", "replace"
    )
