"""What commands have shown of this machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from labbook.agents.events import Event
from labbook.base.settings import Settings
from labbook.store.follower import Change
from labbook.store.store import Store
from labbook.store.writer import Writer


class Environment:
    """Callers hold the store's lock."""

    def __init__(self, store: Store, settings: Callable[[], Settings]) -> None:
        self.revision = 0  # grows whenever the briefing's lines may have changed

    def take(self, writer: Writer, events: Sequence[Event]) -> None:
        pass

    def follow(self, change: Change) -> None:
        pass

    def notes(self, conversation: str) -> list[tuple[str, str]]:
        """A key and a text for each thing to tell about this context's latest command."""
        return []

    def lines(self) -> list[str]:
        """For the briefing."""
        return []
