"""Keeps JSON answers within what a client passes on whole."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

BUDGET = 45_000


@dataclass(frozen=True)
class Listed:
    # Set on the last item of a list that was cut, so that the list holds nothing but items.
    more: str = field(default="", kw_only=True)


L = TypeVar("L", bound=Listed)


def within_budget(items: Iterable[L], room: int = BUDGET) -> list[L]:
    kept: list[L] = []
    for item in items:
        room -= len(json.dumps(asdict(item), ensure_ascii=False))
        if room < 0 and kept:
            break
        kept.append(item)
    return kept


def marked(kept: list[L], total: int, how: Callable[[], str]) -> list[L]:
    if len(kept) < total:
        kept[-1] = replace(kept[-1], more=f"{total - len(kept)} more of {total} not shown: {how()}")
    return kept


def clipped(text: str, most: int = 10_000) -> str:
    return (
        text if len(text) <= most else f"{text[:most]}… ({len(text) - most} more characters: labbook export)"
    )
