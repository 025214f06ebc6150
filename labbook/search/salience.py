"""How much a record has mattered on this clone. It is private, and only ever helps to order results."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from labbook.base.files import read_plain, replace_file
from labbook.notebook.records import Record

USE, REINFORCEMENT = 1.05, 1.2
_HIGHEST, _LOWEST = 2.0, 0.1
_GRACE_DAYS, _DAILY_DECAY = 30, 0.95


class Salience:
    def __init__(self, file: Path) -> None:
        self._file, self._unsaved = file, False
        try:
            saved = json.loads(read_plain(file, 1 << 28) or b"{}")
            self._marks = {int(number): (float(value), float(at)) for number, (value, at) in saved.items()}
        except (ValueError, TypeError, AttributeError):
            self._marks = {}

    def of(self, record: Record, *, lasting: bool, now: float | None = None) -> float:
        """What is `lasting`, a failure or a standing decision, never sinks below where it began."""
        value, touched = self._marks.get(record.id) or (1.0, _written(record))
        idle_days = ((now or time.time()) - touched) / 86_400
        value *= _DAILY_DECAY ** max(0.0, idle_days - _GRACE_DAYS)
        return float(max(value, 1.0 if lasting else _LOWEST))

    def raise_by(self, factor: float, records: Iterable[Record]) -> None:
        for record in records:
            # Being wanted again ends the neglect.
            self._marks[record.id] = min(_HIGHEST, self.of(record, lasting=True) * factor), time.time()
            self._unsaved = True

    def save(self) -> None:
        if self._unsaved:
            self._unsaved = False
            with suppress(OSError):
                replace_file(self._file, json.dumps(self._marks).encode(), mode=0o600)


def _written(record: Record) -> float:
    try:
        return datetime.fromisoformat(record.at).timestamp()
    except ValueError:
        return 0.0
