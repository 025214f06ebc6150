"""Which edits become dead ends."""

import json

import psutil
import pytest

from tests.driver import eventually, everything_written, git, labbook, new_repository, status, write
from tests.hooks.conftest import FAILED, PASSED, Claude, trials

RAISE = ("TIMEOUT = 5", "TIMEOUT = 60")
BY_SED = "sed -i 's/TIMEOUT = 5/TIMEOUT = 60/' client.py"


def test_failed_and_undone_edit_is_a_private_reverted_trial(claude, lab):
    claude.dead_end(*RAISE)
    claude.edit("client.py", "TIMEOUT = 5", "TIMEOUT = 7")
    [trial] = trials(lab)
    assert (trial["outcome"], trial["private"], trial["component"]) == ("reverted", True, "client.py")
    assert trial["change_description"] == "Replace `TIMEOUT = 5` with `TIMEOUT = 60`"
    assert "ReadTimeout" in trial["error_summary"]
    assert not (claude.root / ".claude").exists()


def test_shell_edit_undone_by_git_and_the_users_own_edit_is_not_blamed(claude, lab):
    write(claude.root, {"src/db.py": "def connect(url):\n    return Pool(url, size=99)\n"})
    claude.send("UserPromptSubmit", prompt="go")
    claude.bash(BY_SED, really=True)
    claude.bash("pytest -q | tail -3", FAILED)
    claude.bash("git checkout .", really=True)
    [trial] = trials(lab)
    assert list(trial["fingerprint"]) == ["client.py"]


def test_replaced_edit_is_a_dead_end_but_the_test_that_stayed_is_not(claude, lab):
    claude.write("test_client.py", "def test_fetch():\n    assert fetch(session, 'x') == 1\n")
    claude.edit("client.py", *RAISE)
    claude.fails()
    claude.edit("client.py", "TIMEOUT = 60", "TIMEOUT = 30")
    claude.passes()
    claude.bash("rm test_client.py", really=True)
    [trial] = trials(lab)
    assert list(trial["fingerprint"]) == ["client.py"]


@pytest.mark.parametrize(
    ("command", "cwd", "counts"),
    [
        ("cd ../other && pytest", ".", False),
        ("cd {tmp}/other/lib; git pull; pytest -q | tail", ".", False),
        ("pytest", "../other", False),
        ("(cd .claude/worktrees/x && pytest)", ".", False),
        ("cd ../other && git pull && cd - && pytest", ".", True),
        ("(cd ../other && git pull); pytest", ".", True),
        ("cd ../other && make && cd ../project && pytest", ".", True),
        ("cd src && pytest", "src", True),
        ("cd vendor && pytest", ".", True),
        ("cd {tmp} && pytest", ".", True),
    ],
)
def test_a_check_in_another_repository_blames_nothing(claude, lab, tmp_path, command, cwd, counts):
    new_repository(tmp_path / "other", {"lib/a.py": "a = 1\n"})
    new_repository(claude.root / "vendor", {"a.py": "a = 1\n"})
    git(claude.root, "worktree", "add", "-q", ".claude/worktrees/x")
    claude.edit("client.py", *RAISE)
    call = {"tool_name": "Bash", "tool_input": {"command": command.format(tmp=tmp_path)}}
    claude.send("PostToolUseFailure", **call, cwd=str(claude.root / cwd), error=f"Exit code 1\n{FAILED}")
    claude.edit("client.py", *RAISE[::-1])
    assert len(trials(lab)) == counts


def test_a_pass_in_another_repository_clears_nothing(claude, lab, tmp_path):
    new_repository(tmp_path / "other", {"a.py": "a = 1\n"})
    claude.passes()
    claude.edit("client.py", *RAISE)
    claude.fails()
    claude.bash("cd ../other && pytest -q", PASSED)
    claude.edit("client.py", *RAISE[::-1])
    assert [each["outcome"] for each in trials(lab)] == ["reverted"]


def test_red_then_green_and_runs_that_prove_nothing_leave_no_trial(claude, lab):
    claude.edit("client.py", *RAISE)
    claude.fails()
    claude.edit("client.py", "retries = 3", "retries = 4")
    claude.passes()
    claude.edit("client.py", *RAISE[::-1])
    claude.passes()
    claude.edit("client.py", "retries = 4", "retries = 9")
    claude.bash("pytest", "bash: pytest: command not found", 127)
    claude.bash("pytest", "", timedOutAfterMs=120_000)
    claude.edit("client.py", "retries = 9", "retries = 4")
    assert trials(lab) == []


def test_edit_that_was_only_stashed_leaves_no_trial(claude, lab):
    claude.passes()
    claude.edit("client.py", *RAISE)
    claude.fails()
    claude.bash("git -c user.name=T -c user.email=t@example.com stash", really=True)
    claude.bash("git stash pop", really=True)
    claude.passes()
    assert trials(lab) == []
    assert lab.check("client.py").startswith("CLEAR")


def test_events_staged_while_no_service_ran_are_taken_in(cold, lab, monkeypatch):
    store = cold.root / ".git" / "labbook"
    store.mkdir()
    (store / "lock").mkdir()  # No service can start.
    cold.edit("client.py", *RAISE, ask=False)
    cold.fails(ask=False)
    cold.bash("git checkout client.py", really=True, ask=False)
    cold.edit("client.py", "retries = 3", "retries = 4", ask=False)
    cold.passes(ask=False)
    (store / "lock").rmdir()
    assert [each["change_description"] for each in trials(lab)] == [
        "Replace `TIMEOUT = 5` with `TIMEOUT = 60`"
    ]


