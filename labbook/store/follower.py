"""How an index keeps up with the memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from labbook.notebook.records import Record


@dataclass(frozen=True)
class Change:
    """A corrected record is in both lists: as it read before, and as it reads now, under the same key."""

    added: Sequence[Record]
    removed: Sequence[Record]
    # The ids that this clone has forgotten, given after each `forget`. No trace of them may stay on disk.
    erased: frozenset[int] = frozenset()


class Follower(Protocol):
    def follow(self, change: Change) -> None:
        """Runs under the store's lock, ahead of every answer, so slow work must be put off."""
