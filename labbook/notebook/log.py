"""The experiment log, for people. The same records give the same bytes, and a write changes few lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap, zip_longest

from labbook.notebook.memory import Memory, Work
from labbook.notebook.records import Decision, Fact, Note, Session, Status, Trial
from labbook.notebook.text import MARKS, code_span, count, markdown
from labbook.store.shared import GENERATED

BUDGET = 100_000
# Trials shown per session. Coarse steps keep a write from reshuffling the whole file.
_CAPS = (2, 4, 10, 20, 40, 80, 160, 320, 640, 1280)
# The latest open sessions are what a reviewer came for, so they show several times as many.
_FEATURED, _FEATURED_TIMES = 3, 4
# With more trials than this, the log gets an overview, and closed sessions fold their trials away.
_LONG = 30
_PLACE = {"active": 0, "paused": 1}  # closed sessions come last
_LATEST_OUTCOMES = 12
_LATEST_FAILURES = 200
_ELSEWHERE = "`labbook log --all` has everything"
_HEAD = f"""{GENERATED}

# Experiment log

What was tried here, what came of it, and what was decided. `labbook show ID` prints a record in full.

✅ worked · ❌ failed · ⚠️ partly worked · ↩️ reverted
"""


def render_log(memory: Memory, budget: int = BUDGET) -> str:
    """`budget` is in bytes."""
    # Each part has a share of the budget in percent, and the sessions have what is left.
    parts = ((_open_notes, 8), (_decisions, 25), (_notes, 12), (_facts, 8))
    middle = [part(memory, budget * share // 100) for part, share in parts]
    long = memory.trial_count > _LONG
    hot_spots = _hot_spots(memory) if long else ""
    works = memory.sessions()[::-1]
    works.sort(key=lambda work: _PLACE.get(work.status, len(_PLACE)))
    blocks = _sessions(works, memory, budget - _bytes([_HEAD, hot_spots, *middle]) - 700, long)
    opened = [block for work, block in zip(works, blocks, strict=False) if _is_open(work)]
    closed = _section("Closed sessions", blocks[len(opened) :])
    sections = list(filter(None, (_section("Active work", opened), *middle, hot_spots, closed)))
    if not (works or sections):
        return _HEAD + "\nNothing has been recorded yet.\n"
    text = _HEAD + (_contents(sections) if long else "") + "".join(sections)
    if left := len(works) - len(blocks):
        text += f"\n_{count(left, 'more session')} left out for room; {_ELSEWHERE}._\n"
    return text


def _contents(sections: Iterable[str]) -> str:
    """Without totals, which every write on every branch would change."""
    titles = (section[: section.index("\n", 1)].removeprefix("\n## ") for section in sections)
    links = (f"[{title}](#{title.lower().replace(',', '').replace(' ', '-')})" for title in titles)
    return f"\n**Contents:** {' · '.join(links)}\n"


def _hot_spots(memory: Memory) -> str:
    latest = memory.failures[-_LATEST_FAILURES:]
    places = Counter(trial.component.partition("::")[0] for trial in latest)
    rows = [
        f"| {code_span(name, 100)} | {failed} |\n" for name, failed in places.most_common(5) if failed > 1
    ]
    among = f", of the latest {_LATEST_FAILURES}" if len(memory.failures) > len(latest) else ""
    table = [f"\n| Component | Failed trials{among} |\n|---|--:|\n", *rows]
    return _section("Most dead ends", table if rows else [])


def _is_open(work: Work) -> bool:
    return work.status in _PLACE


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


def _sessions(works: Sequence[Work], memory: Memory, room: int, long: bool) -> list[str]:
    """As many trials per session as let every session fit."""
    longest = max((len(work.trials) for work in works), default=0)
    featured = [work for work in works[:_FEATURED] if _is_open(work)]
    best: list[str] = []
    for cap in (*(cap for cap in _CAPS if cap < longest), longest):
        rendered = (
            _session(work, memory, cap * _FEATURED_TIMES if work in featured else cap, long) for work in works
        )
        blocks = _within(rendered, room)
        if len(blocks) < len(works):
            return best or blocks
        best = blocks
    return best


def _session(work: Work, memory: Memory, cap: int, long: bool) -> str:
    heading = _session_heading(work.id, work.name, work.session, work.change, work.started_at)
    if not work.trials:
        return heading
    # Failures outrank the rest for the room, but not the last thing that worked.
    failures = work.failures[-cap:]
    shown = (*failures, *work.others[-max(cap - len(failures), 1) :])
    overturned = tuple(map(memory.overturned_by, failures))
    latest = tuple(work.trials[-_LATEST_OUTCOMES:]) if long and not _is_open(work) else ()
    return heading + _trials(work.id, shown, overturned, latest, len(work.trials), len(work.failures))


@lru_cache(maxsize=2048)
def _trials(
    number: int,
    shown: tuple[Trial, ...],
    overturned: tuple[Trial | None, ...],
    latest: tuple[Trial, ...],
    total: int,
    failed: int,
) -> str:
    """`shown` starts with the failures, one for each of `overturned`. Given `latest`, they are folded away."""
    text = "\n" + "".join(line for _, line in sorted(starmap(_trial, zip_longest(shown, overturned))))
    if left := total - len(shown):
        where = f"`labbook show {number}` lists all" if number else _ELSEWHERE
        text += f"\n_{count(left, 'more trial')} ({failed - len(overturned):,} failed); {where}._\n"
    if not latest:
        return text
    marks = "…" * (total > len(latest)) + "".join(MARKS[trial.outcome] for trial in latest)
    summary = f"<summary>{count(total, 'trial')}, {failed:,} failed: {marks}</summary>"
    # A union merge keeps one copy of a line that both sides added, so the id keeps the tags in pairs.
    return f"\n<details><!-- {number} -->\n{summary}\n{text}\n</details><!-- {number} -->\n"


@lru_cache(maxsize=4096)
def _session_heading(
    number: int, name: str, session: Session | None, change: Status | None, started: str
) -> str:
    status = change.status if change else "active"
    text = f"\n### {markdown(name, 150)}\n"
    if number and change and status != "active":
        since = f", started {started[:10]}" if started[:10] != change.at[:10] else ""
        text += f"\n{status.capitalize()} {change.at[:10]}{since} · #{number}\n"
    elif number:
        text += f"\nStarted {started[:10]} · #{number}\n"
    if session and session.description.strip():
        text += f"\n_Goal:_ {markdown(session.description)}\n"
    if change and change.resolution.strip():
        text += f"\n> **{'Resolution' if status == 'resolved' else 'Note'}:** {markdown(change.resolution)}\n"
    return text


@lru_cache(maxsize=8192)
def _trial(trial: Trial, overturned_by: Trial | None) -> tuple[int, str]:
    after = f", after #{trial.related_trial_id}" if trial.related_trial_id else ""
    text = f"- {MARKS[trial.outcome]} **{markdown(trial.change_description, 400)}**"
    text += f" · {code_span(trial.component)}<sub> · #{trial.id}{after}</sub>\n"
    if overturned_by:
        text += f"  - _Overturned:_ the same approach later worked in #{overturned_by.id}\n"
    told = (("Why tried", trial.rationale), ("Error", trial.error_summary), ("Lesson", trial.key_learning))
    return trial.tick, text + _details(told, 400)


def _details(told: Iterable[tuple[str, str]], most: int = 600) -> str:
    return "".join(f"  - _{label}:_ {markdown(value, most)}\n" for label, value in told if value.strip())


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
    text = f"- 📌 **{markdown(decision.decision)}**{place}<sub> · #{decision.id}, {decision.at[:10]}</sub>\n"
    text += _details([("Why", decision.rationale)])
    if replaced:
        text += f"  - _Supersedes_ #{replaced.id}: ~~{markdown(replaced.decision, 200)}~~\n"
    for rival in rivals[:5]:
        text += f"  - _Rival:_ #{rival.id} replaced the same decision; supersede one of the two\n"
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
    line = " · ".join((markdown(note.text), *filter(None, about)))
    text = f"- {mark.get(note.note_kind, '💡')} {line}<sub> · #{note.id}</sub>\n"
    told = [
        ("When", note.trigger),
        ("How", note.approach),
        *(("Improved", each) for each in note.improvements[-5:]),
    ]
    return text + _details(told)


def _facts(memory: Memory, room: int) -> str:
    facts = sorted(memory.facts(), key=lambda fact: (fact.category, fact.name))
    return _list("Environment", _within(map(_fact, facts), room), len(facts), "more fact")


@lru_cache(maxsize=1024)
def _fact(fact: Fact) -> str:
    if fact.category == "general":
        return f"- **{markdown(fact.name, 200)}**: {markdown(fact.value, 400)}\n"
    return f"- **{markdown(fact.name, 200)}** ({fact.category}): {code_span(fact.value, 400)}\n"


def _list(title: str, lines: list[str], total: int, noun: str) -> str:
    left = [f"\n_{count(total - len(lines), noun)}; {_ELSEWHERE}._\n"] if total > len(lines) else []
    return _section(title, ["\n", *lines, *left] if total else [])
