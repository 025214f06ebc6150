"""What a set of records adds up to. Their order in files and their duplicates do not matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

from labbook.notebook import words
from labbook.notebook.components import Components, parse
from labbook.notebook.records import (
    Amendment,
    Decision,
    Episode,
    Fact,
    Flag,
    Note,
    Record,
    Session,
    Status,
    Tombstone,
    Trial,
    amended,
    order,
    subject_of,
)

_CONTRAST = words.terms("not no never without instead revert undo remove drop disable")


@dataclass(eq=False)
class Work:
    """A session with what was logged in it. Its own record may be on a branch that is not visible."""

    id: int
    session: Session | None = None
    change: Status | None = None
    trials: list[Trial] = field(default_factory=list)
    failures: list[Trial] = field(default_factory=list)
    others: list[Trial] = field(default_factory=list)
    last_tick: int = 0

    @property
    def name(self) -> str:
        if self.session:
            return self.session.name
        return "A session that is not recorded here" if self.id else "Outside any session"

    @property
    def status(self) -> str:
        return self.change.status if self.change else "active"

    @property
    def resolution(self) -> str:
        return self.change.resolution if self.change else ""

    @property
    def started_at(self) -> str:
        first = self.session or (self.trials[0] if self.trials else self.change)
        return first.at if first else ""


class Memory:
    """`own` holds the keys of the reader's own records, whose facts win. The shared log has none."""

    def __init__(self, records: Iterable[Record], own: Container[str] = ()) -> None:
        self.own = own
        self.records: dict[str, Record] = {}
        self.by_id: defaultdict[int, list[Record]] = defaultdict(list)
        self.works: dict[int, Work] = {}
        self.namesakes: list[Work] = []  # sessions whose id an earlier session has
        self.failures: list[Trial] = []
        self.decisions: list[Decision] = []
        self.successors: defaultdict[int, list[Decision]] = defaultdict(list)
        self.fact_history: defaultdict[str, list[Fact]] = defaultdict(list)
        self.components = Components()
        self.notes: dict[int, Note] = {}
        self.episodes: dict[int, Episode] = {}
        self.flags: list[Flag] = []
        self.revised: list[Record] = []  # amended since the fold, for indexes that follow the records
        self.trial_count = 0
        self._successes: defaultdict[str, list[Trial]] = defaultdict(list)
        self._overturned: dict[str, tuple[int, Trial | None]] = {}
        self._last = (-1, 0, "")
        ordered = sorted((record for record in records if record.kind), key=order)
        self.forgotten = {record.target_id for record in ordered if isinstance(record, Tombstone)}
        if self.forgotten:
            self.forgotten |= {each.id for each in ordered if subject_of(each) in self.forgotten}
        private = {each.id for each in ordered if each.private}
        self._retold = {each.replaces_id: each.id for each in ordered if each.replaces_id in private}
        amendments: defaultdict[int, list[Amendment]] = defaultdict(list)
        for record in ordered:
            if isinstance(record, Amendment) and record.id not in self.forgotten:
                amendments[record.target_id].append(record)
        self.amended_ids = set(amendments)
        for record in ordered:
            hidden = record.id in self.forgotten or (record.id in self._retold and record.private)
            if not hidden and not isinstance(record, Tombstone):
                self._apply(self._relinked(reduce(amended, amendments.get(record.id, ()), record)))
        for older in self.decisions:
            newer = self.by_id.get(older.superseded_by, ())
            if successors := [each for each in newer if isinstance(each, Decision) and each is not older]:
                self.successors[older.id] += successors

    def extend(self, record: Record) -> bool:
        """Take in the newest record, or say that the set has to be folded again."""
        if isinstance(record, Tombstone) or order(record) <= self._last or record.id in self.forgotten:
            return False
        if record.replaces_id in self.by_id or record.id in self._retold:
            return False
        if isinstance(record, Amendment):
            targets = self.by_id.get(record.target_id, [])
            # Nothing else is derived from a note or an episode, so it can change in place.
            if len(targets) != 1 or not isinstance(targets[0], Note | Episode):
                return False
            self.revised.append(amended(targets.pop(), record))
            self._apply(self.revised[-1])
            self.amended_ids.add(record.target_id)
        self._apply(self._relinked(record))
        return True

    def current_id(self, number: int) -> int:
        """The id of the record that has taken this one's place, or else the same."""
        seen = {number}
        while (later := self._retold.get(number)) and later not in seen:
            seen.add(number := later)
        return number

    def is_gone(self, number: int) -> bool:
        """Forgotten or retold, so that making the record again would be in vain."""
        return number in self.forgotten or number in self._retold

    def sessions(self) -> list[Work]:
        """Oldest first."""
        return [work for work in (*self.works.values(), *self.namesakes) if work.session or work.trials]

    def standing(self, decision: Decision) -> bool:
        return decision.id not in self.successors

    def rivals(self, decision: Decision) -> list[Decision]:
        """Other standing decisions that replaced the same one, as happens on two branches."""
        others = self.successors.get(decision.supersedes_id, ())
        return [other for other in others if other is not decision and self.standing(other)]

    def open_notes(self) -> list[Note]:
        """TODOs and questions, the most urgent and then the newest first."""
        return sorted(
            (each for each in self.notes.values() if each.is_open), key=lambda n: (n.priority or 2, -n.tick)
        )

    def open_flags(self) -> list[Flag]:
        standing = {each.id for each in self.decisions if self.standing(each)} if self.flags else set()
        return [each for each in self.flags if not each.status and {each.older_id, each.newer_id} <= standing]

    def fact(self, name: str) -> Fact | None:
        history = self.fact_history.get(name, [])
        own = [fact for fact in history if fact.key in self.own]
        latest = (own or history)[-1] if history else None
        return latest if latest and not latest.removed else None

    def facts(self) -> list[Fact]:
        return list(filter(None, map(self.fact, self.fact_history)))

    def overturned_by(self, failure: Trial) -> Trial | None:
        """A later success of the same approach on the same file."""
        successes = self._successes.get(parse(failure.component).path, [])
        read, found = self._overturned.get(failure.key, (0, None))
        if found is None and read < len(successes):
            later = (each for each in successes[read:] if each.tick > failure.tick)
            found = next((each for each in later if _same_approach(failure, each)), None)
            self._overturned[failure.key] = (len(successes), found)
        return found

    def _relinked(self, record: Record) -> Record:
        if isinstance(record, Trial) and record.related_trial_id in self._retold:
            return replace(record, related_trial_id=self.current_id(record.related_trial_id))
        if isinstance(record, Decision) and record.superseded_by in self._retold:
            return replace(record, superseded_by=self.current_id(record.superseded_by))
        if isinstance(record, Flag) and (record.older_id in self._retold or record.newer_id in self._retold):
            older, newer = map(self.current_id, (record.older_id, record.newer_id))
            return replace(record, older_id=older, newer_id=newer)
        return record

    def _work(self, session_id: int, record: Record) -> Work:
        work = self.works.get(session_id) or self.works.setdefault(session_id, Work(session_id))
        work.last_tick = record.tick
        return work

    def _apply(self, record: Record) -> None:
        self._last = order(record)
        self.records[record.key] = record
        self.by_id[record.id].append(record)
        if isinstance(record, Trial):
            self._apply_trial(record)
        elif isinstance(record, Session):
            work = self._work(record.id, record)
            if work.session:
                self.namesakes.append(Work(record.id, record))
            else:
                work.session = record
        elif isinstance(record, Status):
            self._work(record.session_id, record).change = record
        elif isinstance(record, Decision):
            self.decisions.append(record)
            if record.supersedes_id and record.supersedes_id != record.id:
                self.successors[record.supersedes_id].append(record)
            if record.component:
                self.components.add(record.component)
        elif isinstance(record, Fact):
            self.fact_history[record.name].append(record)
        elif isinstance(record, Note):
            self.notes[record.id] = record
            for name in record.components:
                self.components.add(name)
        elif isinstance(record, Episode):
            self.episodes[record.id] = record
            for name in record.files:
                self.components.add(name)
        elif isinstance(record, Flag):
            self.flags.append(record)

    def _apply_trial(self, trial: Trial) -> None:
        work = self._work(0 if trial.session_id in self.forgotten else trial.session_id, trial)
        work.trials.append(trial)
        self.trial_count += 1
        for name in (trial.component, *trial.files):
            self.components.add(name)
        if trial.failed:
            work.failures.append(trial)
            self.failures.append(trial)
        else:
            work.others.append(trial)
            if trial.outcome == "success":
                self._successes[parse(trial.component).path].append(trial)


def _same_approach(failure: Trial, success: Trial) -> bool:
    """Strict on purpose: a failure that is wrongly overturned stops warning."""
    before, after = words.terms(failure.change_description), words.terms(success.change_description)
    if not before:
        return failure.change_description == success.change_description
    if not before <= after:
        return False
    extra = words.terms(words.without_circumstances(success.change_description)) - before
    if len(extra) > len(before) // 4 or words.numbers(extra) or extra & _CONTRAST:
        return False
    symbols = {parse(each.component).symbol for each in (failure, success)} - {""}
    return len(symbols) < 2 and not words.opposed(failure.change_description, success.change_description)
