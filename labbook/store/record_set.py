"""The records of one file, with a way to learn which of them came or went."""

from __future__ import annotations

from labbook.notebook.records import Record


class RecordSet:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        # Each reader's own table of the records that came or went since it last emptied that table.
        self.readers: dict[object, dict[str, Record]] = {}

    def _hold(self, record: Record) -> None:
        self.records[record.key] = record
        for changed in self.readers.values():
            changed[record.key] = record

    def _drop(self, record: Record) -> None:
        del self.records[record.key]
        for changed in self.readers.values():
            changed[record.key] = record
