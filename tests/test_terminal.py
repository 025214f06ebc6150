"""The commands for people, and the Python API."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import labbook as package
from tests.conftest import SOURCES
from tests.driver import LABBOOK, git, labbook, write
from tests.tools.notes import Notes

BIGGER = SOURCES["src/db.py"].replace("size=10", "size=50")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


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


def test_the_check_advises_a_person_in_the_terminals_words(repo):
    notes = Notes()
    session = notes.session()
    for number in range(2000):
        notes.trial(session, f"Try a pool of {number} connections", component="src/db.py")
    notes.share(repo)
    short, full = (labbook(repo, "check", "src/db.py", *flags).stdout for flags in ((), ("--all",)))
    assert "name the change to compare" in short
    assert "add --all" in short
    assert "name the change to search them" in full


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
    git(repo, "add", "src")
    assert labbook(repo, "check", "--staged").stdout.startswith("CLEAR")
    done = subprocess.run(
        [hook], cwd=repo, env={**os.environ, "GIT_INDEX_FILE": ".git/index"}, capture_output=True, check=True
    )
    assert done.stdout + done.stderr == b""
    git(repo, "commit", "-am", "Another value")


def test_run_refuses_bad_arguments_before_it_runs(repo):
    write(repo, {"src/db.py": BIGGER})
    for wrong, name in ((("-m", " "), "--message"), (("-m", "Raise it", "--session", "7"), "--session #7")):
        done = labbook(repo, "run", *wrong, "--", sys.executable, "-c", "print('ran')", check=False)
        assert (done.stdout, name in done.stderr) == ("", True)


def test_run_picks_the_changed_source_file(repo):
    def picked():
        return labbook(repo, "run", "-m", "A change", "--", sys.executable, "-c", "").stderr.split()[-1]

    git(repo, "rm", "src/retry.py")
    assert picked() == "src/retry.py"
    write(repo, {"src/latest.py": "a = 1\n"})
    write(repo, {"tests/test_db.py": "a = 1\n", "src/db.spec.js": "a\n"})
    assert picked() == "src/latest.py"


def start_run(repo, script):
    command = [*LABBOOK, "run", "-m", "A change", "-c", "db.py", "--", sys.executable, "-uc", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=repo, start_new_session=True, **pipes)


@posix
def test_an_interrupted_run_finishes_its_output_and_logs_nothing(repo):
    # Tests that run as a shell's background job inherit an ignored SIGINT.
    script = (
        "import signal, time\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: print('up'); time.sleep(60)\nexcept KeyboardInterrupt: time.sleep(0.5); print('bye')"
    )
    with start_run(repo, script) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b"bye\n"
    assert (process.returncode, labbook(repo, "export").stdout) == (130, "")


@posix
def test_run_outlives_its_reader(repo):
    with start_run(repo, "print('line\\n' * 200_000)") as process:
        process.stdout.close()
        assert b"(success)" in process.stderr.read()
    assert process.returncode == 0


def test_errors_name_what_was_typed(repo):
    for arguments, start in (
        (("trial", "db.py", "", "-o", "failure"), "CHANGE is empty"),
        (("trial", "db.py", "Raise it", "-o", "failure", "--after", "7"), "--after #7 is unknown"),
        (("recall", "pool", "--kind", "pool"), "--kind should be"),
        (("show", "abc"), "ID must be"),
        (("scan", "--max-file-size-kb", "0"), "--max-file-size-kb is 0"),
        (("fact", "port"), "Give a VALUE"),
    ):
        assert f"Error: {start}" in labbook(repo, *arguments, check=False).stderr


def on_a_terminal(repo, *arguments):
    ours, theirs = os.openpty()
    env = {**os.environ, "PAGER": "sed s/^/paged:/", "LINES": "30", "TERM": "xterm"}
    with subprocess.Popen([*LABBOOK, *arguments], cwd=repo, env=env, stdin=theirs, stdout=theirs):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(ours, 65_536):
                output += chunk
    os.close(ours)
    return output.decode()


@posix
def test_a_terminal_gets_a_pager_and_no_stored_escapes(repo):
    write(repo, {"src/title.py": 'def retitle():\n    return "\x1b]0;title"\n'})
    found = on_a_terminal(repo, "search", "retitle", "-n", "1")
    assert "0;title" in found
    assert "\x1b]" not in found
    assert "paged:" not in found
    notes = Notes()
    for number in range(40):
        notes.trial(0, f"Attempt {number}")
    notes.share(repo)
    log = on_a_terminal(repo, "log")
    assert log.startswith("paged:")
    assert "Attempt 39" in log
    assert "#active-work" not in log


def test_completion(repo):
    assert "_LABBOOK_COMPLETE" in labbook(repo, "completion", "bash").stdout
    for typed, offered in (
        ("bri", "plain,briefing"),
        ("check sr", "file,sr"),
        ("trial a b -o f", "plain,failure"),
        ("--project sr", "dir,sr"),
    ):
        words = {"COMP_WORDS": f"labbook {typed}", "COMP_CWORD": str(len(typed.split()))}
        env = {**os.environ, "_LABBOOK_COMPLETE": "bash_complete", **words}
        assert labbook(repo, env=env).stdout.split() == [offered]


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
