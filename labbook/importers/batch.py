"""Drafts imported records under ids that every import of the same thing arrives at."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from labbook.notebook.records import Record, order
from labbook.store.writer import Writer

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_MOMENT = 253_402_300_799_999  # the end of the year 9999
# With no clone or branch of their own, two teammates' imports of one store are the very same records.
_NO_CLONE = "00000000"
_LONGEST_TEXT = 100_000
_LONGEST_NAME = 2_000


def milliseconds(text: object) -> int:
    """A time in ISO 8601, or 0 if it is none."""
    try:
        moment = datetime.fromisoformat(text if isinstance(text, str) else "")
    except ValueError:
        return 0
    return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND)


class Batch:
    """Needs the store's lock from its making until its records are committed."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.known = 0
        self._fresh: list[Record] = []

    @property
    def fresh(self) -> list[Record]:
        return sorted(self._fresh, key=order)

    def add(self, kind: type[Record], number: int, origin: str, when: int, tick: int, **values: Any) -> bool:
        """Say whether the record is new here. Its values must be clean already."""
        writer = self.writer
        held = [each for each in writer.memory.by_id.get(number, ()) if each.origin == origin]
        if writer.memory.is_gone(number) or any(each.key in writer.memory.own for each in held):
            self.known += 1
            return False
        moment = _EPOCH + min(when, _LAST_MOMENT) * _MILLISECOND
        at = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        stamp = {"id": number, "origin": origin, "at": at, "tick": max(tick, 1), "clone": _NO_CLONE}
        record = writer.store.draft(kind, writer.tree, **stamp, branch="", **values)
        # A teammate's import of this record may differ in its shortened paths, and ours would then be a double.
        if held and all(each.key != record.key for each in held):
            self.known += 1
            return False
        self._fresh.append(record)
        return True

    def text(self, value: str) -> str:
        return self.cut(self.writer.clean(value))

    def name(self, value: str) -> str:
        return self.cut(self.writer.clean(value), _LONGEST_NAME)

    def component(self, value: str) -> str:
        return self.cut(self.writer.component(value), _LONGEST_NAME)

    def cut(self, text: str, most: int = _LONGEST_TEXT) -> str:
        if len(text) <= most:
            return text
        self.writer.note(f"A text was cut to {most:,} characters.")
        return f"{text[: most - 1]}…"
