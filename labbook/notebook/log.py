"""The experiment log, for people. The same records give the same bytes, and a write changes few lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from labbook.notebook.memory import Memory, Work
from labbook.notebook.text import MARKS, code_span, count, markdown
from labbook.store.records import Decision, Fact, Note, Session, Status, Trial
from labbook.store.shared import GENERATED

BUDGET = 100_000
# Trials shown per session. Coarse steps keep a write from reshuffling the whole file.
_CAPS = (2, 5, 10, 20, 40, 80, 160, 320, 640, 1280)
_ELSEWHERE = "`experiment_log.jsonl` has everything"


def render_log(memory: Memory, budget: int = BUDGET) -> str:
    """`budget` is in bytes."""
    head = f"{GENERATED}\n\n# Experiment log\n\nWhat was tried here, what came of it, and what was decided.\n"
    head += "✅ worked · ❌ failed · ⚠️ partly worked · ↩️ reverted\n"
    # Each part has a share of the budget in percent, and the sessions have what is left.
    parts = ((_open_notes, 8), (_decisions, 25), (_notes, 12), (_facts, 8))
    middle = "".join(part(memory, budget * share // 100) for part, share in parts)
    works = memory.sessions()[::-1]
    works.sort(key=lambda work: (not _is_open(work), work.status != "active"))
    blocks = _sessions(works, memory, budget - _bytes([head, middle]) - 300)
    opened = [block for work, block in zip(works, blocks, strict=False) if _is_open(work)]
    text = (
        head + _section("Active work", opened) + middle + _section("Closed sessions", blocks[len(opened) :])
    )
    if left := len(works) - len(blocks):
        text += f"\n_{count(left, 'more session')} left out for room; {_ELSEWHERE}._\n"
    return text


def _is_open(work: Work) -> bool:
    return work.status in ("active", "paused")


def _section(title: str, blocks: Sequence[str]) -> str:
    return f"\n## {title}\n" + "".join(blocks) if blocks else ""


def _bytes(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) for block in blocks)


def _within(blocks: Iterable[str], room: int) -> list[str]:
    kept = []
    for block in blocks:
        room -= len(block.encode())
        if room < 0:
            break
        kept.append(block)
    return kept


def _sessions(works: Sequence[Work], memory: Memory, room: int) -> list[str]:
    """As many trials per session as let every session fit."""
    longest = max((len(work.trials) for work in works), default=0)
    best: list[str] = []
    for cap in (*(cap for cap in _CAPS if cap < longest), longest):
        blocks = _within((_session(work, memory, cap) for work in works), room)
        if len(blocks) < len(works):
            return best or blocks
        best = blocks
    return best


def _session(work: Work, memory: Memory, cap: int) -> str:
    failures = work.failures[-cap:] if cap else []
    others = work.others[len(failures) - cap :] if len(failures) < cap else []
    text = _session_heading(work.id, work.name, work.session, work.change, work.started_at)
    lines = [_trial(trial, memory.overturned_by(trial)) for trial in failures]
    lines += [_trial(trial, None) for trial in others]
    if lines:
        text += "\n" + "".join(line for _, line in sorted(lines))
    if left := len(work.trials) - len(lines):
        failed = len(work.failures) - len(failures)
        text += f"\n_{count(left, 'more trial')} ({failed:,} failed); {_ELSEWHERE}._\n"
    return text


@lru_cache(maxsize=4096)
def _session_heading(
    number: int, name: str, session: Session | None, change: Status | None, started: str
) -> str:
    status = change.status if change else "active"
    state = f"{status} {change.at[:10]}" if change and status != "active" else status
    text = f"\n### {markdown(name, 150)}\n"
    if number:
        text += f"\nSession #{number} · started {started[:10]} · {state}\n"
    if session and session.description.strip():
        text += f"\n**Goal:** {markdown(session.description)}\n"
    if change and change.resolution.strip():
        text += f"\n**{'Resolution' if status == 'resolved' else 'Note'}:** {markdown(change.resolution)}\n"
    return text


@lru_cache(maxsize=8192)
def _trial(trial: Trial, overturned_by: Trial | None) -> tuple[int, str]:
    text = (
        f"- {MARKS[trial.outcome]} {markdown(trial.change_description, 400)} · {code_span(trial.component)}"
    )
    text += (
        f" · #{trial.id}" + (f", after #{trial.related_trial_id}" if trial.related_trial_id else "") + "\n"
    )
    if overturned_by:
        text += f"  - **Overturned:** the same approach later worked in #{overturned_by.id}\n"
    for label, value in (
        ("Why", trial.rationale),
        ("Error", trial.error_summary),
        ("Lesson", trial.key_learning),
    ):
        if value.strip():
            text += f"  - **{label}:** {markdown(value, 400)}\n"
    return trial.tick, text


def _decisions(memory: Memory, room: int) -> str:
    standing = [decision for decision in reversed(memory.decisions) if memory.standing(decision)]
    lines = _within(
        (_decision(each, _replaced(each, memory), tuple(memory.rivals(each))) for each in standing), room
    )
    return _list("Decisions", lines, len(standing), "older decision")


def _replaced(decision: Decision, memory: Memory) -> Decision | None:
    older = memory.by_id.get(decision.supersedes_id, ())
    return next((each for each in older if isinstance(each, Decision)), None)


@lru_cache(maxsize=2048)
def _decision(decision: Decision, replaced: Decision | None, rivals: tuple[Decision, ...]) -> str:
    place = f" · {code_span(decision.component)}" if decision.component else ""
    text = f"- 📌 {markdown(decision.decision)}{place} · #{decision.id}, {decision.at[:10]}\n"
    if decision.rationale.strip():
        text += f"  - **Why:** {markdown(decision.rationale)}\n"
    if replaced:
        text += f"  - **Supersedes** #{replaced.id}: ~~{markdown(replaced.decision, 200)}~~\n"
    for rival in rivals[:5]:
        text += f"  - **Rival:** #{rival.id} replaced the same decision; supersede one of the two\n"
    return text


def _open_notes(memory: Memory, room: int) -> str:
    notes = memory.open_notes()
    return _list("To do, and open questions", _within(map(_note, notes), room), len(notes), "more note")


def _notes(memory: Memory, room: int) -> str:
    kept = (each for each in reversed(memory.notes.values()) if each.note_kind != "todo" and not each.is_open)
    notes = [each for each in kept if each.status != "dismissed"]
    return _list("Knowledge and skills", _within(map(_note, notes), room), len(notes), "older note")


@lru_cache(maxsize=2048)
def _note(note: Note) -> str:
    mark = {"todo": "[ ]", "question": "❓" if note.is_open else "✔️", "resolved": "✔️", "skill": "🛠️"}
    about = [code_span(name) for name in note.components[:5]]
    about += [
        markdown(", ".join(note.tags), 100),
        note.status.replace("_", " ") if note.status != "open" else "",
    ]
    about += [
        f"priority {note.priority}" if note.priority else "",
        note.todo_branch and f"on {code_span(note.todo_branch)}",
    ]
    line = " · ".join((markdown(note.text), *filter(None, about), f"#{note.id}"))
    text = f"- {mark.get(note.note_kind, '💡')} {line}\n"
    told = [
        ("When", note.trigger),
        ("How", note.approach),
        *(("Improved", each) for each in note.improvements[-5:]),
    ]
    return text + "".join(f"  - **{label}:** {markdown(value)}\n" for label, value in told if value.strip())


def _facts(memory: Memory, room: int) -> str:
    facts = sorted(memory.facts(), key=lambda fact: (fact.category, fact.name))
    return _list("Environment", _within(map(_fact, facts), room), len(facts), "more fact")


@lru_cache(maxsize=1024)
def _fact(fact: Fact) -> str:
    return f"- {code_span(fact.name)} ({fact.category}): {markdown(fact.value, 400)}\n"


def _list(title: str, lines: list[str], total: int, noun: str) -> str:
    left = [f"\n_{count(total - len(lines), noun)}; {_ELSEWHERE}._\n"] if total > len(lines) else []
    return _section(title, ["\n", *lines, *left] if total else [])
