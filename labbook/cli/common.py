"""What the commands share: the project option, the way to the service, and output."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from labbook.base.project import Project, find_project
from labbook.client import Client
from labbook.errors import InputError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def complete_path(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return click.Path().shell_complete(context, parameter, typed)


def complete_from(*words: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """For values that the service checks, since it forgives more spellings than a `click.Choice`."""
    return lambda _context, _parameter, typed: [word for word in words if word.startswith(typed)]


def _remember_project(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["project"] = value


def project_option() -> click.Option:
    """Accepted before or after the command's name."""
    return click.Option(
        ["--project"],
        metavar="FOLDER",
        expose_value=False,
        shell_complete=click.Path(file_okay=False).shell_complete,
        callback=_remember_project,
        help="The project. Default: LABBOOK_PROJECT, else the git work tree around this folder.",
    )


def locator() -> Callable[[], Project]:
    named = click.get_current_context().meta.get("project")
    return lambda: find_project(named)


def project() -> Project:
    return locator()()


@contextmanager
def _connected() -> Iterator[Client]:
    with closing(Client(locator())) as client:
        try:
            yield client
        except InputError as error:
            raise InputError(_in_own_words(str(error))) from None


def call(operation: str, /, **arguments: Any) -> Any:
    with _connected() as client:
        return client.call(operation, arguments, warn=lambda text: click.echo(text, err=True))


def call_slowly(label: str, operation: str, /, **arguments: Any) -> Any:
    """The same, with a progress bar."""
    from labbook.cli.output import progress_bar

    with _connected() as client, progress_bar(label) as progress:
        return client.call(operation, arguments, progress)


def from_here(name: str) -> str:
    """The service reads names from the project's root, but a person types them from where they are."""
    path, separator, symbol = name.partition("::")
    inside = os.path.exists(path) and f"{os.path.realpath(path)}{os.sep}".startswith(project().root + os.sep)
    return os.path.abspath(path) + separator + symbol if inside else name


def _in_own_words(message: str) -> str:
    """The service starts a complaint with its own name for an argument, which nobody typed here."""
    names = {
        each.name: max(each.opts, key=len) if isinstance(each, click.Option) else each.human_readable_name
        for each in click.get_current_context().command.params
    }
    return re.sub(
        r"^\w+(?= (is|has|should|must|#\d+) )", lambda found: names.get(found[0], found[0]), message
    )


def echo_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))
