"""Everything that the service owns for one clone, and the one way in which records get written."""

from __future__ import annotations

import gc
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from labbook.agents.inbox import BRIEFING_COPY
from labbook.base.files import read_plain, replace_file
from labbook.base.project import Project
from labbook.base.settings import load_settings
from labbook.base.urgency import Urgency
from labbook.capture.dead_ends import Capture
from labbook.capture.guard import DeadEnds
from labbook.episodes.recorder import Episodes
from labbook.graph.filemap import FileMap
from labbook.graph.projection import Projection
from labbook.importers.claude_labbook.adoption import adopt
from labbook.notebook.memory import Memory
from labbook.notebook.records import Amendment, Record, Tombstone, make
from labbook.search.salience import Salience
from labbook.store.journal import Journal
from labbook.store.publish import Publisher
from labbook.store.visible import Visible
from labbook.store.worktree import WorkTree

if TYPE_CHECKING:
    from labbook.code.index import CodeIndex
    from labbook.operations.context import Context
    from labbook.search.searches import Searches

R = TypeVar("R", bound=Record)

_FEW = 50  # more records than this are quicker to take in by starting afresh
# A stranger's absurd clock must not push ours past the format's limit.
_LAST_SANE_TICK = 2**52


class Lab:
    """All but `searches` and `urgency` needs the lock, which `entered` takes."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = Path(project.store)
        self.lock = threading.RLock()
        self.urgency = Urgency()
        # Records never form cycles, and the collector would walk them again and again while they load.
        gc.disable()
        self.journal = Journal(self.store)
        self.visible = Visible(self.journal)
        self.publisher = Publisher(self.journal, self.visible)
        self.graph = Projection(self.store)
        self.capture = Capture(self.store)
        self.salience = Salience(self.store / "salience.json")
        self.episodes = Episodes(self)
        self.dead_ends = DeadEnds()
        self.changed = threading.Event()  # wakes the upkeep
        self.revision = 0  # rises whenever the memory changes
        self._searches: Searches | None = None
        self._tick = 0
        self._mapped: tuple[Path, int] | None = None
        self.visible.refresh(project)
        self.refold()
        gc.freeze()
        gc.enable()

    @contextmanager
    def entered(self, project: Project) -> Iterator[WorkTree]:
        """Hold the lock, with the memory up to date."""
        with self.urgency.urgent(), self.lock:
            if self.visible.refresh(project):
                self.refold()
            yield self.visible.trees[project.root]

    def catch_up(self, context: Context) -> None:
        """Take in what waits outside the journal: an old store, and the hooks' events."""
        adopt(context)
        self.capture.catch_up(context)

    def any_project(self) -> Project:
        """The work tree that started the service may have been removed since."""
        trees = [tree.project for tree in self.visible.trees.values()]
        return next((each for each in trees if os.path.isdir(each.root)), self.project)

    @property
    def searches(self) -> Searches:
        """Made on first use: numpy and the model are slow to load, and a briefing needs neither."""
        if self._searches is None:
            from labbook.search.searches import Searches

            with self.lock:
                if self._searches is None:
                    self._searches = Searches(
                        self.store, load_settings(Path(self.project.root)).model, self.urgency
                    )
                    self._searches.failures.want(self.memory.records.values())
        return self._searches

    def refold(self) -> None:
        before = self.memory.records if self._searches else {}
        self.memory: Memory = Memory(self.visible.records.values(), self.journal.records)
        self.revision += 1
        self.changed.set()
        own = self.journal.records
        seen = (
            each.tick
            for key, each in self.visible.records.items()
            if each.tick < _LAST_SANE_TICK or key in own
        )
        self._tick = max(self._tick, max(seen, default=0))
        if self._searches:
            self._searches.failures.want(
                each for key, each in self.memory.records.items() if before.get(key) is not each
            )

    def draft(self, kind: type[R], tree: WorkTree, **values: Any) -> R:
        """A record with its id, time and place. It is not stored until `commit`."""
        now = time.time()
        self._tick = max(self._tick + 1, int(now * 1000))
        number = 0
        while not number or number in self.memory.by_id or number in self.memory.forgotten:
            number = 100_000_000 + secrets.randbelow(900_000_000)
        at = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        stamp = {"id": number, "at": at, "tick": self._tick, "clone": self.journal.clone}
        return cast(R, make(kind, {**stamp, "branch": tree.git.head().branch, **values}))

    def commit(self, records: Sequence[Record], request: str = "") -> None:
        """Once the journal has the records they are safe; the rest only follows it."""
        self.journal.append(records, request)
        self.visible.records.update((record.key, record) for record in records)
        if len(records) > _FEW or not all(self.memory.extend(record) for record in records):
            self.refold()
        if self._searches:
            targets = (
                self.memory.by_id.get(each.target_id, ()) for each in records if isinstance(each, Amendment)
            )
            self._searches.failures.want([*records, *(each for found in targets for each in found)])
        self.graph.add(self.memory, records)
        self.revision += 1
        self.changed.set()

    def expire(self, ids: set[int]) -> None:
        """Erase private records that have outlived their retention. No other clone has them, so no tombstone."""
        own = self.journal.records.values()
        self.journal.erase(
            ids | {each.id for each in own if isinstance(each, Amendment) and each.target_id in ids}
        )
        self.visible.gather()
        self.refold()

    def erase_forgotten(self) -> None:
        """Erase what this clone's own tombstones name. Run at each start too, in case a kill came between."""
        own = self.journal.records.values()
        forgotten = {each.target_id for each in own if isinstance(each, Tombstone)}
        marker = self.store / "erased"
        state = str(sorted(forgotten)).encode()
        if not forgotten or (
            read_plain(marker, len(state) + 1) == state and not any(each.id in forgotten for each in own)
        ):
            return
        self.journal.erase(forgotten)
        self.visible.gather()
        self.graph.erase()
        self.capture.forget(forgotten, list(self.visible.trees.values()))
        (self.store / BRIEFING_COPY).unlink(missing_ok=True)
        self.searches.failures.keep_only(self.memory)
        replace_file(marker, state, mode=0o600)

    def map_files(self, tree: WorkTree, index: CodeIndex) -> None:
        """Give the graph the files of the work tree that was scanned last."""
        if self._mapped != (state := (tree.root, index.revision)):
            self._mapped = state
            tree.follow_renames()
            self.graph.set_files(self.memory, FileMap(index.files(), tree, self.graph.files))

    def warm_up(self) -> None:
        """Load what the first check will need, while nobody is waiting."""
        with self.entered(self.project) as tree:
            pass
        self.urgency.give_way()
        with self.lock:
            self.erase_forgotten()
            self.graph.sync(self.memory)
        self.urgency.give_way()
        with self.lock:
            tree.follow_renames()
        self.urgency.give_way()
        self.searches.embedder.start()
        if (self.store / "code").exists():
            index = self.searches.code.tree(tree.root)
            if index.files():
                with self.lock:
                    self.map_files(tree, index)
        done = False
        while not done:
            self.urgency.give_way()
            with self.lock:
                done = all(
                    each.catch_up(self.memory, 200)
                    for each in (self.searches.failures, self.searches.records)
                )

    def rebuild(self) -> None:
        """Throw every index away. The graph is built again now, the vectors in the background."""
        if self._searches:
            self._searches.close(save=False)
            self._searches = self._mapped = None
        self.journal.set_damage_aside()
        for folder in ("lance", "code"):
            shutil.rmtree(self.store / folder, ignore_errors=True)
        self.graph.erase()
        self.graph.sync(self.memory)

    def close(self) -> None:
        self.salience.save()
        self.graph.close()
        if self._searches:
            self._searches.close()
