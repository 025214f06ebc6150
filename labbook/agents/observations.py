"""Reduces a command to what it shows of this machine."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from labbook.base.project import Project
    from labbook.shell.outcomes import Run


def observe(
    line: str, output: str, exit_code: int | None, folder: str, project: Project, run: Run | None
) -> dict[str, Any]:
    return {}
