"""What the commands share: the project option, the way to the service, and output."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from labbook.project import Project, find_project
from labbook.service.client import Client

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def _remember_project(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["project"] = value


def project_option() -> click.Option:
    """Accepted before or after the command's name."""
    return click.Option(
        ["--project"],
        metavar="FOLDER",
        expose_value=False,
        callback=_remember_project,
        help="The project. Default: LABBOOK_PROJECT, else the git work tree around this folder.",
    )


def locator() -> Callable[[], Project]:
    named = click.get_current_context().meta.get("project")
    return lambda: find_project(named)


def project() -> Project:
    return locator()()


def call(operation: str, /, **arguments: Any) -> Any:
    with closing(Client(locator())) as client:
        return client.call(operation, arguments)


def call_slowly(label: str, operation: str, /, **arguments: Any) -> Any:
    """The same, with a progress bar."""
    from labbook.cli.output import progress_bar

    with closing(Client(locator())) as client, progress_bar(label) as progress:
        return client.call(operation, arguments, progress)


def from_here(name: str) -> str:
    """The service reads names from the project's root, but a person types them from where they are."""
    path, separator, symbol = name.partition("::")
    inside = os.path.exists(path) and f"{os.path.realpath(path)}{os.sep}".startswith(project().root + os.sep)
    return os.path.abspath(path) + separator + symbol if inside else name


def echo_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))
