"""Turns a claude-labbook store into records. That program checked no input, so any value may be odd."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from labbook.base.redact import redact
from labbook.importers.batch import Batch, milliseconds
from labbook.importers.claude_labbook.old_store import OldStore, Row
from labbook.notebook.records import Decision, Fact, Record, Session, Status, Trial, order
from labbook.notebook.text import count
from labbook.store.writer import Writer

_SOURCE = "claude-labbook"
_TITLES = {"Session": "name", "Trial": "change_description", "Decision": "decision"}
_NO_COMPONENT = "(no component)"
_MOST_FILES = 20
_PRIVATE_CATEGORIES = ("paths", "credentials_ref")


def _choices(**spellings: str) -> dict[str, str]:
    return {word: choice for choice, words in spellings.items() for word in (choice, *words.split())}


_OUTCOMES = _choices(
    success="succeeded successful pass passed ok fixed worked works",
    failure="fail failed error broken",
    partial="partially partial_success mixed",
    reverted="revert rollback rolled_back undone",
)
_STATUSES = _choices(
    active="open in_progress",
    resolved="done closed complete completed fixed success",
    abandoned="cancelled canceled failed wontfix",
    paused="blocked on_hold",
)
_TYPES = _choices(file="", function="method class", module="package", endpoint="route api", config="")
_CATEGORIES = _choices(
    cli="command commands",
    paths="path",
    api="",
    ports="port",
    credentials_ref="credential credentials secret secrets",
    general="",
)


@dataclass(frozen=True)
class StoreImported:
    sessions: int
    trials: int
    decisions: int
    facts: int
    known: int  # records that were here already, or were forgotten
    message: str


def convert(writer: Writer, old: OldStore) -> tuple[list[Record], StoreImported]:
    """The records that are new here, not yet committed."""
    batch = Batch(writer)
    converter = _Converter(batch, old)
    converter.sessions()
    converter.trials()
    converter.decisions()
    converter.facts()
    for table in _TITLES:
        if (missing := old.counters.get(table.lower(), 0) - len(old.nodes[table])) > 0:
            writer.note(f"The old store numbered {count(missing, table.lower())} that it does not hold.")
    fresh = batch.fresh
    added = {
        kind: sum(each.kind == kind for each in fresh) for kind in ("session", "trial", "decision", "fact")
    }
    listed = ", ".join(count(number, kind) for kind, number in added.items())
    message = f"Imported from claude-labbook: {listed}."
    message += f" Already here or forgotten: {count(batch.known, 'record')}." if batch.known else ""
    sessions, trials, decisions, facts = added.values()
    return fresh, StoreImported(sessions, trials, decisions, facts, batch.known, message)


class _Converter:
    def __init__(self, batch: Batch, old: OldStore) -> None:
        self._batch, self._old, self._writer = batch, old, batch.writer
        times = (_time(row) for table in _TITLES for row in old.nodes[table])
        self._start = min(filter(None, times), default=0)
        self._components = {row["id"]: row for row in old.nodes["Component"] if _text(row, "name").strip()}
        # Numbered beforehand, since a link may point forward.
        self._ids = {
            (table, row["id"]): batch.writer.stable_id(
                _origin(table, row), _time(row), redact(_text(row, title))
            )
            for table, title in _TITLES.items()
            for row in old.nodes[table]
        }

    def sessions(self) -> None:
        batch = self._batch
        for row, when, tick in self._in_order("Session"):
            number = self._ids["Session", row["id"]]
            name = batch.text(_text(row, "name")).strip() or f"Session {row['id']}"
            description = batch.text(_text(row, "description"))
            batch.add(
                Session, number, _origin("Session", row), when, tick, name=name, description=description
            )
            if number not in self._writer.memory.forgotten:
                self._status(row, number, tick)

    def _status(self, row: Row, session_id: int, started: int) -> None:
        closed, said = milliseconds(row.get("resolved_at")), _text(row, "resolution")
        status = _choice(row, "status", _STATUSES)
        if not status:
            status, said = "paused" if closed else "active", _with_original(said, row, "status")
        if status == "active" and not (closed or said):
            return
        origin = _origin("status", row)
        number = self._writer.stable_id(origin, session_id, status, closed, redact(said))
        values = {"session_id": session_id, "status": status, "resolution": self._batch.text(said)}
        self._batch.add(Status, number, origin, closed or started, max(closed, started + 1), **values)

    def trials(self) -> None:
        batch, modified = self._batch, self._modified("MODIFIES")
        sessions = self._links("CONTAINS", "Session", backward=True)
        earlier = self._links("LED_TO", "Trial", backward=True)
        for row, when, tick in self._in_order("Trial"):
            components = modified[row["id"]] or [{"name": _NO_COMPONENT}]
            first, *others = dict.fromkeys(batch.component(_text(each, "name")) for each in components)
            outcome, lesson = _choice(row, "outcome", _OUTCOMES), _text(row, "key_learning")
            if not outcome:
                # An error is the only evidence left, and a failure that never warns is the worse mistake.
                outcome = "failure" if _text(row, "error_summary").strip() else "partial"
                lesson = _with_original(lesson, row, "outcome")
            batch.add(
                Trial,
                self._ids["Trial", row["id"]],
                _origin("Trial", row),
                when,
                tick,
                session_id=sessions.get(row["id"], 0),
                component=first,
                files=others[:_MOST_FILES],
                component_type=_choice(components[0], "component_type", _TYPES) or "file",
                change_description=batch.text(_text(row, "change_description")) or "(no description)",
                outcome=outcome,
                rationale=batch.text(_text(row, "rationale")),
                error_summary=batch.text(_text(row, "error_summary")),
                key_learning=batch.text(lesson),
                related_trial_id=earlier.get(row["id"], 0),
            )

    def decisions(self) -> None:
        batch, applies = self._batch, self._modified("APPLIES_TO")
        sessions, replaced = self._links("DECIDED_IN", "Session"), self._links("SUPERSEDES", "Decision")
        for row, when, tick in self._in_order("Decision"):
            components = applies[row["id"]]
            batch.add(
                Decision,
                self._ids["Decision", row["id"]],
                _origin("Decision", row),
                when,
                tick,
                decision=batch.text(_text(row, "decision")) or "(no text)",
                rationale=batch.text(_text(row, "rationale")),
                session_id=sessions.get(row["id"], 0),
                component=batch.component(_text(components[0], "name")) if components else "",
                supersedes_id=replaced.get(row["id"], 0),
            )

    def facts(self) -> None:
        """Facts have no time. They count as old, so that a value set in labbook stays on top."""
        batch, writer = self._batch, self._writer
        for row, when, tick in self._in_order("EnvFact"):
            name = batch.name(_text(row, "key").strip()) or f"fact {row['id']}"
            value = writer.fact_value(name, _text(row, "value"))
            category = _choice(row, "category", _CATEGORIES) or "general"
            private = category in _PRIVATE_CATEGORIES
            origin = _origin("fact", row)
            # The old store changes a value in place, so this one may follow an earlier import's.
            history = writer.memory.fact_history.get(name, ())
            before = [each for each in history if each.origin == origin and each.key in writer.memory.own]
            content = (self._start, redact(_text(row, "key")), value, category)
            number = batch.writer.stable_id(origin, *content)
            kept = batch.cut(writer.clean(value, shorten=not private))
            if last := max(before, key=order, default=None):
                tick = max(tick, last.tick + 1)
                was_earlier = number != last.id and any(each.id == number for each in before)
                # A value that has come back needs an id of its own to get on top again.
                if was_earlier and (last.value, last.category) != (kept, category):
                    number = batch.writer.stable_id(origin, *content, last.id)
            batch.add(
                Fact, number, origin, when, tick, name=name, value=kept, category=category, private=private
            )

    def _in_order(self, table: str) -> Iterator[tuple[Row, int, int]]:
        """Each row with its time and tick. The ids give the order, whatever the clock did."""
        when, tick = self._start, 0
        for row in self._old.nodes[table]:
            when = _time(row) or when
            tick = max(when, tick + 1)
            yield row, when, tick

    def _links(self, edge: str, table: str, *, backward: bool = False) -> dict[int, int]:
        """From an old id to the new id of the row in `table` that it is linked with."""
        pairs = (pair[::-1] if backward else pair for pair in self._old.edges[edge])
        return {source: self._ids.get((table, target), 0) for source, target in pairs}

    def _modified(self, edge: str) -> defaultdict[int, list[Row]]:
        found: defaultdict[int, list[Row]] = defaultdict(list)
        for source, target in self._old.edges[edge]:
            if target in self._components:
                found[source].append(self._components[target])
        return found


def _origin(kind: str, row: Row) -> str:
    return f"{_SOURCE}:{kind.lower()}:{row['id']}"


def _text(row: Row, field: str) -> str:
    return "" if row.get(field) is None else str(row[field]).encode("utf-8", "replace").decode()


def _time(row: Row) -> int:
    return milliseconds(row.get("created_at") or row.get("started_at"))


def _choice(row: Row, field: str, choices: dict[str, str]) -> str:
    return choices.get("_".join(_text(row, field).lower().replace("-", " ").split()), "")


def _with_original(text: str, row: Row, field: str) -> str:
    original = _text(row, field).strip()
    return f"{text} (recorded {field}: {original})".strip() if original else text
