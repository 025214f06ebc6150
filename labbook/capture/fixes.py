"""What worked: keeps an error with the change that turned its check green, and says so when it comes again."""

from __future__ import annotations

from collections import defaultdict

from labbook.agents.events import conversation_of
from labbook.capture.attempts import Check, name_of, paths_of
from labbook.capture.evidence import Evidence
from labbook.capture.progress import failure_line
from labbook.capture.remarks import Remark
from labbook.edits.changes import describe
from labbook.notebook.memory import Memory
from labbook.notebook.records import CAPTURED, Note
from labbook.notebook.text import FRAME, note_line
from labbook.shell.results import same_error, shows_passing
from labbook.store.writer import Writer

MOST_FIXES = 1000
_MOST_AT_ONCE = 3
_TELLING_WORDS = 3  # A shorter error, such as "assert 1 == 2", is known only together with its test.


class Fixes:
    """Each is a private note of a solved problem: its `trigger` is the error, and its `approach` the change."""

    def __init__(self) -> None:
        self._unexplained: defaultdict[str, list[int]] = defaultdict(
            list
        )  # by conversation, since it last stopped

    def checked(self, writer: Writer, evidence: Evidence, check: Check) -> list[Remark]:
        if check.run.stashed or any(
            each.fate == "aside" and each.at > check.at - 600 for each in evidence.attempts
        ):
            return []
        said = _earlier_fix(writer, check)
        known = {(each.trigger, each.approach) for each in fixes_in(writer.memory)}
        notes: dict[str, Note] = {}
        for name, red in _turned_green(evidence, check):
            new = set(check.present).difference(red.present)
            changes = {
                name_of(change): change
                for each in evidence.attempts
                for change in each.changes
                if name_of(change) in new and change.path not in each.scratch
            }
            # An error that went with the edit that had brought it was not fixed.
            if not changes or red.run.slip or _is_of_a_dropped_edit(evidence, name, red, check):
                continue
            error, how = (
                writer.clean(failure_line(name, red.run.failures[name])),
                writer.clean(describe([*changes.values()])),
            )
            # Many tests with one error are one problem.
            if (error, how) not in known and (key := red.run.failures[name] or name) not in notes:
                told = {
                    "text": f"`{writer.clean(check.run.command)}` turned green",
                    "trigger": error,
                    "approach": how,
                }
                place = {"components": paths_of(changes.values())[:10], "private": True, "origin": CAPTURED}
                notes[key] = writer.store.draft(Note, evidence.tree, note_kind="resolved", **told, **place)
        if fresh := list(notes.values())[:_MOST_AT_ONCE]:
            writer.store.commit(fresh)
            self._unexplained[conversation_of(check.author)] += [each.id for each in fresh]
            _expire_oldest(writer)
        return said

    def stopped(self, writer: Writer, conversation: str, words: str) -> None:
        """The agent's closing words most likely explain what it has fixed in this turn."""
        numbers, memory = self._unexplained.pop(conversation, []), writer.memory
        notes = [
            each for number in numbers for each in memory.by_id.get(number, ()) if isinstance(each, Note)
        ]
        if notes and words.strip():
            texts = (
                (each, f"{each.text}. The agent said: {writer.clean(words).rstrip('. ')}") for each in notes
            )
            writer.store.commit(
                [writer.amendment(each, {"text": text}, private=True) for each, text in texts]
            )


def fixes_in(memory: Memory) -> list[Note]:
    return [each for each in memory.notes if each.origin == CAPTURED and each.note_kind == "resolved"]


def _turned_green(evidence: Evidence, green: Check) -> list[tuple[str, Check]]:
    """Each failure that this check ends: the first run with each of the errors that it has had since it was green."""
    red: list[tuple[str, Check]] = []
    for check in evidence.checks[:-1]:
        if check.run.stashed or conversation_of(check.author) != conversation_of(green.author):
            continue
        red = [(name, each) for name, each in red if not shows_passing(check.run, each.run, name)]
        for name, error in check.run.failures.items():
            if not any(name == known and same_error(each.run.failures[name], error) for known, each in red):
                red.append((name, check))
    return [
        (name, each)
        for name, each in red
        if each.era == green.era
        and (name or each.run.failures[name])
        and shows_passing(green.run, each.run, name)
    ]


def _is_of_a_dropped_edit(evidence: Evidence, name: str, red: Check, green: Check) -> bool:
    was_red_before = any(each.at < red.at and name in each.run.failures for each in evidence.checks)
    return was_red_before and bool(evidence.own_code(red.present).difference(green.present))


def _earlier_fix(writer: Writer, check: Check) -> list[Remark]:
    fixes = fixes_in(writer.memory)[::-1] if check.run.failures else []
    for name, raw in list(check.run.failures.items())[:10] if fixes else ():
        line, error = writer.clean(failure_line(name, raw)), writer.clean(raw)
        is_telling = (
            sum(each.isalpha() for each in error.split()) >= _TELLING_WORDS and "assert" not in error.lower()
        )
        for fix in fixes:
            if fix.status != "dismissed" and (
                same_error(fix.trigger, line) or (is_telling and fix.trigger.endswith(error))
            ):
                return [(fix.key, f"labbook: this error was fixed here before. {FRAME}\n{note_line(fix)}")]
    return []


def _expire_oldest(writer: Writer) -> None:
    if len(fixes := fixes_in(writer.memory)) > MOST_FIXES * 1.1:
        old = [each.id for each in fixes[:-MOST_FIXES]]
        updates = (each.id for number in old for each in writer.memory.amendments_of(number))
        writer.store.expire({*old, *updates})
