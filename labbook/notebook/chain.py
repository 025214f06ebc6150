"""Trials that led to one another."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable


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
