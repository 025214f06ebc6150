"""The log as a Markdown renderer sees it."""

import random

import pytest
from markdown_it import MarkdownIt

from labbook.notebook.briefing import briefing
from labbook.notebook.log import render_log
from labbook.notebook.memory import Memory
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


def everywhere(text):
    notes = Notes()
    for status in ("active", "resolved"):
        session = notes.session(text, description=text)
        notes.trial(session, text, component=text, rationale=text, error_summary=text, key_learning=text)
        notes.close(session, status, text)
    notes.decision(text, rationale=text, component=text, supersedes_id=notes.decision(text))
    notes.fact(text, text)
    return notes.memory()


def structure(text, ignoring=()):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    kinds = [each.type for token in tokens for each in (token, *(token.children or ()))]
    return [kind for kind in kinds if kind not in ("text", "code_inline") and not kind.startswith(ignoring)]


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_stored_text_cannot_change_the_structure(text):
    hostile, tame = everywhere(text), everywhere("tame")
    assert structure(render_log(hostile)) == structure(render_log(tame))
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
        assert f"❌ A dead end of the {status} one" in log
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
