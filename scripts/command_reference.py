"""Write the reference part of docs/commands.md from the commands: .venv/bin/python scripts/command_reference.py"""

from pathlib import Path

import click

from labbook.cli.main import cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
MARKER = "<!-- The rest of this page is written by scripts/command_reference.py. -->"


def sections(group, parent):
    for name, command in sorted(group.commands.items()):
        context = click.Context(command, parent, info_name=name)
        if isinstance(command, click.Group):
            yield from sections(command, context)
            continue
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
        records = (each.get_help_record(context) for each in command.params if each.name != "project")
        rows = [f"| `{flags.replace('|', ', ')}` | {text} |" for flags, text in filter(None, records)]
        table = ["", "| Option | Meaning |", "|---|---|", *rows] if rows else []
        yield "\n".join([f"### `{usage}`", "", " ".join(command.help.split()), *table])


def page():
    """The page as it should be."""
    written_by_hand = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return (
        "\n\n".join([written_by_hand + MARKER, *sections(cli, click.Context(cli, info_name="labbook"))])
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
