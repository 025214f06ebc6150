"""Records as such: forgetting, exporting and importing them."""

from dataclasses import dataclass
from typing import Any

import orjson

from labbook.base.redact import redact, redact_named
from labbook.capture.fixes import fixes_in
from labbook.notebook.memory import Memory
from labbook.notebook.records import (
    DamagedLine,
    Decision,
    Fact,
    Note,
    Record,
    Tombstone,
    Trial,
    from_json,
    load_json,
    order,
)
from labbook.notebook.text import count, has_error
from labbook.operations.arguments import Id
from labbook.operations.context import Context
from labbook.operations.operation import Done, operation
from labbook.store.publish import lives
from labbook.store.shared import RECORDS
from labbook.store.writer import REDACTED

# Later ticks must be higher than an imported one, and the format's limit is 2**53.
_LAST_TICK = 2**52 + 2**51


@dataclass(frozen=True)
class Imported:
    added: int
    known: int
    damage: list[str]
    notes: list[str]


@operation()
def forget(context: Context, record_id: Id) -> Done:
    """Erase a record from the journal, the indexes and this work tree, for good."""
    writer, episodes = context.writer, context.app.episodes
    is_unwritten = episodes.is_unwritten(record_id)
    if is_unwritten or record_id in context.memory.episodes:
        prompts = [(each.session, each.seconds) for each in episodes.actions.prompts_in(record_id)]
        for number in sorted(context.app.capture.erase_objections(prompts) & context.memory.by_id.keys()):
            writer.note(f"Trial #{number} stays, and may quote one of its prompts.")
    if is_unwritten:
        episodes.discard(writer, record_id)
    elif writer.replayed(Tombstone):
        context.store.erase_forgotten()
    else:
        _forget(context, record_id)
    return Done(writer.message(f"Forgot #{record_id}."))


def _forget(context: Context, record_id: int) -> None:
    writer, memory = context.writer, context.memory
    # A record that only another clone's tombstone hides is still there to be erased, and so are its updates.
    targets = [each for each in memory.written(record_id) if not isinstance(each, Tombstone)]
    targets += memory.updates_of(record_id) if record_id in memory.forgotten else ()
    targets = targets or context.find(Record, record_id, "The id")
    # The private records that this one stood in for would otherwise come back.
    targets += [each for each in memory.replaced_by({each.id for each in targets}) if each.key in memory.own]
    targets += [each for target in targets for each in _suggested_as(target, memory)]
    doomed = {each.id: each for target in targets for each in (target, *_dependants(target, memory))}
    # Before the tombstones, after which nothing would tell which words were the trial's.
    errors = context.app.capture.errors_of(writer, [e for e in doomed.values() if isinstance(e, Trial)])
    fixes = [each for each in fixes_in(memory) if each.id in doomed]
    context.app.capture.erase_edits(writer, [each.approach for each in fixes])
    if errors := errors | {each.trigger for each in fixes}:
        context.app.episodes.erase_errors(errors)
        context.app.capture.erase_errors(writer, errors)
    stones = [
        writer.draft(Tombstone, target_id=each.id, private=each.private and each.key in memory.own)
        for each in doomed.values()
    ]
    if (later := memory.current_id(record_id)) not in doomed and later in memory.by_id:
        writer.note(f"#{later} had taken its place and stays; it may hold the same words.")
    writer.commit(*stones)
    if not all(stone.private for stone in stones):
        writer.note("Git history keeps whatever was committed; if it was a secret, change the secret.")
    _name_other_copies(context, list(doomed.values()), errors)
    for tree in context.store.visible.trees.values():
        if any(
            each.key in tree.shared.contents.records for number in doomed for each in memory.written(number)
        ):
            how = (
                "the next write there erases it"
                if tree.settings.share
                else "sharing is off, so delete its line yourself"
            )
            writer.note(f"{tree.root / RECORDS} still has a copy: {how}.")


