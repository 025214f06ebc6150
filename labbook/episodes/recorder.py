"""Puts staged events into the action log, and writes an episode once its work has paused."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

import orjson
from pydantic import BaseModel

from labbook.agents.events import Command, ConversationEnd, Edit, Event, Prompt, ToolUse, conversation_of
from labbook.base import state
from labbook.base.files import append_lines, read_plain
from labbook.base.settings import Settings
from labbook.episodes import digest, erasure
from labbook.episodes.actions import ActionLog
from labbook.episodes.chores import Chores
from labbook.episodes.digest import IDLE_SECONDS, LONGEST_ITEM, Action
from labbook.episodes.stated_decisions import stated_decisions
from labbook.episodes.summaries import EpisodeStatus, Summaries, suggestions
from labbook.notebook.records import CAPTURED, Episode, Record, Tombstone, moment
from labbook.store.follower import Change
from labbook.store.store import Store
from labbook.store.writer import Writer


class _Unwritten(BaseModel):
    first_days: dict[int, str] = {}  # by episode


class Episodes:
    """Callers hold the store's lock.

    An episode has its id from its first action on. The log therefore holds all that is needed to carry on
    after a kill, and the journal tells whether the episode was written.
    """

    def __init__(self, store: Store, settings: Callable[[], Settings]) -> None:
        self._store = store
        self.actions = ActionLog(store.folder / "actions")
        self._file = store.folder / "capture" / "open.json"
        self._spans = store.folder / "capture" / "spans.jsonl"
        self._started = time.time()
        self._loaded: dict[int, list[Action]] | None = None
        self._taken: set[str] = set()
        self.ended: set[str] = set()  # the conversations that have ended since the service started
        self.summaries = Summaries(store, settings)
        self.chores = Chores(store, self.actions, self.summaries)

    def status(self) -> EpisodeStatus:
        return self.summaries.status(sum(map(len, self._open.values())), list(self._open))

    def still_open(self) -> Mapping[int, Sequence[Action]]:
        """By the id that each will be written under."""
        return self._open

    def drafts(self, writer: Writer) -> list[Episode]:
        """The open episodes as they would be written now."""
        kept = ((number, actions) for number, actions in self._open.items() if digest.worth_keeping(actions))
        return [self._draft(writer, number, CAPTURED, actions) for number, actions in kept]

    def is_unwritten(self, number: int) -> bool:
        """Whether only the action log knows this episode: it is open, or was not worth keeping."""
        return not self.is_written(number) and (number in self._open or self.actions.holds(number))

    def discard(self, writer: Writer, number: int) -> None:
        """Forget an unwritten episode. Its actions go when the store erases what is forgotten."""
        self._keep_spans([self._open.get(number, ())])
        writer.commit(writer.draft(Tombstone, target_id=number, private=True))
        self._open.pop(number, None)
        self._save()

    def follow(self, change: Change) -> None:
        if change.erased:
            self.actions.forget(set(change.erased))

    def erase_errors(self, errors: set[str]) -> None:
        self.actions.erase_errors(errors)
        self._loaded = None
        erasure.erase_errors(self._store, errors)

    def take(self, writer: Writer, events: Sequence[Event]) -> None:
        erasure.finish(self._store)
        if actions := self._new(writer, events):
            try:
                self._add(actions)
            except OSError:
                self._loaded = (
                    None  # The open episodes are read from the log again, which has what was stored.
                )
                raise
        for event in events:
            if isinstance(event, ConversationEnd):
                self.ended.add(conversation_of(event.context))
            elif isinstance(event, Prompt):
                self.ended.discard(conversation_of(event.context))
        self.close(writer, of=self.ended)

    def seconds_to_close(self) -> float | None:
        """None while no episode is open, so that nothing has to wake up."""
        ends = [actions[-1].seconds + IDLE_SECONDS for actions in self._open.values()]
        if not ends:
            return None
        left = min(ends) - time.time()
        # One that is long overdue could not be written, as on a full disk.
        return max(0.0, left) if left > -5 else IDLE_SECONDS

    def close(self, writer: Writer, *, everything: bool = False, of: Container[str] = ()) -> None:
        """Write the episodes that have paused or been followed, or whose last action is `of` these conversations."""
        latest, now = self._latest(), time.time()
        over = {
            number: actions
            for number, actions in self._open.items()
            if everything
            or actions[-1].session in of
            or latest[actions[0].root] != number
            or abs(now - actions[-1].seconds) >= IDLE_SECONDS
        }
        if not over:
            return
        self._keep_spans(over.values())
        self.write(writer, [(number, CAPTURED, actions) for number, actions in over.items()])
        for number in over:
            del self._open[number]
        self._save()

    def write(self, writer: Writer, found: Iterable[tuple[int, str, Sequence[Action]]]) -> list[Record]:
        """Store episodes, given by id, origin and actions, with the decisions that the user stated in them."""
        store = self._store
        records: list[Record] = []
        said: set[str] = set()
        for number, origin, actions in found:
            if self.is_written(number) or not digest.worth_keeping(actions):
                continue
            episode = self._draft(writer, number, origin, actions)
            stated = stated_decisions(each.subject for each in actions if each.kind == "prompt")
            records += [episode, *suggestions(writer, episode, stated, said)]
        if records:
            self.summaries.want(each.id for each in records if isinstance(each, Episode))
            store.commit(records)
        return records

    def _draft(self, writer: Writer, number: int, origin: str, actions: Sequence[Action]) -> Episode:
        ended = max(each.at for each in actions)
        # An imported episode takes its place in the past.
        past = {} if origin == CAPTURED else {"tick": max(1, int(actions[-1].seconds * 1000))}
        return self._store.draft(
            Episode,
            writer.tree,
            **asdict(digest.digest(actions)),
            **past,
            id=number,
            at=ended,
            started_at=min(each.at for each in actions),
            ended_at=ended,
            branch=digest.branch_of(actions),
            private=True,
            origin=origin,
        )

    def is_written(self, number: int) -> bool:
        return number in self._store.memory.by_id or number in self._store.memory.forgotten

    def captured_spans(self) -> dict[str, list[tuple[float, float]]]:
        """When the hooks followed each conversation. The times outlive `forget`, so that no import undoes it."""
        spans = [span for actions in self._open.values() for span in _spans(actions)]
        for line in (read_plain(self._spans, 1 << 28) or b"").splitlines():
            with suppress(ValueError, TypeError):
                session, start, end = orjson.loads(line)
                spans.append((str(session), float(start), float(end)))
        found = defaultdict(list)
        for session, start, end in spans:
            found[session].append((start, end))
        return found

    @property
    def _open(self) -> dict[int, list[Action]]:
        if self._loaded is None:
            first_days = state.load(_Unwritten, self._file).first_days
            self._loaded = {}
            for day in self.actions.days() if first_days else ():
                for action in self.actions.on(day) if day >= min(first_days.values()) else ():
                    if action.episode in first_days and not self.is_written(action.episode):
                        self._loaded.setdefault(action.episode, []).append(action)
        return self._loaded

    def _keep_spans(self, ended: Iterable[Sequence[Action]]) -> None:
        spans = [orjson.dumps(span) + b"\n" for actions in ended for span in _spans(actions)]
        append_lines(self._spans, b"".join(spans), mode=0o600)

    def _latest(self) -> dict[str, int]:
        return {actions[0].root: number for number, actions in self._open.items()}

    def _save(self) -> None:
        days = {number: min(each.at for each in actions[:9])[:10] for number, actions in self._open.items()}
        state.save(_Unwritten(first_days=days), self._file)

    def _new(self, writer: Writer, events: Sequence[Event]) -> list[Action]:
        actions: list[Action] = []
        trees = self._store.visible.trees
        for event in events:
            with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, OSError):
                # A work tree that has been removed since has the caller's settings.
                if event.key not in self._taken and trees.get(event.root, writer.tree).settings.capture:
                    actions += filter(None, [action_of(writer, event)])
        # A kill may have come after the log had these events, and before their files were removed.
        days = {each.at[:10] for each in actions if each.seconds < self._started}
        logged = {each.key for day in days for each in self.actions.on(day)}
        self._taken = {each.key for each in events}
        return [each for each in actions if each.key not in logged]

    def _add(self, actions: Sequence[Action]) -> None:
        latest, before = self._latest(), len(self._open)
        numbered = []
        for action in actions:
            number = latest.get(action.root, 0)
            if not number or not digest.continues(self._open[number], action):
                while not number or number in self._open:
                    number = self._store.new_id()
                latest[action.root] = number
            numbered.append(replace(action, episode=number))
            self._open.setdefault(number, []).append(numbered[-1])
        if len(self._open) > before:
            self._save()
        self.actions.add(numbered)


def action_of(writer: Writer, event: Event) -> Action | None:
    """Its texts are redacted again, and their paths shortened."""

    def clean(text: str) -> str:
        return text and writer.clean(text.encode("utf-8", "replace").decode())[:LONGEST_ITEM]

    run = (event.run if isinstance(event, Command) else None) or {}
    if isinstance(event, Prompt):
        subject, names = event.text, []
    elif isinstance(event, Edit | ToolUse):
        subject, names = event.path if isinstance(event, Edit) else "", [event.tool]
    elif isinstance(event, Command):
        subject, names = run.get("command", ""), list(event.programs)
    else:
        return None
    judged = run.get("outcome") in ("passed", "failed")
    return Action(
        at=moment(event.at),
        kind=event.kind,
        subject=clean(subject),
        names=[clean(name) for name in names],
        outcome=run["outcome"] if judged else "",
        error=clean(run.get("error", "")) if judged else "",
        key=event.key,
        session=conversation_of(event.context).encode("ascii", "replace").decode(),
        root=event.root.encode("utf-8", "replace").decode(),
        branch=clean(event.branch[:200]),
    )


def _spans(actions: Sequence[Action]) -> list[tuple[str, float, float]]:
    times = defaultdict(list)
    for action in actions:
        times[action.session].append(action.seconds)
    return [(session, min(each), max(each)) for session, each in times.items()]