def test_attempt_outlives_a_restart_and_the_watcher_needs_no_call(claude, lab):
    claude.passes()
    claude.edit("client.py", *RAISE)
    claude.fails()
    labbook(claude.root, "stop")
    lab.get_briefing()
    claude.edit("client.py", *RAISE[::-1], ask=False)
    eventually(
        lambda: (
            b'"reverted"' in (claude.root / ".git/labbook/journal.jsonl").read_bytes()
            if (claude.root / ".git/labbook/journal.jsonl").exists()
            else None
        )
    )


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs prlimit")
def test_a_dead_end_that_cannot_be_stored_waits_and_stops_no_answer(claude, lab):
    earlier = lab.trial("src/db.py", "Raise the pool size")
    claude.passes()
    claude.edit("client.py", *RAISE)
    claude.fails()
    service = psutil.Process(status(claude.root)["service_pid"])
    limits = service.rlimit(psutil.RLIMIT_FSIZE)
    full = (claude.root / ".git/labbook/journal.jsonl").stat().st_size
    service.rlimit(psutil.RLIMIT_FSIZE, (full, limits[1]))
    claude.edit("client.py", *RAISE[::-1])
    assert f"#{earlier}" in lab.get_briefing()
    service.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert [each["outcome"] for each in trials(lab)] == ["failure", "reverted"]


def test_the_attempts_of_a_removed_work_tree_expire(claude, lab, tmp_path):
    side, state = tmp_path / "side", claude.root / ".git/labbook/capture/state.json"
    git(claude.root, "worktree", "add", "-q", side)
    Claude(side).edit("client.py", *RAISE)
    Claude(side).fails()
    lab.get_briefing()
    labbook(claude.root, "stop")
    git(claude.root, "worktree", "remove", "--force", side)
    for days, is_kept in ((13, True), (2, False)):
        saved = json.loads(state.read_bytes())
        saved["trees"][str(side.resolve())]["since"] -= days * 86_400
        state.write_text(json.dumps(saved), encoding="utf-8")
        lab.get_briefing()
        labbook(claude.root, "stop")
        assert (b"TIMEOUT = 60" in state.read_bytes()) is is_kept


def test_log_trial_adopts_the_attempt_before_or_after_the_undo(claude, lab):
    claude.dead_end(*RAISE)
    first = lab.trial("client.py", "Raise the timeout to 60", "reverted")
    claude.edit("client.py", "retries = 3", "retries = 10")
    claude.fails()
    second = lab.trial("client.py::fetch", "Retry ten times")
    git(claude.root, "checkout", "client.py")
    briefing = lab.get_briefing()
    assert briefing.count("\n- ") == 2
    assert f"#{first}" in claude.edit("client.py", *RAISE)
    assert f"#{second}" in claude.edit("client.py", "retries = 3", "retries = 10")


@pytest.mark.parametrize(("value", "kept"), [("120 seconds", 2), ("60000 ms", 1), ("a minute", 1)])
def test_a_trial_of_another_value_does_not_hide_a_dead_end(claude, lab, value, kept):
    claude.dead_end(*RAISE)
    lab.trial("client.py", f"Raise the timeout from 5 to {value}")
    assert lab.memory_status()["records"]["trial"] == kept


def test_secrets_and_whole_files_are_never_staged(cold):
    store = cold.root / ".git" / "labbook"
    write(cold.root, {".env": "COLOUR=turquoise\n"})
    token = "ghp_" + "aB3" * 12
    cold.edit(".env", "turquoise", "vermilion", ask=False)
    cold.bash("echo COLOUR=magenta > .env; cat .env", "COLOUR=magenta", ask=False)
    cold.edit("client.py", "TIMEOUT = 5", f"TIMEOUT = '{token}'", ask=False)
    cold.edit("src/db.py", (cold.root / "src/db.py").read_text(encoding="utf-8"), "x = 1\n", ask=False)
    written = everything_written(cold.root)
    assert b"TIMEOUT" in written
    assert len(list(store.glob("events/*.json"))) >= 3
    for text in ("turquoise", "vermilion", "magenta", token, "pool.clear", "pooled connection"):
        assert text.encode() not in written


def test_capture_can_be_switched_off(claude, lab):
    write(claude.root, {".claude/labbook.toml": "capture = false\n".encode("utf-16")})
    claude.dead_end(*RAISE)
    assert trials(lab) == []
    assert b"TIMEOUT" not in everything_written(claude.root)


@pytest.mark.parametrize("state", ["open", "written", "adopted"])
def test_forgetting_a_captured_trial_erases_its_text_and_keeps_its_episode(claude, lab, state):
    claude.dead_end(*RAISE)
    number = trials(lab)[0]["id"]
    if state == "adopted":
        number = lab.trial("client.py", "Raise the timeout to 60", "reverted")
    lab.run_upkeep(close_episodes=state != "open")
    lab.memory_search(query="slow fetch")
    lab.forget(record_id=number)
    lab.run_upkeep(close_episodes=True)
    assert "Ran pytest -q. pytest -q failed" in lab.memory_recent(kinds="episode")
    assert "Ran pytest -q → failed" in lab.memory_recent(day="today")
    labbook(claude.root, "stop")
    written = everything_written(claude.root)
    assert b"TIMEOUT = 60" not in written and b"still slow" not in written


def test_forgetting_something_else_does_not_lose_the_attempt_under_way(claude, lab):
    claude.edit("client.py", *RAISE)
    lab.forget(record_id=lab.memory_store(kind="knowledge", text="Wrong")["id"])
    claude.fails()
    claude.edit("client.py", *RAISE[::-1])
    assert len(trials(lab)) == 1
