"""Commands that read the notebook."""

from __future__ import annotations

import click

from labbook.cli.common import call


@click.command()
@click.option(
    "--write", is_flag=True, help="Write the log and the shared records afresh, as after a conflict."
)
def log(write: bool) -> None:
    """Print the experiment log."""
    click.echo(call("write_log")["message"] if write else call("read_log")["text"])


COMMANDS = (log,)
