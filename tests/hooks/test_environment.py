"""What commands teach about the machine, through the real hook and service."""

from tests.driver import eventually, labbook, write
from tests.hooks.conftest import PASSED, Claude
from tests.hooks.test_capture import everything_written

NO_PYTEST = "/usr/bin/python3: No module named pytest"


def fail(claude, command="python3 -m pytest", output=NO_PYTEST):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return claude.context("PostToolUseFailure", **call, error=f"Exit code 1\n{output}")


def test_an_error_that_comes_again_is_answered_once_with_what_worked(claude, lab):
    assert fail(claude) == ""
    claude.bash("uv run pytest", PASSED)
    labbook(claude.root, "stop")
    later = Claude(claude.root, "two")
    briefing = later.context("SessionStart", source="startup")
    assert "Checks last ran with `uv run pytest`." in briefing
    assert "`No module named pytest`. What worked instead: `uv run pytest`." in briefing
    call = {"tool_name": "Bash", "tool_input": {"command": "python3 -m pytest -x 2>&1 | tail"}}
    note = later.context("PostToolUse", **call, tool_response={"stdout": NO_PYTEST})
    assert "What worked instead: `uv run pytest`." in note
    assert fail(later) == ""
    assert f"command {len(note)}" in " ".join(labbook(claude.root, "stats").stdout.split())
    copy = claude.root / ".git/labbook/briefing.txt"
    eventually(lambda: "uv run pytest" in copy.read_text(encoding="utf-8"))


def test_a_person_can_read_and_erase_what_was_learned(claude, lab):
    fail(claude, "node app.js", "Error: Cannot find module 'walrus'")
    fail(claude)
    assert "walrus" in labbook(claude.root, "environment").stdout
    labbook(claude.root, "environment", "--forget", "walrus")
    assert b"walrus" not in everything_written(claude.root)
    assert "No module named pytest" in lab.get_briefing()
    lab.forget(record_id=lab.trial("client.py", "Raise the timeout", "failure"))
    assert "Nothing has been learned" in labbook(claude.root, "environment").stdout


def test_nothing_is_learned_or_told_while_capture_is_off(claude, lab):
    fail(claude)
    assert "pytest" in lab.get_briefing()
    write(claude.root, {".claude/labbook.toml": "capture = false\n"})
    assert fail(claude) == ""
    fail(claude, "node app.js", "Error: Cannot find module 'walrus'")
    assert "pytest" not in lab.get_briefing()
    assert b"walrus" not in everything_written(claude.root)
