"""Drafts imported records under ids that every import of the same thing arrives at."""

from __future__ import annotations

import hashlib
import itertools
from datetime import UTC, datetime, timedelta
from typing import Any

from labbook.notebook.records import Record, order
from labbook.operations.context import Context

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
    """Needs the lab's lock from its making until its records are committed."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.known = 0
        self._fresh: list[Record] = []
        self._origins: dict[int, str] = {}

    @property
    def fresh(self) -> list[Record]:
        return sorted(self._fresh, key=order)

    def number(self, origin: str, *content: object) -> int:
        """The id for this origin and content. Ids are published, so the content must hold no secret."""
        for attempt in itertools.count():
            digest = hashlib.blake2b(ascii((origin, content, attempt)).encode(), digest_size=8).digest()
            number = 100_000_000 + int.from_bytes(digest) % 900_000_000
            holders = {each.origin for each in self.context.memory.by_id.get(number, ())}
            if origin in holders or (not holders and self._origins.setdefault(number, origin) == origin):
                break
        return number

    def add(self, kind: type[Record], number: int, origin: str, when: int, tick: int, **values: Any) -> bool:
        """Say whether the record is new here. Its values must be clean already."""
        context = self.context
        held = [each for each in context.memory.by_id.get(number, ()) if each.origin == origin]
        if context.memory.is_gone(number) or any(each.key in context.memory.own for each in held):
            self.known += 1
            return False
        moment = _EPOCH + min(when, _LAST_MOMENT) * _MILLISECOND
        at = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        stamp = {"id": number, "origin": origin, "at": at, "tick": max(tick, 1), "clone": _NO_CLONE}
        record = context.lab.draft(kind, context.tree, **stamp, branch="", **values)
        # A teammate's equal record becomes ours too; one with other paths shortened would show twice.
        if held and all(each.key != record.key for each in held):
            self.known += 1
            return False
        self._fresh.append(record)
        return True

    def text(self, value: str) -> str:
        return self.cut(self.context.clean(value))

    def name(self, value: str) -> str:
        return self.cut(self.context.clean(value), _LONGEST_NAME)

    def component(self, value: str) -> str:
        return self.cut(self.context.component(value), _LONGEST_NAME)

    def cut(self, text: str, most: int = _LONGEST_TEXT) -> str:
        if len(text) <= most:
            return text
        self.context.note(f"A text was cut to {most:,} characters.")
        return f"{text[: most - 1]}…"
