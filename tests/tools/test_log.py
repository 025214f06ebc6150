"""The log as a Markdown renderer sees it."""

import random
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from labbook.notebook.briefing import briefing
from labbook.notebook.log import render_log
from labbook.notebook.memory import Memory
from labbook.notebook.records import Fact
from tests.tools.notes import Notes

HOSTILE = [
    *(
        "a\n## Active: x",
        "a\r# x\u2028# y",
        "<script>alert(1)</script>",
        "<!-- open",
        "```\nfence",
        "~~~",
        "a | b \\|",
    ),
    *(
        "nul \0",
        "東京 🎉",
        "[a](http://example.com)",
        "![a](b)",
        "<http://example.com>",
        "[a]: b",
        "**a",
        "a\\",
    ),
    *("# a <b", "> a | b", "- a `", "1. a |", "+ <", "--- |", "~~a~~ _b_", "`a` `` [b](c) `"),
]


def everywhere(text, trials=1):
    notes = Notes()
    for status in ("active", "resolved"):
        session = notes.session(text, description=text)
        for _ in range(trials):
            notes.trial(session, text, component=text, rationale=text, error_summary=text, key_learning=text)
        notes.close(session, status, text)
    notes.decision(text, rationale=text, component=text, supersedes_id=notes.decision(text))
    notes.fact(text, text)
    notes.add(Fact, name=f"{text} too", value=text, category="cli")
    return notes.memory()


def structure(text, ignoring=()):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    kinds = [each.type for token in tokens for each in (token, *(token.children or ()))]
    return [kind for kind in kinds if kind not in ("text", "code_inline") and not kind.startswith(ignoring)]


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_stored_text_cannot_change_the_structure(text):
    hostile, tame = everywhere(text), everywhere("tame")
    assert structure(render_log(hostile)) == structure(render_log(tame))
    assert structure(render_log(everywhere(text, 20))) == structure(render_log(everywhere("tame", 20)))
    # An agent reads the characters themselves, so harmless inline marks are left as they were written.
    harmless = ("em_", "strong_", "s_", "softbreak", "hardbreak")
    assert structure(briefing(hostile, 10, True), harmless) == structure(briefing(tame, 10, True), harmless)


def test_closed_sessions_keep_their_dead_ends():
    notes = Notes()
    for status in ("paused", "resolved", "abandoned"):
        session = notes.session(f"The {status} one")
        notes.trial(session, f"A dead end of the {status} one")
        notes.close(session, status, f"Why it is {status}")
    notes.decision("Use Postgres", rationale="We need transactions")
    log = render_log(notes.memory())
    for status in ("paused", "resolved", "abandoned"):
        assert f"❌ **A dead end of the {status} one" in log
        assert f"Why it is {status}" in log
    assert "Use Postgres" in log
    assert "We need transactions" in log


def test_the_same_records_give_the_same_bytes_within_the_budget():
    notes = Notes()
    for number in range(60):
        session = notes.session(f"Session {number}")
        for at in range(30):
            notes.trial(session, f"Attempt {at} " + "東京 " * 30, "failure" if at % 3 else "partial")
    log = render_log(notes.memory())
    shuffled = notes.records * 2
    random.Random(0).shuffle(shuffled)
    assert render_log(Memory({record.key: record for record in shuffled}.values())) == log
    assert len(log.encode()) <= 100_000
    assert "more trials" in log
    notes.trial(session, "One more")
    assert 0 < len(set(render_log(notes.memory()).splitlines()) ^ set(log.splitlines())) < 10


def long_notes(sessions):
    notes = Notes()
    for number in range(sessions):
        session = notes.session(f"Session {number}")
        notes.trial(session, f"The fix of {number}", "success", component="src/fix.py")
        for at in range(15):
            notes.trial(
                session,
                f"Attempt {at} of {number}",
                component="src/db.py::connect",
                key_learning="It leaks. " * 8,
            )
        if number < sessions - 1:
            notes.close(session)
    return notes


def test_a_long_log_has_an_overview_and_keeps_its_room_for_active_work():
    log = render_log(long_notes(70).memory())
    active, closed = log.split("## Closed sessions")
    headings = [title.lower().replace(" ", "-") for title in re.findall(r"(?m)^## (.*)", log)]
    assert re.findall(r"\]\(#(.*?)\)", log) == headings
    assert "| `src/db.py` | 200 |" in active
    assert "Attempt 0 of 69" in active
    assert "Attempt 0 of 68" not in closed
    assert "<details>" not in active
    assert closed.count("<summary>16 trials, 15 failed") == closed.count("The fix of") == 69


def test_a_short_log_hides_nothing():
    assert "Nothing has been recorded" in render_log(Notes().memory())
    assert not re.search("<details>|Contents|Most dead ends", render_log(everywhere("tame")))


def test_folds_stay_in_pairs_through_a_union_merge(tmp_path):
    for side, (name, skipped) in enumerate((("base", 0), ("ours", 1), ("theirs", 5))):
        notes = long_notes(3)
        for _ in range(skipped):
            notes.fact("port", "5432")  # So that the two sides' ids differ.
        if side:
            session = notes.session(name)
            notes.trial(session, name)
            notes.close(session)
        (tmp_path / name).write_text(render_log(notes.memory()), encoding="utf-8")
    subprocess.run(["git", "merge-file", "--union", "ours", "base", "theirs"], cwd=tmp_path, check=True)
    merged = (tmp_path / "ours").read_text(encoding="utf-8")
    assert merged.count("<details>") == merged.count("</details>") == 4
