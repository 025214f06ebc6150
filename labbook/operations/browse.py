"""What the browser's pages show."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from labbook.notebook.components import parse
from labbook.notebook.drawing import drawing
from labbook.notebook.entries import is_current
from labbook.notebook.memory import Memory, SessionState
from labbook.notebook.records import Decision, Fact, Flag, Record, Trial, components_of, order
from labbook.notebook.text import visible
from labbook.notebook.views import (
    CORRECTABLE,
    Page,
    RecordView,
    caveat,
    is_correctable,
    is_shareable,
    number_fields,
    page_of,
    session_view,
    view_of,
)
from labbook.operations.arguments import CHOICE, FilledName, Id
from labbook.operations.context import Context
from labbook.operations.operation import operation

Number = Annotated[int, Field(ge=1)]
Shelf = Literal["trials", "decisions", "todos", "knowledge", "skills", "facts", "episodes"]

_FEW = 6
_MOST_FILES = 200
_MOST_STEPS = 60
_MOST_CHAINS = 3


@dataclass(frozen=True)
class Hotspot:
    path: str
    dead_ends: int
    latest: RecordView


@dataclass(frozen=True)
class Overview:
    counts: dict[str, int]
    sessions: Page
    trials: Page
    files: list[Hotspot]
    todos: Page
    questions: Page  # flags and suggestions


@dataclass(frozen=True)
class Row:
    card: RecordView
    lane: int
    parent: int | None


@dataclass(frozen=True)
class Chain:
    rows: list[Row]
    left_out: int


@dataclass(frozen=True)
class Detail:
    card: RecordView
    session: RecordView | None = None
    timeline: Page = field(default_factory=Page)
    chains: Sequence[Chain] = ()
    form: Sequence[tuple[str, str, str]] = ()  # what can be corrected: field, label, value
    shareable: bool = False
    forgettable: bool = True
    resolution: str = ""  # of a session that is not active
    caveat: str = ""
    flags: Sequence[RecordView] = ()
    place: Sequence[tuple[str, str]] = ()
    diff: str = ""


@dataclass(frozen=True)
class ComponentView:
    name: str
    spellings: list[str]
    outcomes: dict[str, int]
    standing: list[RecordView]  # decisions and notes
    trials: Page


@dataclass(frozen=True)
class Repeat:
    at: str
    fate: str
    card: RecordView | None  # None once the trial is forgotten


@operation(read_only=True)
def revision(context: Context) -> str:
    """Differs whenever a page may have changed."""
    repeats = context.app.capture.conversations.repeats
    return f"{os.getpid()}-{context.store.revision}-{repeats[-1][0] if repeats else 0}-{_is_damaged(context)}"


@operation(read_only=True)
def browse_gaps(context: Context) -> bool:
    """Whether there are records that cannot be read, so that an empty page proves nothing."""
    return _is_damaged(context) or any(not each.kind for each in context.store.visible.records.values())


@operation(read_only=True)
def browse_model(context: Context) -> str:
    """The model's state alone: `status` also counts the graph and the unshared records."""
    return context.app.searches.embedder.status().state


