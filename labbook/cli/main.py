"""Gathers the commands. Their modules import little, so that `--help` and `mcp` start quickly."""

from __future__ import annotations

import io
import sys
from typing import Any

import click

from labbook import __version__
from labbook.cli import doctor, imports, install, memory, read, run, service, setup, ui, write  # noqa: F401
from labbook.cli.common import project_option
from labbook.errors import LabbookError


class _Labbook(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")  # A legacy code page has no ✅.
        try:
            return super().invoke(context)
        except LabbookError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Labbook, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Local memory that keeps a coding agent from repeating a failed approach.

    With no command and a pipe for input, this serves MCP.
    """
    if context.invoked_subcommand is None:
        if sys.stdin.isatty():
            click.echo(context.get_help())
        else:
            context.invoke(service.mcp)


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes labbook's commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(cli, {}, "labbook", "_LABBOOK_COMPLETE", f"{shell}_source")


def _accept_project(command: click.Command) -> None:
    command.params.append(project_option())
    for each in getattr(command, "commands", {}).values():
        _accept_project(each)


for _command in (
    *read.COMMANDS,
    *write.COMMANDS,
    run.run,
    ui.ui,
    *memory.COMMANDS,
    *service.COMMANDS,
    *setup.COMMANDS,
    doctor.doctor,
    install.install,
):
    cli.add_command(_command)
_accept_project(cli)
