import pytest

from labbook.notebook.briefing import briefing, session_briefing
from tests.tools.notes import Notes


def test_successes_do_not_crowd_out_a_failure():
    notes = Notes()
    session = notes.session()
    failure = notes.trial(session, "Raise the pool size")
    for at in range(10):
        notes.trial(session, f"Tidy up {at}", "success")
    text = briefing(notes.memory(), 10, False)
    assert f"#{failure}" in text
    assert f"(1 more, 0 of them failed: get_briefing(session_id={session}))" in text


def test_loose_decisions_and_the_failures_of_closed_sessions_are_shown():
    notes = Notes()
    session = notes.session()
    failure = notes.trial(session, "Raise the pool size")
    notes.close(session, resolution="An index fixed it")
    old = notes.decision("Use MySQL")
    new = notes.decision("Use Postgres", supersedes_id=old)
    text = briefing(notes.memory(), 10, False)
    assert f"#{failure}" in text
    assert f"#{new}" in text
    assert f"#{old}" not in text
    assert "An index fixed it" not in text
    assert "An index fixed it" in briefing(notes.memory(), 10, True)


@pytest.mark.parametrize("filler", ["word ", "🎉", "<a](`"])
@pytest.mark.parametrize("sessions", [1, 40])
def test_the_budget_holds_as_the_client_counts_it(filler, sessions):
    notes, long = Notes(), filler * 400
    for _ in range(sessions):
        session = notes.session(long, description=long)
        for at in range(200 // sessions):
            latest = notes.trial(
                session, long, component=f"{at}{long[:900]}", error_summary=long, key_learning=long
            )
    for at in range(60):
        notes.decision(f"{at} {long}", rationale=long, session_id=session)
        notes.fact(f"{at}{long[:900]}", long)
    memory = notes.memory()
    text = briefing(memory, 1000, True)
    assert len(text.encode("utf-16-le")) // 2 <= 10_000
    assert all(part in text for part in (f"#{latest}", "of them failed", "more decisions", "more facts"))
    assert len(session_briefing(memory, memory.session_by_id[session])) <= 40_000
