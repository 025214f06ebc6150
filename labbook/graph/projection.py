"""The nodes and edges that records stand for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from labbook.graph.database import ENDS, Edge, Node
from labbook.notebook.records import (
    Decision,
    Episode,
    Fact,
    Note,
    Record,
    Session,
    Trial,
    components_of,
    order,
)

Rows = dict[Node, tuple[Any, ...]]

_TO_COMPONENT = {"trial": "MODIFIES", "decision": "APPLIES_TO", "note": "ABOUT", "episode": "TOUCHED"}
# The fields that hold another record's id: the edge, and whether it starts at the record with the field.
_LINKS = {
    "trial": (("related_trial_id", "LED_TO", False),),
    "decision": (("supersedes_id", "SUPERSEDES", True), ("superseded_by", "SUPERSEDES", False)),
    "note": (("source_id", "CAME_FROM", True),),
}


def node_of(record: Record) -> Node:
    if isinstance(record, Fact):
        return "EnvFact", record.name
    return record.kind.title(), str(record.id) if isinstance(record, Session) else record.key


class Projection:
    """Knows which records the graph holds, and so what a change adds to it and takes from it."""

    def __init__(self) -> None:
        self.held: dict[str, Record] = {}
        # Sessions, components, entities and facts have a node while any record names them.
        self.named: Counter[Node] = Counter()
        self._by_id: defaultdict[int, list[Record]] = defaultdict(list)
        self._linking: defaultdict[int, list[Record]] = defaultdict(list)  # by the id that they link to
        self._fact_by_name: dict[str, Fact] = {}

    def whole(self) -> tuple[Rows, set[Edge]]:
        return self._rows(self.held.values())

    def apply(
        self, added: list[Record], removed: list[Record], *, compare: bool
    ) -> tuple[Rows, Rows, set[Edge], set[Edge]]:
        """With `compare`, return the nodes and the edges around the change, before it and after it."""
        changed = (*removed, *added) if compare else ()
        # A link to a record that arrives or leaves gains or loses its edge.
        linking = {each for record in changed for each in self._linking.get(record.id, ())}
        rivals = {each for record in changed for each in self._by_id.get(record.id, ())}
        before, edges_before = self._rows(linking.union(removed, rivals) if compare else ())
        named = {node for record in changed for node, _ in _named(record)}
        before |= {node: self._values(node) for node in named if node in self.named}
        for record in removed:
            self._count(record, -1)
        for record in added:
            self._count(record, 1)
        staying = (linking | rivals).difference(removed)
        after, edges_after = self._rows(staying.union(added) if compare else ())
        after |= {node: self._values(node) for node in named if node in self.named}
        return before, after, edges_before, edges_after

    def _count(self, record: Record, step: int) -> None:
        targets = {getattr(record, name) for name, *_ in _LINKS.get(record.kind, ())} - {0}
        for held in (self._by_id[record.id], *(self._linking[each] for each in targets)):
            held.append(record) if step > 0 else held.remove(record)
        for node, _ in _named(record):
            self.named[node] += step
            if not self.named[node]:
                del self.named[node]
        if step < 0:
            del self.held[record.key]
        else:
            self.held[record.key] = record
            if isinstance(record, Fact):
                self._fact_by_name[record.name] = record

    def _rows(self, records: Iterable[Record]) -> tuple[Rows, set[Edge]]:
        nodes: Rows = {}
        edges: set[Edge] = set()
        for record in records:
            if values := _own_values(record):
                nodes[node_of(record)] = values
            for node, table in _named(record):
                if node not in nodes:
                    nodes[node] = self._values(node)
                if table:
                    edges.add(_edge(table, record.key, node[1], table != "CONTAINS"))
            for name, table, outgoing in _LINKS.get(record.kind, ()):
                # The other end may be on a branch that is not visible.
                if other := self._first(getattr(record, name), ENDS[table][outgoing]):
                    edges.add(_edge(table, record.key, other.key, outgoing))
        return nodes, edges

    def _values(self, node: Node) -> tuple[Any, ...]:
        table, key = node
        if table == "EnvFact":
            fact = self._fact_by_name[key]
            return fact.id, fact.value, fact.category
        return (getattr(self._first(int(key), table), "name", ""),) if table == "Session" else ()

    def _first(self, number: int, table: str) -> Record | None:
        alike = [each for each in self._by_id.get(number, ()) if each.kind == table.lower()]
        return min(alike, key=order) if alike else None


def _own_values(record: Record) -> tuple[Any, ...]:
    if isinstance(record, Trial):
        return record.id, record.change_description, record.outcome
    if isinstance(record, Decision):
        return record.id, record.decision, record.private
    if isinstance(record, Note):
        return record.id, record.note_kind, record.text
    return (record.id, record.summary) if isinstance(record, Episode) else ()


def _named(record: Record) -> Iterator[tuple[Node, str]]:
    """The nodes that a record shares with others, each with the edge that leads there."""
    if isinstance(record, Session | Fact):
        yield node_of(record), ""
    elif isinstance(record, Trial | Decision) and record.session_id:
        yield ("Session", str(record.session_id)), "CONTAINS" if isinstance(record, Trial) else "DECIDED_IN"
    elif isinstance(record, Episode):
        yield from ((("Entity", name), "MENTIONS") for name in record.entities)
    yield from ((("Component", name), _TO_COMPONENT[record.kind]) for name in components_of(record))


def _edge(table: str, own: str, other: str, outgoing: bool) -> Edge:
    return (table, own, other) if outgoing else (table, other, own)
