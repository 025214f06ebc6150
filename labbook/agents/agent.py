"""What labbook needs of an agent's client. Nothing outside this package knows a client's own shapes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from labbook.agents.events import Event
from labbook.base.project import Project


class Agent(Protocol):
    @property
    def hooks(self) -> Mapping[str, tuple[str, int]]:
        """The client's events that labbook follows, each with its matcher and its timeout in seconds."""

    def settings_files(self, project: Project, main_root: str) -> tuple[str, str, str]:
        """Where hooks are set: for this clone alone, for the user, and in the repository."""

    def folder(self, payload: dict[str, Any]) -> str | None:
        """Where to look for the project."""

    def parse(self, payload: dict[str, Any], project: Project) -> Event | None:
        """None for what labbook does not follow."""

    def reply(self, payload: dict[str, Any], text: str, deny: bool) -> str:
        """What the hook prints to tell the agent something, or to stop its edit."""
