"""Actions, the rule that groups them into episodes, and the summary that needs no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from labbook.notebook.text import has_error

IDLE_SECONDS = 300
MOST_ACTIONS = 2000  # an agent that never pauses still gets summaries
MOST_ITEMS = 50
LONGEST_ITEM = 2000

_CODE_NAME = re.compile(
    r"`([A-Za-z_][\w.:-]{2,59})(?:\(\))?`|\b([a-z]{2,30}(?:_[a-z\d]{1,30}){1,5}|(?:[A-Z][a-z]{1,30}){2,5})\b(?![./]\w)"
)
_FILE_NAME = re.compile(r"(?<![\w/:.~@-])(?:\./)?((?:[\w.-]{1,60}/){0,9}[\w-]{1,60}\.[A-Za-z]\w{0,7})\b")
_CONSTRAINT = re.compile(r"(?i)\b(?:must(?: not|n't)?|never|always|at most|at least|no more than)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\be\.g\.)(?<!\bi\.e\.)\s+|\n")
_QUOTED = re.compile(r"(?ms)```.*?(?:```|\Z)|^(?:>| {4}|\t)[^\n]*")


@dataclass(frozen=True, slots=True)
class Action:
    """One thing that the user or the agent did. Its texts are redacted."""

    at: str
    kind: str  # prompt, edit, command or tool
    subject: str = ""  # the prompt, the edited path, or the command line of a check
    names: Sequence[str] = ()  # the tool, or the programs that a command ran
    outcome: str = ""  # of a check: passed or failed
    error: str = ""
    key: str = ""  # tells an event that is delivered twice
    session: str = ""
    root: str = ""
    branch: str = ""  # empty where it is unknown, as during a rebase
    episode: int = 0

    @property
    def seconds(self) -> float:
        return datetime.fromisoformat(self.at).timestamp()

    @property
    def text(self) -> str:
        verb = {"prompt": "Asked:", "edit": "Edited", "command": "Ran"}.get(self.kind, "Used")
        line = f"{verb} {clip(self.subject or ', '.join(self.names) or 'a command', 200)}"
        return line + (f" → {_result(self)}" if self.outcome else "")


@dataclass(frozen=True)
class Digest:
    summary: str
    asked: list[str]
    files: list[str]
    commands: list[str]
    outcomes: list[str]
    entities: list[str]


def clip(text: str, most: int) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= most else f"{flat[: most - 1].rstrip()}…"


def sentences(prompt: str) -> list[str]:
    """The user's own sentences: pasted code and quotations are somebody else's words."""
    parts = _SENTENCE_END.split(_QUOTED.sub("\n", prompt))
    return [text for part in parts if (text := part.strip().lstrip("-*• "))]


def branch_of(actions: Sequence[Action]) -> str:
    return next((each.branch for each in reversed(actions) if each.branch), "")


def continues(actions: Sequence[Action], action: Action) -> bool:
    """Whether an action belongs to the episode that is open in its work tree."""
    if len(actions) >= MOST_ACTIONS or abs(action.seconds - actions[-1].seconds) >= IDLE_SECONDS:
        return False
    return not action.branch or branch_of(actions) in ("", action.branch)


def group(actions: Iterable[Action]) -> list[list[Action]]:
    """Work trees are followed apart, so that two agents at work side by side do not cut each other short."""
    episodes: list[list[Action]] = []
    latest: dict[str, list[Action]] = {}
    for action in sorted(actions, key=lambda each: each.at):
        if action.root not in latest or not continues(latest[action.root], action):
            episodes.append([])
            latest[action.root] = episodes[-1]
        latest[action.root].append(action)
    return episodes


def worth_keeping(actions: Sequence[Action]) -> bool:
    """Bare tool names say nothing that anybody would search for."""
    return any(each.kind != "tool" for each in actions)


def digest(actions: Sequence[Action]) -> Digest:
    prompts = [each.subject for each in actions if each.kind == "prompt"]
    asked = _few(clip(each, 500) for each in prompts)
    files = [
        path for path, _ in Counter(each.subject for each in actions if each.kind == "edit").most_common()
    ]
    commands = _few(
        name
        for each in actions
        if each.kind == "command"
        for name in ([each.subject] if each.subject else each.names)
    )
    outcomes = _outcomes(actions)
    # "Yes" and "go on" open many an episode, and say nothing about it.
    telling = [each for each in asked if len(each.split()) > 2] or asked
    parts = [
        f"Asked: {_some([clip(each, 200).rstrip('.') for each in telling], 2, '; ')}" if asked else "",
        f"Edited {_some(files, 4)}" if files else "",
        f"Ran {_some([clip(each, 60) for each in commands], 4)}" if commands else "",
        clip(outcomes[-1], 240) if outcomes else "",
    ]
    summary = " ".join(part if part[-1] in ".?!…" else f"{part}." for part in parts if part)
    entities = _few([*(f"file:{path}" for path in files[:25]), *_named(prompts)])
    return Digest(
        clip(summary or "Ran a command.", LONGEST_ITEM), asked, _few(files), commands, outcomes, entities
    )


def without_errors(text: str, errors: Iterable[str]) -> str:
    """A text without its ending, if that follows a colon and is one of these errors, whole or cut short."""
    lines = [clip(each, LONGEST_ITEM) for each in errors]
    for colon in re.finditer(": ", text):
        ending = text[colon.end() :]
        if any(
            line.startswith(ending[:-1]) if ending.endswith("…") else has_error(line, error)
            for line in lines
            for error in (ending, ending.removesuffix("."))
        ):
            return text[: colon.start()]
    return text


def _outcomes(actions: Sequence[Action]) -> list[str]:
    """How each check ended, and what it had failed with before. The one that ran last comes last."""
    runs: dict[str, list[Action]] = {}
    for action in actions:
        if action.outcome:
            runs[action.subject] = [*runs.pop(action.subject, []), action]
    told = []
    for command, (*earlier, last) in runs.items():
        line = f"{clip(command, 120)} {_result(last)}"
        if last.outcome == "passed" and (failed := [each for each in earlier if each.outcome == "failed"]):
            line += f" after it had {_result(failed[-1])}"
        told.append(line)
    return told[-MOST_ITEMS:]


def _result(action: Action) -> str:
    return f"{action.outcome}: {clip(action.error, 200)}" if action.error else action.outcome


def _named(prompts: Sequence[str]) -> Iterable[str]:
    for sentence in (each for prompt in prompts for each in sentences(prompt)):
        paths = [each for each in _FILE_NAME.findall(sentence) if "/" in each]
        yield from (f"file:{path}" for path in paths)
        for found in _CODE_NAME.finditer(_FILE_NAME.sub(lambda m: "" if "/" in m[0] else m[0], sentence)):
            yield f"component:{found[1] or found[2]}"
        if len(sentence) <= 160 and not sentence.endswith("?") and _CONSTRAINT.search(sentence):
            yield f"constraint:{sentence.rstrip('.!;')}"


def _few(items: Iterable[str]) -> list[str]:
    return [each[:LONGEST_ITEM] for each in dict.fromkeys(items)][:MOST_ITEMS]


def _some(items: Sequence[str], most: int, between: str = ", ") -> str:
    return between.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
