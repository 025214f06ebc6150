"""What a person changes after reading: a record's words, and who may see it."""

from dataclasses import dataclass, fields

from labbook.errors import InputError
from labbook.notebook.cards import CORRECTABLE, is_shareable
from labbook.notebook.entries import kind_of
from labbook.service.arguments import Id, Outcome, Text
from labbook.service.context import Context
from labbook.service.operation import Done, operation
from labbook.service.operations.notes import amend
from labbook.service.operations.sessions import is_private
from labbook.settings import load_settings
from labbook.store.records import Amendment, Record, Trial

# A copy keeps its time, or a success that came after a failure would no longer overturn it.
_NOT_COPIED = ("key", "line", "id", "clone", "branch", "private", "origin", "source_id", "replaces_id")


@dataclass(frozen=True)
class Shared:
    id: int
    message: str


@operation()
def correct(
    context: Context, record_id: Id, values: dict[str, Text] | None = None, outcome: Outcome | None = None
) -> Done:
    """Give a record's text fields new values, or a trial another outcome. The record keeps its id."""
    record = context.find(Record, record_id, "The id")[0]
    known = list(CORRECTABLE.get(record.kind, ()))
    if not known:
        raise InputError(f"A {record.kind} cannot be corrected. Record it again, or forget it.")
    if unknown := sorted((values or {}).keys() - set(known)):
        raise InputError(f"A {record.kind} has no {unknown[0]!r:.60}. It has: {', '.join(known)}.")
    if outcome and not isinstance(record, Trial):
        raise InputError(f"#{record.id} is a {kind_of(record)}, and only a trial has an outcome.")
    given = {name: context.clean(text) for name, text in (values or {}).items()}
    if not given.get(known[0], "unchanged").strip():
        raise InputError(f"{CORRECTABLE[record.kind][known[0]]} is empty; give it some text.")
    given |= {"outcome": outcome} if outcome else {}
    changed = {name: text for name, text in given.items() if text != getattr(record, name)}
    if not context.replayed(Amendment):
        if not changed:
            return Done(context.message("Nothing was changed."))
        context.commit(amend(context, record, changed))
    return Done(context.message(f"Corrected {kind_of(record)} #{record.id}."))


@operation()
def share_record(context: Context, record_id: Id) -> Shared:
    """Publish a private trial, decision or note. A copy takes its place, under a new id."""
    copy = context.replayed(Record)
    if copy is None:
        memory, record = context.memory, context.find(Record, record_id, "The id")[0]
        if not is_shareable(record, memory):
            raise InputError(
                f"#{record.id} cannot be shared: only a private trial, note or standing decision can."
            )
        if not load_settings(context.tree.root).share:
            raise InputError("The settings say `share = false`. Remove that line to publish.")
        values = {each.name: getattr(record, each.name) for each in fields(record)}
        if is_private(memory.works.get(values.get("session_id", 0))):
            del values["session_id"]
        copied = {name: value for name, value in values.items() if name not in _NOT_COPIED}
        context.commit(copy := context.draft(type(record), **copied, replaces_id=record.id))
    return Shared(copy.id, context.message(f"Shared as #{copy.id}. Commit the log to pass it on."))
