"""Takes a forgotten trial's error line out of the episodes that quote it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from labbook.base.files import read_plain, replace_file
from labbook.episodes.digest import without_errors
from labbook.notebook.records import DamagedLine, Episode, Record, from_json, load_json, make
from labbook.store.store import Store


def erase_errors(store: Store, errors: set[str]) -> None:
    """An amendment would leave the words in the journal, so each episode is written anew under its id."""
    fresh = []
    for first in store.journal.records.values():
        if isinstance(first, Episode) and first.private and (now := store.memory.episodes.get(first.id)):
            outcomes = [without_errors(each, errors) for each in now.outcomes]
            if outcomes != list(now.outcomes):
                kept = first if now.model else now  # A model may have retold the error in its own words.
                values = {
                    f.name: getattr(kept, f.name) for f in fields(kept) if f.name not in ("key", "line")
                }
                summary = without_errors(kept.summary, errors)
                fresh.append(make(Episode, {**values, "summary": summary, "outcomes": outcomes}))
    if fresh:
        _file(store).parent.mkdir(mode=0o700, exist_ok=True)
        replace_file(_file(store), b"\n".join(each.line for each in fresh), durable=True, mode=0o600)
        finish(store)


def finish(store: Store) -> None:
    """The new episodes wait in a file, so that a kill between erasing and writing loses none."""
    if (data := read_plain(_file(store), 1 << 28)) is None:
        return
    fresh: list[Record] = []
    for line in data.splitlines():
        with suppress(DamagedLine):
            fresh.append(from_json(load_json(line), line))
    if fresh := [
        each for each in fresh if isinstance(each, Episode) and each.id not in store.memory.forgotten
    ]:
        store.expire({each.id for each in fresh})
        store.commit(fresh)
    _file(store).unlink()


def _file(store: Store) -> Path:
    return store.folder / "capture" / "rewritten.jsonl"
