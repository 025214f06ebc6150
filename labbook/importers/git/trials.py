"""Turns the changes that git took back into private trials."""

from __future__ import annotations

import logging
import os
from concurrent.futures import Future
from dataclasses import dataclass

from labbook.base.files import replace_file
from labbook.base.project import Project
from labbook.importers.batch import Batch
from labbook.importers.git.commit_edits import fingerprint_of_commit
from labbook.importers.git.reverts import Change, find_reverts
from labbook.notebook.records import Trial
from labbook.notebook.text import count, one_line
from labbook.store.store import Store
from labbook.store.writer import Writer

_log = logging.getLogger(__name__)

_MOST_FILES = 21
_MOST_FINGERPRINTS = 100
_LONGEST_PROSE = 1_000


@dataclass(frozen=True)
class RevertsImported:
    commits: int
    reverted: int
    relanded: int
    known: int  # trials that were here already, or were forgotten
    unclear: int
    message: str


class RevertImport:
    """An import that goes on after its caller has left. A file holds the request, so a restart resumes it."""

    delay = 0.0

    def __init__(self, store: Store) -> None:
        self._request = store.folder / "import-git"
        self._outcome: Future[RevertsImported] = Future()

    def request(self, root: str) -> Future[RevertsImported]:
        """Needs the store's lock."""
        replace_file(self._request, os.fsencode(root), mode=0o600)
        return self._outcome

    def due_in(self) -> float | None:
        return 0 if self._request.exists() else None

    def run(self, writer: Writer) -> None:
        root = os.fsdecode(self._request.read_bytes())
        try:
            done = import_reverts(Writer(writer.store, Project(root)) if os.path.isdir(root) else writer)
        except Exception as error:
            _log.exception("the reverted commits were not imported")
            self._finish(writer.store).set_exception(error)
        else:
            self._finish(writer.store).set_result(done)

    def _finish(self, store: Store) -> Future[RevertsImported]:
        with store.lock:
            self._request.unlink(missing_ok=True)
            outcome, self._outcome = self._outcome, Future()
            return outcome


def import_reverts(writer: Writer) -> RevertsImported:
    """Reads the current and the default branch. Takes the lock only where it needs it."""
    with writer.locked():
        head = writer.tree.git.head()
    if not head.commit:
        return RevertsImported(0, 0, 0, 0, 0, "There is no git history here, so no reverts were imported.")
    found = find_reverts(writer.project.root, (head.commit, *head.default_tips))
    # Each fingerprint runs git a few times, and old edits no longer fit today's code anyway.
    standing = [each for each in found.changes if each.commit and each.turns[-1].reverted]
    latest = sorted(standing, key=lambda each: -each.turns[-1].commit.time)[:_MOST_FINGERPRINTS]
    edits = {each: fingerprint_of_commit(writer.tree, each.hash, each.files[0]) for each in latest}
    with writer.locked():
        batch = Batch(writer)
        for change in found.changes:
            _draft(batch, change, edits.get(change, {}))
        if fresh := batch.fresh:
            writer.commit(*fresh)
    reverted = sum(isinstance(each, Trial) and each.failed for each in fresh)
    relanded = len(fresh) - reverted
    message = f"Read {count(found.commits, 'commit')}, and imported {count(reverted, 'reverted change')}"
    message += f" and {count(relanded, 're-land')}." if relanded else "."
    message += f" Already here or forgotten: {batch.known:,}." if batch.known else ""
    message += f" Reverts that name no commit in this history: {found.unclear:,}." if found.unclear else ""
    return RevertsImported(
        found.commits, reverted, relanded, batch.known, found.unclear, writer.message(message)
    )


def _draft(batch: Batch, change: Change, edit: dict[str, list[str]]) -> None:
    """A trial for each turn. A re-land is a success in the same words, which overturns the failure."""
    memory, origin = batch.writer.memory, f"git:{change.hash}"
    first = batch.writer.stable_id(origin, 0)
    if first in memory.forgotten:
        batch.known += len(change.turns)
        return
    component, *files = map(batch.name, change.files[:_MOST_FILES])
    title = batch.text(change.title) or f"Commit {change.hash[:12]}"
    for earlier in memory.by_id.get(first, ()):
        if isinstance(earlier, Trial) and earlier.key in memory.own:
            component, title = earlier.component, earlier.change_description  # The file may have moved since.
    previous = tick = 0
    for step, turn in enumerate(change.turns):
        number, when = batch.writer.stable_id(origin, step), turn.commit.time * 1000
        tick = max(when, tick + 1)
        verb = "Reverted" if turn.reverted else "Landed again"
        reason = one_line(batch.text(turn.reason), _LONGEST_PROSE)
        batch.add(
            Trial,
            number,
            origin,
            when,
            tick,
            private=True,
            component=component,
            files=[name for name in files if name != component],
            change_description=title,
            outcome="reverted" if turn.reverted else "success",
            rationale=one_line(batch.text(change.rationale), _LONGEST_PROSE),
            error_summary=reason if turn.reverted else "",
            key_learning=f"{verb} in {turn.commit.hash[:12]}. {'' if turn.reverted else reason}".strip(),
            related_trial_id=previous,
            commit=change.hash[:12],
            fingerprint=edit if turn is change.turns[-1] else {},
        )
        previous = number
