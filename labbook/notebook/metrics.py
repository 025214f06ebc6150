"""A trial's numbers, and how they compare with its session's baseline and best."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from labbook.notebook.records import FAILED, Trial

MOST_METRICS = 20
LONGEST_METRIC_NAME = 60

Escape = Callable[[str], str]  # makes a metric's name safe for the place where it is shown


@dataclass(frozen=True)
class Goal:
    metric: str
    direction: str  # lower or higher

    def is_better(self, value: float, other: float) -> bool:
        return value < other if self.direction == "lower" else value > other


@dataclass(eq=False)
class Scores:
    """One session's measurements. Trials are only ever added, so what it says of one never changes."""

    goal: Goal | None = None
    baselines: dict[str, Trial] = field(default_factory=dict)  # the first trial that has each metric
    best: Trial | None = None
    best_before: dict[Trial, Trial | None] = field(default_factory=dict)

    def catch_up(self, measured: Sequence[Trial]) -> None:
        for trial in measured[len(self.best_before) :]:
            self.best_before[trial] = self.best
            for name in trial.metrics:
                self.baselines.setdefault(name, trial)
            if self._beats(trial, self.best):
                self.best = trial

    def outcome_of(
        self, metrics: Mapping[str, float], noise: float
    ) -> Literal["success", "failure", "partial"]:
        """What the goal makes of a run that passed. A difference of up to `noise` percent counts as none."""
        goal = self.goal
        if not goal or goal.metric not in metrics or goal.metric not in self.baselines:
            return "success"
        value, other = metrics[goal.metric], (self.best or self.baselines[goal.metric]).metrics[goal.metric]
        if abs(value - other) <= abs(other) * noise / 100:
            return "partial"
        # A baseline that failed may owe its number to the fault, so falling short of it is no dead end.
        return "success" if goal.is_better(value, other) else "failure" if self.best else "partial"

    def readings(self, trial: Trial, best: Trial | None, escape: Escape) -> Iterator[str]:
        """Each of the trial's values against its baseline. The goal's comes first, and against `best` too."""
        wanted = self.goal.metric if self.goal else None
        for name in sorted(trial.metrics, key=lambda name: name != wanted):
            value, baseline = trial.metrics[name], self.baselines.get(name)
            if baseline is None or baseline is trial:
                remarks = ["the baseline"] if baseline else []
            else:
                remarks = [
                    f"{self._against(name, value, baseline)} baseline {figure(baseline.metrics[name])}"
                ]
            if name == wanted and best:
                if best is trial or self._beats(trial, best):
                    remarks.append("the best so far")
                elif best is baseline:
                    remarks[0] += ", the best so far"
                else:
                    gap = self._against(name, value, best)
                    remarks.append(f"{gap} best {figure(best.metrics[name])} in #{best.id}")
            yield f"{escape(name)} {figure(value)}" + (f" ({'; '.join(remarks)})" if remarks else "")

    def progress(self, escape: Escape) -> str:
        """The goal, and how far the session has come. Empty without a goal."""
        if not self.goal:
            return ""
        name, best = self.goal.metric, self.best
        text = f"{self.goal.direction} {escape(name)}"
        if (baseline := self.baselines.get(name)) is None:
            return f"{text}; not measured yet"
        start = figure(baseline.metrics[name])
        if best is None or best is baseline:
            return f"{text}; nothing that worked has beaten baseline {start} in #{baseline.id}"
        gain = self._against(name, best.metrics[name], baseline)
        return f"{text}; best {figure(best.metrics[name])} in #{best.id}, {gain} baseline {start}"

    def _beats(self, trial: Trial, best: Trial | None) -> bool:
        """A trial that failed or was undone is never the best: broken code is often fast."""
        goal = self.goal
        if not goal or goal.metric not in trial.metrics or trial.outcome in FAILED:
            return False
        return best is None or goal.is_better(trial.metrics[goal.metric], best.metrics[goal.metric])

    def _against(self, name: str, value: float, trial: Trial) -> str:
        other = trial.metrics[name]
        if value == other:
            return "equal to"
        if self.goal and name == self.goal.metric:
            way = "better than" if self.goal.is_better(value, other) else "worse than"
        else:
            way = "above" if value > other else "below"
        percent = abs((value - other) / other) * 100 if other else math.inf
        if percent >= 1e6:
            return way
        # Near 100%, whole percents would hide the difference between 100 and 1,000 times less.
        return f"{percent:,.0f}% {way}" if 10 <= percent < 99 or percent >= 100 else f"{percent:.3g}% {way}"


def figure(value: float) -> str:
    """Counts in full, and other values to six digits."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def checked_name(name: str) -> str:
    """Raises a ValueError whose text continues the name of an argument, as `checked_metrics` does."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_METRIC_NAME or not name.isprintable():
        raise ValueError(
            f"has the name {name!r:.70}; a metric's name is 1 to {LONGEST_METRIC_NAME} printable characters"
        )
    return name


def checked_metrics(given: object) -> dict[str, float]:
    if not isinstance(given, dict):
        raise ValueError(f'must be names with numbers, such as {{"p50_us": 23.25}}, not {given!r:.60}')
    if len(given) > MOST_METRICS:
        raise ValueError(f"has {len(given):,} values, and the limit is {MOST_METRICS}")
    metrics = {}
    for spelling, value in given.items():
        if (name := checked_name(spelling)) in metrics:
            raise ValueError(f"has {name!r} twice")
        # The comparison is false for NaN too.
        if type(value) not in (int, float) or not abs(value) < 1e308:
            hint = "; put a unit in the name" if isinstance(value, str) else ""
            raise ValueError(f"needs a finite number for {name!r}, not {value!r:.40}{hint}")
        metrics[name] = float(value)
    return metrics


def parse_metrics(pairs: Sequence[str]) -> dict[str, float]:
    """From NAME=NUMBER, as a person types it."""
    given: dict[str, object] = {}
    for pair in pairs:
        name, sign, value = pair.rpartition("=")
        if not sign:
            raise ValueError(f"must be NAME=NUMBER, not {pair!r:.60}")
        if name in given:
            raise ValueError(f"has {name!r:.70} twice")
        try:
            given[name] = float(value)
        except ValueError:
            given[name] = value
    return checked_metrics(given)


def parse_goal(text: str) -> Goal:
    name, _, direction = text.rpartition("=")
    if (direction := direction.strip().lower()) not in ("lower", "higher"):
        raise ValueError(f"must be METRIC=lower or METRIC=higher, not {text!r:.80}")
    return Goal(checked_name(name), direction)
