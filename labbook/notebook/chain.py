"""Trials that led to one another."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache


def chain(start: Iterable[str], edges: Iterable[tuple[str, str]], direction: str) -> list[str]:
    """The ancestors, the descendants or both, with the nearest to `start` first."""
    steps: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for earlier, later in edges:
        steps[earlier, "forward"].append(later)
        steps[later, "backward"].append(earlier)
    found = dict.fromkeys(start)
    queue = deque(
        (key, way) for key in found for way in ("backward", "forward") if direction in (way, "both")
    )
    while queue:
        key, way = queue.popleft()
        for neighbour in sorted(steps.get((key, way), ())):
            if neighbour not in found:
                found[neighbour] = None
                queue.append((neighbour, way))
    return list(found)


@dataclass(frozen=True)
class Step:
    """One row of a drawn chain. An edge runs down the parent's lane, and turns off at its child's row."""

    key: str
    lane: int
    parent: int | None  # the row of the trial that led here


def drawing(start: str, parents: Mapping[str, str], most: int) -> tuple[list[Step], list[str]]:
    """The tree around `start`, cut to its `most` nearest trials, and those left out.

    `parents` maps a trial to the one that led to it, oldest first.
    """
    both_ways = [pair for later, earlier in parents.items() for pair in ((earlier, later), (later, earlier))]
    nearest = chain([start], both_ways, "forward")
    kept = set(nearest[:most])
    root, climbed = start, {start}
    # Records from elsewhere may form a ring, which is then opened here.
    while (above := parents.get(root, "")) in kept and above not in climbed:
        climbed.add(root := above)
    children: defaultdict[str, list[str]] = defaultdict(list)
    for later, earlier in parents.items():
        if later in kept and later != root:
            children[earlier].append(later)

    @cache
    def weight(key: str) -> int:
        return 1 + sum(map(weight, children[key]))

    steps: list[Step] = []

    def place(key: str, lane: int, parent: int | None) -> None:
        row = len(steps)
        steps.append(Step(key, lane, parent))
        # The largest branch keeps the lane, so that a long chain stays narrow.
        branches = sorted(children[key], key=weight)
        for each in branches:
            place(each, lane + (each != branches[-1]), row)

    place(root, 0, None)
    return steps, nearest[most:]
