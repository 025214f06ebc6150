"""The `labbook` command."""

from __future__ import annotations


def main() -> None:
    from labbook.cli.main import cli

    cli(prog_name="labbook")


if __name__ == "__main__":
    main()
