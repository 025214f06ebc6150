"""Turns Claude Code's past transcripts of this project into private episodes."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labbook.agents.claude_code_transcripts import Reader, find_transcripts
from labbook.episodes.digest import IDLE_SECONDS, Action, group, worth_keeping
from labbook.episodes.recorder import Episodes, action_of
from labbook.errors import InputError
from labbook.notebook.records import Episode
from labbook.notebook.text import count
from labbook.store.writer import Writer

_SLACK_SECONDS = 10  # a hook and the transcript time one event a little apart
_EPISODES_A_WRITE = 200


@dataclass(frozen=True)
class TranscriptsImported:
    conversations: int
    episodes: int
    decisions: int
    known: int  # episodes that were imported, captured or forgotten before
    unfinished: int
    damaged: int  # lines and files that could not be read
    message: str


def import_transcripts(
    writer: Writer, recorder: Episodes, folder: Path, progress: Callable[[int, int], None]
) -> TranscriptsImported:
    """Takes the lock only to write."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name the one that holds Claude Code's transcripts.")
    with writer.locked():
        roots = list(writer.store.visible.trees)
        captured = recorder.captured_spans()
    reader, conversations = Reader(roots, writer.store.urgency.give_way), find_transcripts(folder, roots)
    found: list[list[Action]] = []
    ours = known = unfinished = 0
    for done, files in enumerate(conversations, 1):
        actions: list[Action] = []
        for file in files:
            try:
                actions += filter(None, (action_of(writer, each) for each in reader.read(file)))
            except OSError:
                reader.damaged += 1
        ours += bool(actions)
        for episode in filter(worth_keeping, group(actions)):
            spans = captured.get(episode[0].session, ())
            missed = [each for each in episode if not _within(each.seconds, spans)]
            if not worth_keeping(missed):
                known += 1
            elif abs(time.time() - episode[-1].seconds) < IDLE_SECONDS:
                unfinished += 1
            else:
                found.append(missed)
        progress(done, len(conversations))
    found.sort(key=lambda episode: episode[-1].at)
    episodes = decisions = 0
    for start in range(0, len(found), _EPISODES_A_WRITE):
        writer.store.urgency.give_way()
        with writer.locked():
            written, stated = _write(writer, recorder, found[start : start + _EPISODES_A_WRITE])
        episodes, decisions = episodes + written, decisions + stated
    known += len(found) - episodes
    message = f"Read {count(ours, 'conversation')} of this project in {folder}, and imported "
    message += f"{count(episodes, 'episode')} and {count(decisions, 'suggested decision')}."
    message += f" Already here or forgotten: {known:,}." if known else ""
    message += f" Still going on, so left for a later import: {unfinished:,}." if unfinished else ""
    message += f" Lines or files that could not be read: {reader.damaged:,}." if reader.damaged else ""
    return TranscriptsImported(ours, episodes, decisions, known, unfinished, reader.damaged, message)


def _within(seconds: float, spans: Sequence[tuple[float, float]]) -> bool:
    return any(start - _SLACK_SECONDS <= seconds <= end + _SLACK_SECONDS for start, end in spans)


def _write(writer: Writer, recorder: Episodes, found: Sequence[Sequence[Action]]) -> tuple[int, int]:
    numbered = {}
    for actions in found:
        origin = f"transcript:{actions[0].session}"
        number = writer.stable_id(origin, actions[0].key)
        numbered[number] = (number, origin, actions)
    records = recorder.write(writer, numbered.values())
    written = [each.id for each in records if isinstance(each, Episode)]
    recorder.actions.add(replace(each, episode=number) for number in written for each in numbered[number][2])
    return len(written), len(records) - len(written)
