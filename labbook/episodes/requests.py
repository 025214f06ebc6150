"""What the user asked of a conversation, and the limits that they set."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from labbook.episodes.digest import Action, sentences

_LIMIT = re.compile(
    r"(?i)\b(?:do not|don't|dont|must|mustn't|shouldn't|should not|never|always|only|without|avoid|keep|leave"
    r"|make sure|be sure|ensure|at most|at least|no more than|no new|has to|have to|needs? to stay|off.limits"
    r"|not allowed|instead of|stick to|from now on)\b|^(?:no|not|use|stay)\b"
)
_NO_LIMIT = re.compile(
    r"(?i)\bI (?:do not|don't) (?:know|understand|see|think)|\bnever mind\b|\bkeep going\b"
)
_FEWEST_WORDS = 3  # "yes" and "go on" ask for nothing


@dataclass(frozen=True)
class Request:
    task: str
    later: list[str]  # the prompts since, oldest first
    limits: list[str]  # of the whole conversation, oldest first
    earlier: str  # the task before the last commit


def request_of(actions: Sequence[Action]) -> Request | None:
    """A commit ends a task, so the first prompt after it states the next."""
    prompts: list[str] = []
    is_over, earlier = False, ""
    for action in actions:
        if action.kind == "prompt" and _asks(action.subject):
            earlier = prompts[0] if is_over and prompts else earlier
            prompts, is_over = [*([] if is_over else prompts), action.subject], False
        is_over |= "git commit" in action.names
    said = [each.subject for each in actions if each.kind == "prompt"]
    if not said:
        return None
    stated = (each for prompt in said for each in sentences(prompt.replace("’", "'")))
    limits = [
        each for each in stated if _LIMIT.search(each) and not _NO_LIMIT.search(each) and each[-1] != "?"
    ]
    task, *later = prompts or said[:1]
    return Request(task, later, list(dict.fromkeys(limits)), earlier)


def _asks(prompt: str) -> bool:
    is_unspaced = len(prompt) > 6 and not prompt.isascii()
    return is_unspaced or len(prompt.split()) >= _FEWEST_WORDS
