"""Where was I: the work of a conversation, as the hooks saw it."""

from __future__ import annotations

import time
from collections.abc import Sequence

from labbook.capture.progress import Progress, progress_of
from labbook.episodes.requests import Request, request_of
from labbook.notebook.text import count, fitting, plain, size
from labbook.operations.context import Context

BUDGET = 1500
_STILL_AT_WORK_SECONDS = 2 * 3600
_MOST_FILES = 20
_MOST_EARLIER = 5  # conversations that are looked through for unfinished work


def work_lines(context: Context, conversation: str | None) -> list[str]:
    """A conversation's own work, or else two lines on what another left unfinished on this branch.

    A tool's call does not say whose it is, so with None it is taken for the latest to act in this work tree.
    """
    tree, episodes = context.tree, context.app.episodes
    if not tree.settings.capture:
        return []
    latest = episodes.actions.latest_conversations(tree.project.root)
    if conversation is None:
        live = (name for name, last in latest.items() if last.seconds > time.time() - _STILL_AT_WORK_SECONDS)
        conversation = next((name for name in live if name not in episodes.ended), "")
    request, progress = _work_of(context, conversation) if conversation else (None, None)
    if progress and (progress.steps or progress.files or progress.red):
        return _own_work(context, request, progress, BUDGET)
    branch = tree.git.head().branch
    others = [name for name, last in latest.items() if name != conversation and last.branch in ("", branch)]
    earlier = _unfinished(context, others[:_MOST_EARLIER])
    return (
        _own_work(context, request, progress, BUDGET - size(earlier)) if request and progress else []
    ) + earlier


def lines_of_conversation(context: Context, conversation: str) -> list[str]:
    """Without a heading."""
    return _own_work(context, *_work_of(context, conversation), BUDGET)[2:]


def _work_of(context: Context, conversation: str) -> tuple[Request | None, Progress]:
    actions = context.app.episodes.actions.of_conversation(conversation)
    root, evidence = context.tree.project.root, context.app.capture.evidence(context.tree)
    edits = (each for each in reversed(actions) if each.kind == "edit" and each.root == root)
    edited = list(dict.fromkeys(each.subject for each in edits))[:_MOST_FILES]
    return request_of(actions), progress_of(evidence, conversation, edited)


def _unfinished(context: Context, conversations: Sequence[str]) -> list[str]:
    """The latest conversation that changed anything counts, and is unfinished while a check is red or not run."""
    for name in conversations:
        request, progress = _work_of(context, name)
        if not (progress.steps or progress.files):
            continue
        if progress.red and (progress.files or (progress.is_of_this_commit and not progress.is_stale)):
            state = f"red: {_safe(context, progress.red[0], 160)}"
        elif progress.files:
            state = "its last check passed" if progress.command and not progress.is_stale else "not checked"
        else:
            return []
        episode = context.app.episodes.actions.of_conversation(name)[-1].episode
        asked = f": {plain(request.task, 200)}" if request else ""
        files = f"Uncommitted: {_some(progress.files, 120)}; " if progress.files else ""
        return [
            "",
            f"Unfinished on this branch (episode #{episode}){asked}",
            f"{files}{count(len(progress.steps), 'attempt')}; {state}.",
        ]
    return []


def _own_work(context: Context, request: Request | None, progress: Progress, room: int) -> list[str]:
    head, tail = ["", "## Where you were"], []
    if request:
        head.append(f"Request: {plain(request.task, 280)}")
        latest = [f"Latest message: {plain(each, 140)}" for each in request.later[-1:]]
        # The task may have come after a greeting, or before a commit that did not finish it.
        other = [f"Also asked: {plain(max(request.later[:-1], key=len), 140)}"] if request.later[:-1] else []
        other = (
            [f"Earlier request: {plain(request.earlier, 140)}"] if request.earlier and not other else other
        )
        latest = fitting([*latest, *other], 480 - size(head), 1)[::-1]
        limits = [plain(each, 140) for each in request.limits]
        limits = [each for each in limits if not any(each in line for line in (*head, *latest))]
        # The first limits came with the task, and the latest may replace them, so the middle gives way.
        kept = fitting([*limits[:1], *limits[:0:-1]], 300)
        if kept:
            left = f" (and {len(limits) - len(kept)} more)" if len(kept) < len(limits) else ""
            head.append(f"Constraints: {' | '.join(each for each in limits if each in kept)}{left}")
        head += latest
    if progress.files:
        head.append(f"Changed, not committed: {_some(progress.files, 130)}")
    command = f"`{_safe(context, progress.command, 70)}`"
    since = " (the code has changed since)" if progress.is_stale else ""
    if progress.red:
        red = _some([_safe(context, each, 150) for each in progress.red[:20]], 200, len(progress.red), "; ")
        tail.append(f"Red in {command}{since}: {red}")
    elif progress.command:
        tail.append(f"The last check, {command}, passed{since}.")
    # Text outside the Basic Multilingual Plane counts double, so even these can be too many.
    head = fitting(head, room - size(tail) - 150)
    return head + _attempts(context, progress, room - size(head + tail)) + tail


def _attempts(context: Context, progress: Progress, room: int) -> list[str]:
    steps = progress.steps
    if not steps:
        return []
    room -= 50
    is_one_file = len({each.path for each in steps}) == 1 and [steps[0].path] == progress.files
    width = max(70, min(200, room // len(steps) - 70))
    lines = (
        f"{number}. {'' if is_one_file else f'[{plain(step.path[-60:])}] '}{_safe(context, step.change, width)}"
        f" → {_safe(context, step.result, 110)}"
        for number, step in reversed(list(enumerate(steps, 1)))
    )
    kept = fitting(lines, room)[::-1]
    left = f" ({len(steps) - len(kept)} earlier ones left out)" if len(kept) < len(steps) else ""
    return [f"Attempts{left}:", *kept]


def _safe(context: Context, text: str, most: int) -> str:
    return plain(context.writer.quiet().clean(text), most)


def _some(items: Sequence[str], room: int, total: int = 0, between: str = ", ") -> str:
    kept = fitting((plain(each, room) for each in items), room, 1)
    left = (total or len(items)) - len(kept)
    return between.join(kept) + (f" and {left} more" if left else "")