def _suggested_as(target: Record, memory: Memory) -> list[Note]:
    """The suggestion that a decision was confirmed from, which no search shows any more."""
    if not isinstance(target, Decision):
        return []
    wanted = ("decision", "confirmed", target.decision)
    return [each for each in memory.notes if (each.note_kind, each.status, each.text) == wanted]


def _name_other_copies(context: Context, doomed: list[Record], errors: set[str]) -> None:
    """Name other records that may hold the same words. Only the user can decide to forget those."""
    memory = context.memory
    sources = {each.source_id for each in doomed if isinstance(each, Note)} & memory.episodes.keys()
    for number in sorted(sources):
        context.writer.note(f"It came from episode #{number}, which may hold the same words.")
    for fix in fixes_in(memory):
        if any(has_error(error, fix.trigger) for error in errors):
            context.writer.note(f"#{fix.id}, which says how that error was fixed, stays.")
    failed = (each for each in memory.failures if each.error_summary.startswith(tuple(errors)))
    same = [each.id for each in failed if any(has_error(each.error_summary, error) for error in errors)]
    if same:
        named = ", ".join(f"#{number}" for number in same[-5:])
        context.writer.note(f"The same error line is in {count(len(same), 'other trial')}, lately {named}.")


def _dependants(target: Record, memory: Memory) -> list[Record]:
    if isinstance(target, Fact) and memory.fact(target.name) is target:
        return list(memory.fact_history[target.name])  # Or an outdated value would come back.
    updates = [each for each in memory.updates_of(target.id) if each.key in memory.records]
    return [*updates, *(each for each in memory.notes if each.source_id == target.id and each.private)]


@operation(read_only=True)
def export(context: Context, private: bool = True) -> list[str]:
    """Every visible record as a line of JSON, oldest first."""
    records = sorted(context.store.visible.records.values(), key=order)
    kept = (each for each in records if lives(each, context.memory) and (private or not each.private))
    return [each.line.decode() for each in kept]


@operation()
def import_records(context: Context, lines: list[str], first_line: int = 1) -> Imported:
    """Make exported records this clone's own. Those that it already has, or has forgotten, are skipped."""
    fresh: dict[str, Record] = {}
    damage, known = [], 0
    for number, line in enumerate(lines, first_line):
        try:
            if not line.strip():
                continue
            body = load_json(line.strip().removeprefix("\ufeff").encode("utf-8", "replace"))
            body.pop("request", None)
            safe = _redacted(body)
            record = from_json(safe, orjson.dumps(safe))
            if record.tick > _LAST_TICK:
                raise DamagedLine("its tick is too far in the future")
        except (DamagedLine, RecursionError, orjson.JSONEncodeError) as error:
            damage.append(f"line {number}: {error}")
            continue
        if safe != body:
            context.writer.note(REDACTED)
        if (
            record.key in context.store.journal.records
            or record.key in fresh
            or not lives(record, context.memory)
        ):
            known += 1
        else:
            fresh[record.key] = record
    if fresh:
        targets = {each.target_id for each in fresh.values() if isinstance(each, Tombstone)}
        if erased := targets & context.memory.by_id.keys():
            context.writer.note(f"Forgot {count(len(erased), 'record')}, as the file says.")
        context.writer.commit(*sorted(fresh.values(), key=order))
    if unknown := sum(not record.kind for record in fresh.values()):
        context.writer.note(f"{count(unknown, 'record')} will be kept unread until labbook is upgraded.")
    return Imported(len(fresh), known, damage, context.writer.notes)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        safe = {name: _redacted(each) for name, each in value.items()}
        if (
            safe.get("kind") == "fact"
            and isinstance(safe.get("name"), str)
            and isinstance(safe.get("value"), str)
        ):
            safe["value"] = redact_named(safe["name"], safe["value"])
        if isinstance(safe.get("metrics"), dict):
            safe["metrics"] = {redact(name): number for name, number in safe["metrics"].items()}
        return safe
    if isinstance(value, list):
        return [_redacted(each) for each in value]
    return redact(value) if isinstance(value, str) else value
