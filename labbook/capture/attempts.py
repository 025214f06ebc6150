"""An attempt is one agent's edits between two of its checks. A check is a run, with the code that it saw."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from labbook.edits.changes import Change
from labbook.edits.fingerprint import Hunk
from labbook.shell.results import Run

GIVEN_UP = ("undone", "replaced")
BY_AUTHOR = (*GIVEN_UP, "mended")


@dataclass
class Attempt:
    key: str
    author: str  # the agent's context; empty where it is not known
    began: float  # its first edit
    at: float  # when a check, or another agent's edit, ended it
    changes: list[Change]
    scratch: list[str] = field(default_factory=list)  # those of its files that only serve to try something
    before: dict[str, str] = field(default_factory=dict)  # the digest of each file without it
    after: dict[str, str] = field(default_factory=dict)
    diff: str = ""
    branch: str = ""
    commit: str = ""  # the latest that is known to lack it
    stashes: int = 0  # grows with each stash
    session_id: int = 0
    gone: list[str] = field(default_factory=list)  # the names of its changes that are no longer in the files
    # Why they are gone: "undone", "replaced" or "mended" by its author, "lost" in another way, or set "aside".
    # Else "" at first, "back" once they have come back, and "kept" once they are committed.
    fate: str = ""
    trial_id: int = 0
    objection: str = ""  # what the user said against it
    is_final: bool = False  # an agent or a person has had the last word on it

    @property
    def paths(self) -> list[str]:
        return paths_of(self.changes)

    @property
    def names(self) -> set[str]:
        return set(map(name_of, self.changes))

    @property
    def taken_out(self) -> list[Change]:
        """Its changes that are gone, other than those to scratch files."""
        return [each for each in self.changes if name_of(each) in self.gone and each.path not in self.scratch]

    def without_scratch(self, names: set[str]) -> set[str]:
        """Tidying a script away says nothing of the edit that it tried."""
        return {name for name in names if path_in(name) not in self.scratch}

    def is_by(self, context: str) -> bool:
        return self.author in (context, "")


@dataclass
class Check:
    author: str
    at: float
    run: Run
    present: list[str]  # the names of the attempts' changes that it saw
    files: dict[str, str] = field(
        default_factory=dict
    )  # the digest of each file that differed from the commit
    unsure: list[str] = field(default_factory=list)  # the files that were edited while it ran
    is_bare: bool = False  # it saw no agent's uncommitted change to the project's own code
    # Rises when the code changes by no agent's edit, as by a pull. Only checks of one era can be compared.
    era: int = 0
    commit: str = ""


def name_of(change: Change) -> str:
    """The same for the same change, whatever lines are around it."""
    return f"{_without_neighbours(change.hunk)} {change.path}"


@lru_cache(maxsize=8192)
def _without_neighbours(encoded: str) -> str:
    hunk = Hunk.decode(encoded)
    return f"{hunk.scope:08x}{hunk.literal.added:08x}{hunk.literal.removed:08x}"


def path_in(name: str) -> str:
    return name.partition(" ")[2]


def place_of(name: str) -> tuple[str, str]:
    """The file and the function or block that a change is in."""
    return path_in(name), name[:8]


def paths_of(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(change.path for change in changes))


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()


def is_named(path: str, texts: Iterable[str]) -> bool:
    """Whether a command, a test's name or a traceback speaks of this file, by its path or as a module."""
    stem = path.rpartition("/")[2].partition(".")[0]
    return bool(stem) and any(re.search(rf"(?<![\w-]){re.escape(stem)}(?![\w-])", text) for text in texts)


def is_among(path: str, places: Iterable[str]) -> bool:
    """A traceback may name a file from another folder, or by its path in a container."""
    spellings = (each.replace("\\", "/").removeprefix("./") for each in places)
    return any(f"/{each}".endswith(f"/{path}") or path.endswith(f"/{each}") for each in spellings)
