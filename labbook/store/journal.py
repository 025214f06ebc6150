"""The journal: every record that this clone wrote, on disk before its writer gets an answer."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import orjson

from labbook.base.files import append_lines, replace_file, signature
from labbook.errors import StoreError
from labbook.notebook.records import (
    ID_FIELD,
    DamagedLine,
    Record,
    Tombstone,
    from_json,
    id_in,
    load_json,
    subject_of,
)
from labbook.store.record_set import RecordSet

JOURNAL = "journal.jsonl"
_ASIDE = "journal.damaged"
_REQUEST = b',"request":'


class Journal(RecordSet):
    def __init__(self, store: Path) -> None:
        super().__init__()
        self.path = store / JOURNAL
        self._damaged: dict[bytes, str] = {}
        self._by_request: dict[str, Record] = {}
        try:
            self._read()
            self.clone = self._clone_id(store / "clone")
        except OSError as error:
            raise StoreError(
                f"Cannot open the store {store}: {error.strerror}. Check its permissions."
            ) from error

    @property
    def damage(self) -> list[str]:
        return list(self._damaged.values())

    def changed_behind_us(self) -> bool:
        return signature(self.path) != self._signature

    def written_for(self, request: str) -> Record | None:
        """The record that an earlier try of this request stored."""
        return self._by_request.get(request)

    def append(self, records: Sequence[Record], request: str = "") -> None:
        suffix = _REQUEST + orjson.dumps(request) + b"}\n" if request else b"}\n"
        data = b"".join(record.line[:-1] + suffix for record in records)
        self._write(lambda: append_lines(self.path, data, durable=True, mode=0o600))
        for record in records:
            self._take(record, request)

    def erase(self, ids: set[int]) -> None:
        """Rewrite the journal without these records, their updates and torn copies. A tombstone stays."""
        going = [each for each in self.records.values() if each.id in ids or subject_of(each) in ids]
        ids = ids.union(each.id for each in going) - {
            each.id for each in going if isinstance(each, Tombstone)
        }
        for path in filter(Path.exists, (self.path, self.path.with_name(_ASIDE))):
            self._write(
                partial(replace_file, path, _without(path.read_bytes(), ids), durable=True, mode=0o600)
            )
        for record in going:
            if record.id in ids:
                self._drop(record)
        for request in [request for request, record in self._by_request.items() if record.id in ids]:
            del self._by_request[request]
        self._damaged = {line: told for line, told in self._damaged.items() if id_in(line) not in ids}

    def set_damage_aside(self) -> None:
        """Move the lines that are no records to a file of their own, where a person can look at them."""
        if self._damaged:
            whole = (line for line in self.path.read_bytes().splitlines() if line not in self._damaged)
            aside = b"".join(line + b"\n" for line in self._damaged)
            self._write(lambda: append_lines(self.path.with_name(_ASIDE), aside, durable=True, mode=0o600))
            self._write(lambda: replace_file(self.path, b"\n".join((*whole, b"")), durable=True, mode=0o600))
            self._damaged = {}

    def _write(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            raise StoreError(
                f"Cannot write {self.path}: {error.strerror}. Nothing was stored; "
                "free some space or mend the folder's permissions, then try again."
            ) from error
        finally:
            self._signature = signature(self.path)

    def _take(self, record: Record, request: str) -> None:
        self._hold(record)
        if request:
            self._by_request[request] = record

    def _read(self) -> None:
        self._signature = signature(self.path)
        for number, line in enumerate(self.path.read_bytes().splitlines() if self._signature else (), 1):
            try:
                body = load_json(line)
                request = body.pop("request", "")
                self._take(from_json(body, orjson.dumps(body) if request else line.strip()), str(request))
            except DamagedLine as error:
                if line.strip():
                    self._damaged[line] = f"line {number}: {error}"

    def _clone_id(self, path: Path) -> str:
        clone = path.read_text("ascii", "replace").strip() if path.exists() else ""
        if len(clone) != 8 or set(clone) - set("0123456789abcdef"):
            clone = secrets.token_hex(4)
            replace_file(path, clone.encode(), mode=0o600)
        return clone


def _without(data: bytes, ids: set[int]) -> bytes:
    """Only the lines that mention one of the ids are parsed."""
    kept, done, view = [], 0, memoryview(data)
    for found in ID_FIELD.finditer(data):
        if int(found[1]) in ids and found.start() >= done:
            start, end = (
                data.rfind(b"\n", 0, found.start()) + 1,
                data.find(b"\n", found.end()) + 1 or len(data),
            )
            if id_in(data[start:end]) in ids:
                kept.append(view[done:start])
                done = end
    return b"".join((*kept, view[done:]))
