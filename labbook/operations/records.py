"""Records as such: forgetting, exporting and importing them."""

from dataclasses import dataclass
from typing import Any

import orjson

from labbook.base.redact import redact, redact_named
from labbook.base.settings import load_settings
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
    subject_of,
)
from labbook.notebook.text import count
from labbook.operations.arguments import Id
from labbook.operations.context import REDACTED, Context
from labbook.operations.operation import Done, operation
from labbook.store.publish import lives
from labbook.store.shared import RECORDS

# Every later write has to count on from this, within the format's limit of 2**53.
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
    lab = context.lab
    if lab.episodes.is_unwritten(record_id):
        lab.episodes.discard(context, record_id)
    elif not context.replayed(Tombstone):
        # A record that only another clone's tombstone hides is still there to be erased.
        targets = [each for each in lab.visible.records.values() if each.kind and each.id == record_id]
        targets = [each for each in targets if not isinstance(each, Tombstone)]
        if record_id in context.memory.forgotten:  # So are its updates, even where it is not.
            targets += [each for each in lab.visible.records.values() if subject_of(each) == record_id]
        targets = targets or context.find(Record, record_id, "The id")
        # The private records that this one stood in for would otherwise come back.
        ids, current = {each.id for each in targets}, context.memory.current_id
        private = (each for each in lab.journal.records.values() if each.private and each.id not in ids)
        targets += [each for each in private if current(each.id) in ids]
        targets += [each for target in targets for each in _suggested_as(target, context.memory)]
        doomed = {
            each.id: each for target in targets for each in (target, *_dependants(target, context.memory))
        }
        # Before the tombstones, after which nothing would tell which words were the trial's.
        trials = [each for each in doomed.values() if isinstance(each, Trial)]
        if errors := lab.capture.errors_of(context, trials):
            lab.episodes.erase_errors(errors)
        own = lab.journal.records
        stones = [
            context.draft(Tombstone, target_id=each.id, private=each.private and each.key in own)
            for each in doomed.values()
        ]
        if (later := current(record_id)) not in doomed and later in context.memory.by_id:
            context.note(f"#{later} had taken its place and stays; it may hold the same words.")
        context.commit(*stones)
        if not all(stone.private for stone in stones):
            context.note("Git history keeps whatever was committed; if it was a secret, change the secret.")
        _name_other_copies(context, list(doomed.values()), errors)
        for tree in lab.visible.trees.values():
            if any(each.id in doomed for each in tree.shared.contents.records.values()):
                how = "the next write there erases it"
                how = how if load_settings(tree.root).share else "sharing is off, so delete its line yourself"
                context.note(f"{tree.root / RECORDS} still has a copy: {how}.")
    lab.erase_forgotten()
    return Done(context.message(f"Forgot #{record_id}."))


def _suggested_as(target: Record, memory: Memory) -> list[Note]:
    """The suggestion that a decision was confirmed from, which no search shows any more."""
    if not isinstance(target, Decision):
        return []
    wanted = ("decision", "confirmed", target.decision)
    return [each for each in memory.notes.values() if (each.note_kind, each.status, each.text) == wanted]


def _name_other_copies(context: Context, doomed: list[Record], errors: set[str]) -> None:
    """These are records of their own, which only the user can give up."""
    memory = context.memory
    sources = {each.source_id for each in doomed if isinstance(each, Note)} & memory.episodes.keys()
    for number in sorted(sources):
        context.note(f"It came from episode #{number}, which may hold the same words.")
    starts = tuple(f"{error} (`" for error in errors)
    same = [t.id for t in memory.failures if t.error_summary in errors or t.error_summary.startswith(starts)]
    if same:
        named = ", ".join(f"#{number}" for number in same[-5:])
        context.note(f"The same error line is in {count(len(same), 'other trial')}, lately {named}.")


def _dependants(target: Record, memory: Memory) -> list[Record]:
    if isinstance(target, Fact) and memory.fact(target.name) is target:
        return list(memory.fact_history[target.name])  # Or an outdated value would come back.
    return [
        each
        for each in memory.records.values()
        if subject_of(each) == target.id
        or (isinstance(each, Note) and each.source_id == target.id and each.private)
    ]


@operation(read_only=True)
def export(context: Context, private: bool = True) -> list[str]:
    """Every visible record as a line of JSON, oldest first."""
    records = sorted(context.lab.visible.records.values(), key=order)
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
            context.note(REDACTED)
        if (
            record.key in context.lab.journal.records
            or record.key in fresh
            or not lives(record, context.memory)
        ):
            known += 1
        else:
            fresh[record.key] = record
    if fresh:
        targets = {each.target_id for each in fresh.values() if isinstance(each, Tombstone)}
        if erased := targets & context.memory.by_id.keys():
            context.note(f"Forgot {count(len(erased), 'record')}, as the file says.")
        context.commit(*sorted(fresh.values(), key=order))
        context.lab.refold()  # Unlike a new record, these may be what older ones link to.
        context.lab.erase_forgotten()
    if unknown := sum(not record.kind for record in fresh.values()):
        context.note(f"{count(unknown, 'record')} will be kept unread until labbook is upgraded.")
    return Imported(len(fresh), known, damage, context.notes)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        safe = {name: _redacted(each) for name, each in value.items()}
        if (
            safe.get("kind") == "fact"
            and isinstance(safe.get("name"), str)
            and isinstance(safe.get("value"), str)
        ):
            safe["value"] = redact_named(safe["name"], safe["value"])
        return safe
    if isinstance(value, list):
        return [_redacted(each) for each in value]
    return redact(value) if isinstance(value, str) else value
