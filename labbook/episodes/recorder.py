"""Puts staged events into the action log, and writes an episode once its work has paused."""

from __future__ import annotations

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from pydantic import BaseModel

from labbook.base import state
from labbook.base.files import append_lines, read_plain
from labbook.base.settings import load_settings
from labbook.episodes import digest, erasure
from labbook.episodes.chores import Chores
from labbook.episodes.digest import IDLE_SECONDS, LONGEST_ITEM, Action
from labbook.episodes.stated_decisions import stated_decisions
from labbook.episodes.summaries import EpisodeStatus, Summaries, suggestions
from labbook.notebook.records import CAPTURED, Episode, Record, Tombstone

if TYPE_CHECKING:
    from labbook.operations.app import Lab
    from labbook.operations.context import Context

_KINDS = ("prompt", "edit", "command", "tool")


class _Unwritten(BaseModel):
    first_days: dict[int, str] = {}  # by episode


class Episodes:
    """Callers hold the lab's lock.

    An episode has its id from its first action on. The log therefore holds all that is needed to carry on
    after a kill, and the journal tells whether the episode was written.
    """

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._log = lab.capture.actions
        self._file = lab.store / "capture" / "open.json"
        self._spans = lab.store / "capture" / "spans.jsonl"
        self._started = time.time()
        self._loaded: dict[int, list[Action]] | None = None
        self._taken: set[str] = set()
        self.summaries = Summaries(lab)
        self.chores = Chores(lab, self.summaries)

    def status(self) -> EpisodeStatus:
        return self.summaries.status(sum(map(len, self._open.values())), list(self._open))

    def still_open(self) -> Mapping[int, Sequence[Action]]:
        """By the id that each will be written under."""
        return self._open

    def is_unwritten(self, number: int) -> bool:
        """Whether only the action log knows this episode: it is open, or was not worth keeping."""
        return not self.is_written(number) and (number in self._open or self._log.holds(number))

    def discard(self, context: Context, number: int) -> None:
        """Forget an unwritten episode. Its actions go when the lab erases what is forgotten."""
        self._keep_spans([self._open.get(number, ())])
        context.commit(context.draft(Tombstone, target_id=number, private=True))
        self._open.pop(number, None)
        self._save()

    def erase_errors(self, errors: set[str]) -> None:
        self._log.erase_errors(errors)
        self._loaded = None
        erasure.erase_errors(self._lab, errors)

    def take(self, context: Context, events: Mapping[str, dict[str, Any]]) -> None:
        """`events` are by file name, oldest first."""
        erasure.finish(self._lab)
        if actions := self._new(context, events):
            try:
                self._add(actions)
            except OSError:
                self._loaded = None  # The log knows how far it got.
                raise
        self.close(context)

    def seconds_to_close(self) -> float | None:
        """None while no episode is open, so that nothing has to wake up."""
        ends = [actions[-1].seconds + IDLE_SECONDS for actions in self._open.values()]
        if not ends:
            return None
        left = min(ends) - time.time()
        # One that is long overdue could not be written, as on a full disk.
        return max(0.0, left) if left > -5 else IDLE_SECONDS

    def close(self, context: Context, *, everything: bool = False) -> None:
        """Write the episodes that have paused, or that a later one has followed in their work tree."""
        latest, now = self._latest(), time.time()
        over = {
            number: actions
            for number, actions in self._open.items()
            if everything
            or latest[actions[0].root] != number
            or abs(now - actions[-1].seconds) >= IDLE_SECONDS
        }
        if not over:
            return
        self._keep_spans(over.values())
        self.write(context, [(number, CAPTURED, actions) for number, actions in over.items()])
        for number in over:
            del self._open[number]
        self._save()

    def write(self, context: Context, found: Iterable[tuple[int, str, Sequence[Action]]]) -> list[Record]:
        """Store episodes, given by id, origin and actions, with the decisions that the user stated in them."""
        lab = self._lab
        records: list[Record] = []
        said: set[str] = set()
        for number, origin, actions in found:
            if self.is_written(number) or not digest.worth_keeping(actions):
                continue
            ended = max(each.at for each in actions)
            # An imported episode takes its place in the past.
            past = {} if origin == CAPTURED else {"tick": max(1, int(actions[-1].seconds * 1000))}
            episode = lab.draft(
                Episode,
                context.tree,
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
            stated = stated_decisions(each.subject for each in actions if each.kind == "prompt")
            records += [episode, *suggestions(context, episode, stated, said)]
        if records:
            self.summaries.want(each.id for each in records if isinstance(each, Episode))
            lab.commit(records)
        return records

    def is_written(self, number: int) -> bool:
        return number in self._lab.memory.by_id or number in self._lab.memory.forgotten

    def captured_spans(self) -> dict[str, list[tuple[float, float]]]:
        """When the hooks followed each conversation. It outlives `forget`, or an import would undo that."""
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
            for day in self._log.days() if first_days else ():
                for action in self._log.on(day) if day >= min(first_days.values()) else ():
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

    def _new(self, context: Context, events: Mapping[str, dict[str, Any]]) -> list[Action]:
        actions = []
        for name, event in events.items():
            with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, OSError):
                if event["kind"] in _KINDS and name not in self._taken:
                    actions.append(cleaned(context, _action(name, event)))
        # A kill may have come after the log had these events, and before their files were removed.
        days = {each.at[:10] for each in actions if each.seconds < self._started}
        logged = {each.key for day in days for each in self._log.on(day)}
        wanted = {root: load_settings(Path(root)).capture for root in {each.root for each in actions}}
        self._taken = set(events)
        return [each for each in actions if each.key not in logged and wanted[each.root]]

    def _add(self, actions: Sequence[Action]) -> None:
        latest, before = self._latest(), len(self._open)
        numbered = []
        for action in actions:
            number = latest.get(action.root, 0)
            if not number or not digest.continues(self._open[number], action):
                while not number or number in self._open or self.is_written(number):
                    number = 100_000_000 + secrets.randbelow(900_000_000)
                latest[action.root] = number
            numbered.append(replace(action, episode=number))
            self._open.setdefault(number, []).append(numbered[-1])
        if len(self._open) > before:
            self._save()
        self._log.add(numbered)


