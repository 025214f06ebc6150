"""Keeps the graph equal to the memory, and rebuilds it whenever Kuzu complains."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from labbook.graph.database import Graph, Rows
from labbook.graph.filemap import FileMap
from labbook.notebook.memory import Memory, Work
from labbook.notebook.records import Amendment, Decision, Episode, Fact, Note, Record, Session, Status, Trial

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Projection:
    def __init__(self, store: Path) -> None:
        self._graph = Graph(store / "graph")
        self._memory: Memory | None = None
        self._components: set[str] = set()
        self.files: FileMap | None = None
        self._first_use = True

    def read(self, memory: Memory, query: Callable[[Graph], T]) -> T:
        try:
            self.sync(memory)
            return query(self._graph)
        except (RuntimeError, IndexError):
            _log.exception("the graph failed, so it is being rebuilt")
            self._memory = None
            self.sync(memory)
            return query(self._graph)

    def sync(self, memory: Memory) -> None:
        if memory is self._memory and self._graph.intact():
            return
        self._memory = None
        reusable, self._first_use = self._first_use and self._graph.reopen(_digest(memory)), False
        if reusable:
            self._components = set(memory.components.names)
        else:
            self._components = set()
            self._graph.rebuild(self._rows(memory, memory.records.values()))
            if self.files:
                self._graph.set_files(self.files.rows, self.files.edges(self._components))
        self._memory = memory

    def add(self, memory: Memory, records: Sequence[Record]) -> None:
        """Take in records that `memory` has just been extended with. The journal has them, so this never fails."""
        try:
            if memory is self._memory and not any(_takes_away(each, memory) for each in records):
                rows = self._rows(memory, records)
                if self.files:
                    rows.edges["MAPS_TO"] = self.files.edges(rows.nodes["Component"])
                self._graph.add(rows)
            else:
                self._memory = None
                self.sync(memory)
        except (RuntimeError, IndexError):
            _log.exception("the graph failed, so it will be rebuilt")
            self._memory = None

    def set_files(self, memory: Memory, files: FileMap) -> None:
        self.files = files
        self.read(memory, lambda graph: graph.set_files(files.rows, files.edges(memory.components.names)))

    def erase(self) -> None:
        self._memory, self._first_use = None, False
        self._graph.erase()

    def close(self) -> None:
        self._graph.close(_digest(self._memory) if self._memory else "")

    def _rows(self, memory: Memory, records: Iterable[Record]) -> Rows:
        rows = Rows()

        def link(edge: str, record: Record, other_id: int, kind: type[Record], *, outgoing: bool) -> None:
            # The other end may be on a branch that is not visible.
            if other := next(
                (each for each in memory.by_id.get(other_id, ()) if isinstance(each, kind)), None
            ):
                rows.edges[edge].append((record.key, other.key) if outgoing else (other.key, record.key))

        def component(edge: str, record: Record, name: str, kind: str) -> None:
            if name not in self._components:
                self._components.add(name)
                rows.node("Component", name, kind)
            rows.edges[edge].append((record.key, name))

        for record in records:
            if isinstance(record, Trial):
                told = (record.change_description, record.outcome, record.error_summary, record.key_learning)
                rows.node("Trial", record.key, record.id, *told, record.at)
                link("CONTAINS", record, record.session_id, Session, outgoing=False)
                link("LED_TO", record, record.related_trial_id, Trial, outgoing=False)
                for name in dict.fromkeys((record.component, *record.files)):
                    component("MODIFIES", record, name, record.component_type)
            elif isinstance(record, Decision):
                rows.node("Decision", record.key, record.id, record.decision, record.rationale, record.at)
                link("DECIDED_IN", record, record.session_id, Session, outgoing=True)
                link("SUPERSEDES", record, record.supersedes_id, Decision, outgoing=True)
                if record.component:
                    component("APPLIES_TO", record, record.component, "file")
                link("SUPERSEDES", record, record.superseded_by, Decision, outgoing=False)
            elif isinstance(record, Note):
                rows.node("Note", record.key, record.id, record.note_kind, record.text, record.status)
                link("CAME_FROM", record, record.source_id, Episode, outgoing=True)
                for name in dict.fromkeys(record.components):
                    component("ABOUT", record, name, "file")
            elif isinstance(record, Episode):
                rows.node("Episode", record.key, record.id, record.summary, record.started_at)
                for name in dict.fromkeys(record.files):
                    component("TOUCHED", record, name, "file")
                for entity in dict.fromkeys(record.entities):
                    rows.node("Entity", entity, entity.partition(":")[0])
                    rows.edges["MENTIONS"].append((record.key, entity))
            elif isinstance(record, Amendment) and (note := memory.notes.get(record.target_id)):
                rows.node("Note", note.key, note.id, note.note_kind, note.text, note.status)
            elif isinstance(record, Session):
                _session_node(rows, record, memory.works[record.id])
            elif isinstance(record, Status) and (work := memory.works[record.session_id]).session:
                _session_node(rows, work.session, work)
            elif isinstance(record, Fact) and (fact := memory.fact(record.name)):
                rows.node("EnvFact", fact.name, fact.id, fact.value, fact.category)
        return rows


def _takes_away(record: Record, memory: Memory) -> bool:
    """Such records are rare, so the graph is built afresh for them."""
    if isinstance(record, Amendment):
        return record.target_id not in memory.notes
    return isinstance(record, Fact) and record.removed


def _session_node(rows: Rows, session: Session, work: Work) -> None:
    told = (session.name, session.description, work.status, work.resolution)
    rows.node("Session", session.key, session.id, *told, session.at)


def _digest(memory: Memory) -> str:
    return f"{sum(int(key, 16) for key in memory.records):x}"
