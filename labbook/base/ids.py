"""Finds the records that a text of labbook's lists."""

from __future__ import annotations

import re


def listed_ids(text: str) -> list[int]:
    """Each record has a line that starts with its id. In JSON the line break is escaped."""
    return [int(each) for each in re.findall(r"(?:\n|\\n)- (?:\S{1,4} )?#(\d{9})\b", text)[:500]]
