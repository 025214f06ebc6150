"""Mines the runs of tools and commands that recur across episodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labbook.episodes.digest import Action

_ARROW = " → "
_LONGEST_RUN = 8
_MOST_FOUND = 20
# Looking around comes between the steps of any workflow, and is a part of none.
_LOOKING = frozenset(
    """Read Grep Glob LS ToolSearch TodoWrite TaskCreate TaskUpdate TaskList TaskOutput BashOutput ls cat head
    tail grep rg find echo printf pwd wc sort uniq cut tr tee awk sed sleep which date true tree xargs""".split()  # noqa: SIM905
) | {"git status", "git diff", "git log", "git show"}


@dataclass(frozen=True)
class Workflow:
    steps: tuple[str, ...]
    episodes: int


def steps_of(actions: Iterable[Action]) -> list[str]:
    steps: list[str] = []
    for action in actions:
        for name in ["Edit"] if action.kind == "edit" else action.names:
            if name not in _LOOKING and "labbook" not in name and [name] != steps[-1:]:
                steps.append(name)
    return steps


def mine(episodes: Iterable[Sequence[str]]) -> list[Workflow]:
    """Runs of three to eight steps in two episodes, or of two in three. None is a part of another."""
    seen: Counter[tuple[str, ...]] = Counter()
    for steps in episodes:
        runs = set()
        for start in range(len(steps)):
            for end in range(start + 2, min(start + _LONGEST_RUN, len(steps)) + 1):
                # A step that comes again is a loop, such as edit and test, and its first round says it all.
                if steps[end - 1] in steps[start : end - 1]:
                    break
                runs.add(tuple(steps[start:end]))
        seen.update(runs)
    recurring = [run for run, times in seen.items() if times >= (2 if len(run) > 2 else 3)]
    found: list[Workflow] = []
    for run in sorted(recurring, key=lambda run: (-(len(run) - 1) * seen[run], -len(run), run)):
        if len(found) < _MOST_FOUND and not any(overlap(run, each.steps) for each in found):
            found.append(Workflow(run, seen[run]))
    return found


def encode(steps: Sequence[str]) -> str:
    """A suggested skill's `approach`, which is the only place where its steps are stored."""
    return _ARROW.join(steps)


def decode(approach: str) -> list[str]:
    return approach.split(_ARROW)


def overlap(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether one run has nothing but steps of the other."""
    return set(first) <= set(second) or set(second) <= set(first)
