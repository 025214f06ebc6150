"""What an agent needs after a restart or on another branch: its session, and lines that tell enough."""

import pytest

from labbook.notebook.entries import text_of
from labbook.notebook.log import render_log
from labbook.notebook.text import trial_line
from labbook.notebook.views import view_of
from tests.driver import commit, git
from tests.tools.notes import Notes, shared_text

FRAMES = '  File "app/step.py", line 7, in step\n    raise_or_go_on(ValueError)\n' * 29
PYTHON = f"Traceback (most recent call last):\n{FRAMES}"


def session_of_next(caller):
    return caller.log_trial(component="a.py", change_description="x", outcome="failure")["session_id"]


def test_a_restarted_server_carries_on_with_the_session(repo, start_agent, direct):
    before = start_agent(repo)
    session = before.start_session(name="An embargoed fix", private=True)["session_id"]
    before.close()
    logged = start_agent(repo).log_trial(component="a.py", change_description="Embargoed", outcome="failure")
    assert logged["session_id"] == session
    assert f"joined private session #{session}" in logged["message"]

    git(repo, "checkout", "-qb", "other")
    assert session_of_next(direct(repo)) != session
    git(repo, "checkout", "-q", "main")
    direct(repo).resolve_session(session_id=session, resolution="Done")
    assert session_of_next(direct(repo)) != session
    assert "mbargoed" not in shared_text(repo)


def test_neither_an_old_session_nor_a_teammates_is_joined(repo, direct):
    mine, theirs = Notes(), Notes()
    old = mine.session(branch="main")
    other = theirs.session(branch="main", tick=2**50)
    theirs.share(repo)
    assert session_of_next(direct(repo)) != other
    (repo / ".claude" / "experiment_log.jsonl").unlink()
    direct(repo).import_records(lines=[each.line.decode() for each in mine.records])
    assert session_of_next(direct(repo)) != old


def test_a_failure_from_another_branch_names_it(repo, direct):
    lab = direct(repo)
    git(repo, "checkout", "-qb", "try-pooling")
    lab.trial("src/db.py", "Raise the pool size to 50")
    assert "on branch" not in lab.get_briefing() + lab.check("db.py")
    commit(repo)
    git(repo, "checkout", "-q", "main")
    for text in (lab.get_briefing(), lab.check("db.py", "Raise the pool size to 50")):
        assert ", on branch try-pooling" in text


@pytest.mark.parametrize(
    ("error", "exception"),
    [
        (PYTHON + "shop.Order.DoesNotExist: no zeppelin", "shop.Order.DoesNotExist: no zeppelin"),
        (
            f"{PYTHON}KeyError: 1\n\nDuring handling:\n\n{PYTHON}OSError: full\n" + "Bye\n" * 200,
            "OSError: full",
        ),
        ("TypeError: x is null\n" + "    at step (app.js:7:1)\n" * 59, "TypeError: x is null"),
        ("Starting\n" * 90 + "panic: nil map\n" + "main.step()\n" * 90, "panic: nil map"),
        ("    step()\n" * 90 + "E   AssertionError: 1 != 2\n" + "captured\n" * 90, "AssertionError: 1 != 2"),
        ("Compiling a module\n" * 59 + "Out of zeppelins", "Out of zeppelins"),
    ],
    ids=["python", "chained", "node", "go", "pytest", "unknown"],
)
def test_the_short_form_of_a_long_error_shows_the_exception(error, exception):
    notes = Notes()
    notes.trial(notes.session(), "Step twice", error_summary=error)
    memory = notes.memory()
    [trial] = memory.trials
    line = trial_line(trial, memory, most=120)
    assert len(line) < 220
    for text in (line, render_log(memory), dict(view_of(trial, memory).details)["Error"], text_of(trial)):
        assert exception in text
