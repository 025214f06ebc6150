"""What only the terminal asks."""

import os
from dataclasses import dataclass, fields
from typing import Any

from labbook.edits import patches
from labbook.notebook.check import Checked
from labbook.notebook.entries import kind_of, line_of, source_of
from labbook.notebook.records import Decision, Record, Session, Trial
from labbook.notebook.text import plain, trial_line
from labbook.operations.arguments import Id
from labbook.operations.context import Context
from labbook.operations.operation import operation


@dataclass(frozen=True)
class Shown:
    kind: str
    source: str
    fields: dict[str, Any]
    related: list[str]


@dataclass(frozen=True)
class Underway:
    session_id: int  # the one named, else this clone's latest active session on this branch, or 0
    changed_files: list[str]  # uncommitted, the latest change first and deleted ones last


@operation(read_only=True)
def show(context: Context, record_id: Id) -> list[Shown]:
    """The records with this id, in full."""
    memory, shown = context.memory, []
    for record in context.find(Record, record_id, "The id"):
        values = {
            each.name: getattr(record, each.name)
            for each in fields(record)
            if each.name not in ("key", "line")
        }
        related: list[Record] = []
        if isinstance(record, Session):
            work = memory.works[record.id]
            values |= {"status": work.status, "resolution": work.resolution}
            related += [*work.trials, *(each for each in memory.decisions if each.session_id == record.id)]
        elif isinstance(record, Trial):
            related += memory.by_id.get(record.related_trial_id, ())
            trials = (each for each in memory.records.values() if isinstance(each, Trial))
            related += [each for each in trials if each.related_trial_id == record.id]
            related += filter(None, [memory.overturned_by(record) if record.failed else None])
        elif isinstance(record, Decision):
            related += [*memory.by_id.get(record.supersedes_id, ()), *memory.successors.get(record.id, ())]
        lines = [
            line_of(each, memory) for each in dict.fromkeys(related) if isinstance(each, Trial | Decision)
        ]
        shown.append(Shown(kind_of(record), source_of(record, memory), values, lines))
    return shown


@operation(read_only=True)
def underway(context: Context, session_id: Id = 0) -> Underway:
    """Each command is a new caller, so the terminal carries on where this clone left off."""
    memory, tree = context.memory, context.tree
    own = [work for work in memory.sessions() if work.session and work.session.key in memory.own]
    here = [
        work
        for work in own
        if work.status == "active" and work.session and work.session.branch == tree.git.head().branch
    ]
    latest = (
        context.work(session_id) if session_id else max(here, key=lambda work: work.last_tick, default=None)
    )
    dirty = tree.dirty()[:1000]
    files = [path for path in dirty if tree.text(path, redacted=False) is not None]
    files.sort(key=lambda path: -os.path.getmtime(tree.root / path))
    deleted = [path for path in dirty if not os.path.lexists(tree.root / path)]
    return Underway(latest.id if latest else 0, files + deleted)


@operation(read_only=True)
def check_staged(context: Context, diff: str) -> Checked:
    """Whether a diff against the last commit makes a dead end again."""
    memory, tree = context.memory, context.tree
    lines, ids = [], []
    for path, patch in patches.parse_diff(diff).items():
        before, after = patches.apply(patch, tree.committed(path) or "")
        if repeated := context.lab.dead_ends.repeated_by(memory, tree, path, before, after):
            lines += [
                "",
                f"## {plain(path)}",
                *(trial_line(each, memory, place=False) for each in repeated[:3]),
            ]
            ids += [each.id for each in repeated]
    if not ids:
        return Checked("CLEAR", [], "CLEAR: the staged changes repeat no edit that is known to have failed.")
    advice = "If it works now, log a success in the same words, or commit with --no-verify."
    return Checked(
        "REPEAT",
        ids,
        "\n".join(("REPEAT: the staged changes hold an edit that failed before.", *lines, "", advice)),
    )