@operation(read_only=True)
def browse_overview(context: Context) -> Overview:
    """The state of the work at a glance."""
    memory, card = context.memory, partial(view_of, memory=context.memory)
    active, trials, todos = _sessions(memory, "active"), _shelf(memory, "trials"), memory.open_notes()
    suggested = [each for each in reversed(memory.notes) if each.status == "suggested"]
    questions: list[Record] = [*reversed(memory.open_flags()), *suggested]
    counts = {
        "trials": len(trials),
        "dead_ends": sum(not memory.overturned_by(each) for each in memory.failures),
        "decisions": sum(map(memory.standing, memory.decisions)),
        "repeats_stopped": context.app.capture.conversations.counts["repeats_stopped"],
    }
    return Overview(
        counts,
        page_of(active, partial(session_view, memory=memory), size=_FEW // 2),
        page_of(trials, card, size=_FEW),
        browse_files(context)[:_FEW],
        page_of(todos, card, size=_FEW),
        page_of(questions, card, size=_FEW // 2),
    )


@operation(read_only=True)
def browse_sessions(
    context: Context,
    status: Annotated[Literal["active", "resolved", "abandoned", "paused", "all"], CHOICE] = "all",
    page: Number = 1,
) -> Page:
    """Sessions, the one last worked on first."""
    return page_of(_sessions(context.memory, status), partial(session_view, memory=context.memory), page)


@operation(read_only=True)
def browse_shelf(context: Context, shelf: Shelf, page: Number = 1) -> Page:
    """The records of one sort, newest first; open TODOs and questions come before the others."""
    return page_of(_shelf(context.memory, shelf), partial(view_of, memory=context.memory), page)


@operation(read_only=True)
def browse_cards(context: Context, ids: list[Id]) -> list[RecordView]:
    """The cards of those ids that are known, in the order given."""
    memory, cards = context.memory, []
    for number in dict.fromkeys(map(memory.current_id, ids)):
        if records := memory.by_id.get(number):
            cards += [view_of(each, memory) for each in records]
        elif number and (session := memory.session_by_id.get(number)) and session.trials:
            cards.append(session_view(session, memory))
    return cards


@operation(read_only=True)
def browse_record(context: Context, record_id: Id, page: Number = 1) -> Detail:
    """One record with all that belongs to it. The id 0 stands for the trials outside any session."""
    memory = context.memory
    session = memory.session_by_id.get(record_id)
    if session and (session.record or session.trials):
        return _session(context, session, page)
    record = context.find(Record, record_id, "The id")[0]
    session = memory.session_by_id.get(getattr(record, "session_id", -1))
    flags = _flags_on(record, memory) if isinstance(record, Decision) else []
    return Detail(
        card=view_of(record, memory, whole=True),
        session=session_view(session, memory) if session and session.id else None,
        timeline=page_of(_versions(context, record), partial(view_of, memory=memory), page),
        chains=_chains(context, [record]) if isinstance(record, Trial) else (),
        form=_form(record) if is_correctable(record, memory) else (),
        shareable=is_shareable(record, memory),
        caveat=caveat(record, memory),
        flags=page_of(flags, partial(view_of, memory=memory)).cards,
        place=_place(record, context.tree.drift(record) if isinstance(record, Trial) else ""),
        diff=visible(context.app.capture.diffs.shown_with(record, memory)),
    )


@operation(read_only=True)
def browse_files(context: Context) -> list[Hotspot]:
    """The files with the most failures that still stand, each under the name that it has now."""
    memory, tree = context.memory, context.tree
    tree.follow_renames()
    by_spelling: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in memory.failures:
        if not memory.overturned_by(trial):
            for name in components_of(trial):
                by_spelling[parse(name).path].append(trial)
    by_file: defaultdict[str, set[Trial]] = defaultdict(set)
    for path, trials in by_spelling.items():
        longer = tree.ending_in(path)
        names = (path, *sorted(tree.other_names(path)), *(longer if len(longer) == 1 else ()))
        by_file[next(filter(tree.exists, names), path)].update(trials)
    worst = sorted(by_file.items(), key=lambda pair: (-len(pair[1]), pair[0]))[:_MOST_FILES]
    return [Hotspot(path, len(trials), view_of(max(trials, key=order), memory)) for path, trials in worst]


@operation(read_only=True)
def browse_component(context: Context, name: FilledName, page: Number = 1) -> ComponentView:
    """All that is known of a component, in any spelling."""
    memory, card = context.memory, partial(view_of, memory=context.memory)
    context.tree.follow_renames()
    name = name if name in memory.components.names else context.writer.component(name)
    names = memory.components.meaning(name, context.tree)
    history, notes = context.history(name, names), context.app.queries.notes_on(names)[::-1]
    standing = [*history.decisions, *(each for each in notes if is_current(each, memory))]
    return ComponentView(
        name,
        [each for each in names if each != name][:12],
        dict(Counter(each.state for each in history.trials)),
        page_of(standing, card).cards,
        page_of(history.trials, card, page),
    )


@operation(read_only=True)
def browse_repeats(context: Context) -> list[Repeat]:
    """The latest edits that the guard knew again, newest first."""
    memory, repeats = context.memory, []
    for when, number, fate in reversed(context.app.capture.conversations.repeats):
        trials = memory.by_id.get(memory.current_id(number), ())
        at = datetime.fromtimestamp(when, UTC).isoformat(timespec="seconds")
        repeats.append(Repeat(at, fate, view_of(trials[0], memory) if trials else None))
    return repeats


def _is_damaged(context: Context) -> bool:
    store = context.store
    return bool(store.journal.damage) or any(tree.shared.is_damaged for tree in store.visible.trees.values())


def _sessions(memory: Memory, status: str) -> list[SessionState]:
    sessions = [each for each in memory.sessions() if status == "all" or (each.id and each.status == status)]
    return sorted(sessions, key=lambda session: -session.last_tick)


def _shelf(memory: Memory, shelf: Shelf) -> Sequence[Record]:
    if shelf == "trials":
        return memory.trials[::-1]
    if shelf == "facts":
        return sorted(memory.facts(), key=lambda fact: fact.name)
    if shelf == "episodes":
        return sorted(memory.episodes.values(), key=lambda each: each.started_at, reverse=True)
    notes = [each for each in reversed(memory.notes) if is_current(each, memory)]
    if shelf == "decisions":
        suggested = [each for each in notes if each.note_kind == "decision"]
        return [*reversed(memory.open_flags()), *suggested, *reversed(memory.decisions)]
    if shelf == "todos":
        closed = (each for each in notes if each.note_kind in ("todo", "question") and not each.is_open)
        return [*memory.open_notes(), *closed]
    kinds = ("skill",) if shelf == "skills" else ("knowledge", "resolved")
    return [each for each in notes if each.note_kind in kinds]


def _session(context: Context, session: SessionState, page: int) -> Detail:
    memory, queries = context.memory, context.app.queries
    events = queries.logged_in(session.id) if session.id else session.trials
    chained = queries.chained()
    return Detail(
        card=session_view(session, memory, whole=True),
        timeline=page_of(events[::-1], partial(view_of, memory=memory), page),
        chains=_chains(context, [each for each in reversed(session.trials) if each.key in chained]),
        form=_form(session.record) if session.record else (),
        forgettable=bool(session.record),
        resolution="" if session.status == "active" else session.resolution,
        place=_place(session.record) if session.record else (),
    )


def _chains(context: Context, around: Sequence[Trial]) -> list[Chain]:
    drawn, chains = set[Trial](), list[Chain]()
    for trial in around:
        if trial not in drawn and len(chains) < _MOST_CHAINS:
            drawn.update(family := context.app.queries.family(trial))
            if len(family) > 1:
                steps = drawing(family[:_MOST_STEPS])
                rows = [Row(view_of(step.trial, context.memory), step.lane, step.parent) for step in steps]
                chains.append(Chain(rows, len(family) - len(rows)))
    return chains


def _versions(context: Context, record: Record) -> Sequence[Record]:
    """A fact's values, or the decisions that replaced one another, newest first."""
    found: Sequence[Record] = ()
    if isinstance(record, Fact):
        found = [each for each in context.memory.fact_history[record.name] if not each.removed]
    elif isinstance(record, Decision):
        found = context.app.queries.versions(record)
    return found[::-1] if len(found) > 1 else ()


def _flags_on(decision: Decision, memory: Memory) -> list[Flag]:
    return [each for each in memory.open_flags() if decision.id in (each.older_id, each.newer_id)]


def _form(record: Record) -> list[tuple[str, str, str]]:
    is_skill = getattr(record, "note_kind", "") == "skill"
    named = CORRECTABLE.get(record.kind, {}).items()
    form = [(name, label, getattr(record, name)) for name, label in named]
    return [each for each in form if each[2] or is_skill or record.kind != "note"] + number_fields(record)


def _place(record: Record, drift: str = "") -> list[tuple[str, str]]:
    known = (
        ("Branch", record.branch),
        ("Commit", getattr(record, "commit", "")),
        ("Note", drift.capitalize()),
    )
    return [each for each in known if each[1]]