def cleaned(context: Context, action: Action) -> Action:
    """Redacted again, with paths shortened. The caller of the moment is not told: the text is not theirs."""
    notes = list(context.notes)

    def clean(text: str) -> str:
        return text and context.clean(text.encode("utf-8", "replace").decode())[:LONGEST_ITEM]

    names = [clean(name) for name in action.names]
    texts = {name: clean(getattr(action, name)) for name in ("subject", "error", "branch")}
    context.notes[:] = notes
    return replace(
        action, names=names, subject=texts["subject"], error=texts["error"], branch=texts["branch"]
    )


def _action(name: str, event: dict[str, Any]) -> Action:
    run = event.get("run") or {}
    judged = run.get("outcome") in ("passed", "failed")
    return Action(
        at=digest.moment(event["at"]),
        kind=event["kind"],
        subject=event.get("text") or event.get("path") or run.get("command", ""),
        names=[event["tool"]] if "tool" in event else event.get("programs", ()),
        outcome=run["outcome"] if judged else "",
        error=run.get("error", "") if judged else "",
        key=name,
        session=event.get("context", "").partition("/")[0].encode("ascii", "replace").decode(),
        root=event["root"].encode("utf-8", "replace").decode(),
        branch=event.get("branch", "")[:200],
    )


def _spans(actions: Sequence[Action]) -> list[tuple[str, float, float]]:
    times = defaultdict(list)
    for action in actions:
        times[action.session].append(action.seconds)
    return [(session, min(each), max(each)) for session, each in times.items()]
