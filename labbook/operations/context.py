"""What an operation is given: the caller's work tree, the memory, and a safe way to write."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from labbook.base.project import Project
from labbook.base.redact import redact, redact_named
from labbook.base.settings import load_settings
from labbook.errors import InputError
from labbook.notebook.check import History
from labbook.notebook.components import file_of, normalize
from labbook.notebook.memory import Memory, Work
from labbook.notebook.records import Decision, Record, Session, Trial, order
from labbook.notebook.text import plain

if TYPE_CHECKING:
    from labbook.operations.app import Lab
    from labbook.store.worktree import WorkTree

R = TypeVar("R", bound=Record)

REDACTED = "A secret was redacted before anything was stored."
_CANDIDATES = 5
_FIRST_ID = 100_000_000


class Context:
    tree: WorkTree  # set by `locked`

    def __init__(
        self, lab: Lab, project: Project, request: str, session_id: int, progress: Callable[[int, int], None]
    ) -> None:
        self.lab, self.project, self.progress = lab, project, progress
        self.session_id = session_id  # the caller's latest, which its door remembers
        self.notes: list[str] = []
        self.caveat = ""  # for a result that has no room for it, such as an empty list
        self.request = request
        self.read_only = False
        self._caught_up = False

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.lab.entered(self.project) as self.tree:
            if not self._caught_up:
                self._caught_up = True
                self.lab.catch_up(self)
            yield

    @property
    def memory(self) -> Memory:
        return self.lab.memory

    def clean(self, text: str, *, shorten: bool = True) -> str:
        """Redact secrets, and shorten the paths that would give away a user's name."""
        redacted = redact(text)
        if redacted != text:
            self.note(REDACTED)
        if shorten:
            places = [(root, ".") for root in sorted(self.lab.visible.trees, key=len, reverse=True)]
            home = os.path.expanduser("~")
            for path, short in (*places, (home, "~"), (os.path.realpath(home), "~")):
                if len(path) > 1 and path in redacted:
                    redacted = re.sub(rf"(?<![\w.~-]){re.escape(path)}(?![\w-]|\.\w)", short, redacted)
        return redacted

    def fact_value(self, name: str, value: str) -> str:
        """A fact's name can be what shows its value to be a secret."""
        safe = redact_named(name, value)
        if safe != value:
            self.note(REDACTED)
        return safe

    def component(self, spelling: str) -> str:
        """The name under which a component is stored."""
        roots = list(self.lab.visible.trees)
        # Redacted first, since a secret's surroundings are what gives it away.
        name = normalize(self.clean(spelling, shorten=False), roots)
        if os.path.isabs(name) or name.startswith("~/"):
            # The project may have been reached through a symbolic link.
            real = normalize(os.path.realpath(os.path.expanduser(name.replace("\0", ""))), roots)
            name = name if os.path.isabs(real) else real
        return self.clean(name if "::" in name else file_of(name, self.tree) or name)

    def note(self, text: str) -> None:
        if text and text not in self.notes:
            self.notes.append(text)

    def message(self, text: str) -> str:
        return " ".join((text if text.endswith(".") or not self.notes else f"{text}.", *self.notes))

    def refusal(self, reason: str) -> InputError:
        return InputError(reason if self.read_only else f"{reason} Nothing was stored.")

    def draft(self, kind: type[R], *, shorten: bool = True, **values: Any) -> R:
        cleaned = {k: self.clean(v, shorten=shorten) if isinstance(v, str) else v for k, v in values.items()}
        return self.lab.draft(kind, self.tree, **cleaned)

    def place_beside(self, record: Record, *others: Record) -> dict[str, Any]:
        """The fields of a record that speaks of these, so that it is published only where one of them is."""
        tree = self.tree
        here = ("", tree.git.head().branch)
        if record.private or any(
            # Another clone's branch may have the same name as this one.
            (each.branch in here and each.key in self.memory.own and not each.follows_id)
            or each.key in tree.shared.contents.records
            or self.lab.visible.is_on_default_branch(each)
            for each in (record, *others)
        ):
            return {"private": record.private}
        if load_settings(tree.root).share:
            self.note(f"This branch's log lacks #{record.id}, so this waits for a write on one that has it.")
        return {"branch": record.branch, "follows_id": record.id}

    def replayed(self, kind: type[R]) -> R | None:
        """What an earlier try of this very call stored, if its answer was lost."""
        record = self.lab.journal.written_for(self.request)
        if isinstance(record, kind):
            self.publish()
            return record
        return None

    def commit(self, *records: Record) -> None:
        self.lab.commit(records, self.request)
        if not all(record.private for record in records):
            self.publish(records)

    def publish(self, fresh: Sequence[Record] = ()) -> None:
        self.note(self.lab.publisher.publish(self.tree, self.memory, fresh))

    def write(self, kind: type[R], **values: Any) -> R:
        """Store one record, once, however often the call is tried."""
        record = self.replayed(kind)
        if record is None:
            self.commit(record := self.draft(kind, **values))
        return record

    def find(self, kind: type[R], number: int, argument: str) -> list[R]:
        """The records with this id, which is nearly always one."""
        held = self.memory.by_id.get(number, [])
        if found := [record for record in held if isinstance(record, kind)]:
            return found
        if number < _FIRST_ID:
            # An id from claude-labbook holds on the clone that imported it.
            origin = f"claude-labbook:{kind.kind}:{number}"
            own = (each for key, each in self.memory.records.items() if key in self.memory.own)
            if found := [each for each in own if each.origin == origin and isinstance(each, kind)]:
                return found
        # The agent may have seen a captured trial that has since been logged.
        later = self.memory.by_id.get(self.memory.current_id(number), [])
        if found := [each for each in later if isinstance(each, kind)]:
            return found
        problem = (
            f"is a {held[0].kind}"
            if held
            else "was forgotten"
            if number in self.memory.forgotten
            else "is unknown"
        )
        latest = (each for each in reversed(self.memory.records.values()) if isinstance(each, kind))
        named = [f"#{each.id} ({_title(each)})" for each, _ in zip(latest, range(_CANDIDATES), strict=False)]
        noun = kind.kind or "record"
        offer = f"The latest {noun}s are {', '.join(named)}." if named else f"There is no {noun} yet."
        raise self.refusal(f"{argument} #{number} {problem}. {offer}")

    def work(self, session_id: int) -> Work:
        """A session, even one known only by its trials."""
        work = self.memory.works.get(session_id)
        if work and work.id and work.trials:
            return work
        return self.memory.works[self.find(Session, session_id, "session_id")[0].id]

    def history(self, component: str, names: Sequence[str]) -> History:
        """The trials and standing decisions on these components, as the graph has them."""
        memory = self.memory
        edges = ("MODIFIES", "APPLIES_TO") if memory.decisions else ("MODIFIES",)
        pairs = self.lab.graph.read(
            memory, lambda graph: [p for edge in edges for p in graph.pointing_at(edge, names)]
        )
        records = sorted({memory.records[key] for key, _ in pairs}, key=order, reverse=True)
        decisions = [each for each in records if isinstance(each, Decision) and memory.standing(each)]
        return History(component, [each for each in records if isinstance(each, Trial)], decisions)


def _title(record: Record) -> str:
    named = (getattr(record, field, "") for field in ("name", "change_description", "decision"))
    return plain(next(filter(None, named), record.kind), 60)
