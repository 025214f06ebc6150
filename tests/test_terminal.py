"""The commands for people, and the Python API."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import labbook as package
from tests.conftest import SOURCES
from tests.driver import git, labbook, write

BIGGER = SOURCES["src/db.py"].replace("size=10", "size=50")


def as_json(root, *arguments):
    return json.loads(labbook(root, *arguments, "--json").stdout)


def test_recording_and_reading(repo):
    session = as_json(repo, "session", "start", "Pool timeouts")["session_id"]
    trial = as_json(
        repo / "src", "trial", "db.py", "Raise the pool size\x1b[2J", "-o", "failed", "--error", "Too many"
    )
    assert trial["session_id"] == session
    labbook(repo, "decision", "Keep the pool small", "--why", "Postgres has 100 slots", "--private")
    labbook(repo, "fact", "port", "5432")
    todo = as_json(repo, "note", "Find the connection leak", "-k", "todo")["id"]

    briefing = labbook(repo, "briefing").stdout
    assert all(text in briefing for text in ("Raise the pool", "Keep the pool", "5432", "connection leak"))
    assert labbook(repo, "check", "connect", "Raise", "the", "pool", "size").stdout.startswith("REPEAT")
    assert "Keep the pool" not in labbook(repo, "log").stdout
    assert "Keep the pool" in labbook(repo, "log", "--all").stdout
    shown = labbook(repo, "show", trial["trial_id"]).stdout
    assert "src/db.py" in shown
    assert "\x1b" not in shown + briefing
    assert as_json(repo, "recall", "leaking connections")[0]["id"] == todo
    assert as_json(repo, "scan")["files_indexed"] == 2
    assert as_json(repo, "search", "backoff")["hits"][0]["path"] == "src/retry.py"
    labbook(repo, "update", todo, "--status", "done")
    labbook(repo, "session", "resolve", session, "Closed the leak")
    assert f"#{session}" in labbook(repo, "sessions", "--status", "resolved").stdout
    assert "is unknown" in labbook(repo, "show", "7", check=False).stderr


def test_run_logs_the_failure_and_a_pre_commit_hook_then_stops_it(repo):
    write(repo, {"src/db.py": BIGGER})
    missing = labbook(repo, "run", "-m", "Raise the pool", "--", "no-such-command", check=False)
    assert (missing.returncode, labbook(repo, "export").stdout) == (127, "")
    failing = [sys.executable, "-c", "print('too many clients'); raise SystemExit(3)"]
    done = labbook(repo, "run", "-m", "Raise the pool", "--", *failing, check=False)
    assert (done.returncode, done.stdout) == (3, "too many clients\n")

    hook = repo / ".git/hooks/pre-commit"
    write(hook.parent, {hook.name: f"#!/bin/sh\nexec '{sys.executable}' -m labbook check --staged\n"})
    hook.chmod(0o755)
    with pytest.raises(AssertionError, match=r"(?s)REPEAT.*Raise the pool.*too many clients"):
        git(repo, "commit", "-am", "Again")
    write(repo, {"src/db.py": BIGGER.replace("50", "12")})
    assert "(success) for src/db.py" in labbook(repo, "run", "-m", "A little more", "--", "true").stderr
    git(repo, "commit", "-am", "Another value")


def test_completion(repo):
    assert "_LABBOOK_COMPLETE" in labbook(repo, "completion", "bash").stdout
    words = {"_LABBOOK_COMPLETE": "bash_complete", "COMP_WORDS": "labbook bri", "COMP_CWORD": "1"}
    assert "briefing" in labbook(repo, env={**os.environ, **words}).stdout


def test_the_api(repo):
    assert all(getattr(package, name) for name in package.__all__)
    with package.Notebook(repo) as notebook:
        session = notebook.start_session("Pool timeouts")
        trial = notebook.log_trial("src/db.py", "Raise the pool size", "failure", lesson="It leaks")
        decision = notebook.log_decision("Keep the pool small", "Few slots")
        notebook.log_fact("port", "5432")
        note = notebook.log_note("The staging database is wiped nightly", tags=["staging"])
        checked = notebook.check("db.py", "Raise the pool size")
        assert (checked.verdict, checked.trial_ids) == ("REPEAT", [trial])
        assert notebook.recall("staging database")[0].id == note
        assert notebook.search_code("backoff").hits[0].symbol == "backoff"
        notebook.forget(decision)
        assert "5432" in notebook.briefing()
        assert "Few slots" not in notebook.briefing()
        notebook.resolve_session(session, "Done")
        assert [each.trial_count for each in notebook.sessions("resolved")] == [1]
        with pytest.raises(package.InputError, match="outcome"):
            notebook.log_trial("a.py", "x", "maybe")


def test_the_example_runs(home):
    example = Path(__file__).resolve().parents[1] / "examples" / "api.py"
    done = subprocess.run(
        [sys.executable, example], capture_output=True, encoding="utf-8", timeout=120, check=True
    )
    assert done.stdout.startswith("REPEAT\n")
