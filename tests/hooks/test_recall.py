"""What the hooks say unasked."""

from tests.driver import eventually, git, labbook, status
from tests.episodes.conftest import HOUR, prompt, stage


def test_briefing_at_start_after_compaction_and_for_subagents(claude, lab, monkeypatch):
    assert claude.context("SessionStart", source="startup") == ""
    number = lab.trial("client.py", "Raise the timeout")
    labbook(claude.root, "stop")
    assert f"#{number}" in claude.context("SessionStart", source="startup")
    assert claude.context("SessionStart", source="resume") == ""
    assert f"#{number}" in claude.context("SessionStart", source="compact")
    labbook(claude.root, "stop")
    lock = claude.root / ".git/labbook/lock"
    lock.unlink(missing_ok=True)
    lock.mkdir()  # No service can start in time.
    monkeypatch.setenv("LABBOOK_HOOK_SECONDS", "2")
    assert f"#{number}" in claude.context("SubagentStart", agent_id="a1")


def test_a_files_dead_ends_are_told_once_in_a_context(claude, lab):
    first = lab.trial("client.py", "Raise the timeout")
    assert f"#{first}" in claude.read("client.py")
    assert claude.read("client.py") == claude.read("src/db.py") == ""
    assert f"#{first}" in claude.read("client.py", agent_id="a1")
    second = lab.trial("client.py::fetch", "Retry for ever")
    assert f"#{second}" in claude.read("client.py")
    assert f"#{first}" in claude.context("SessionStart", source="compact")
    assert claude.read("client.py") == ""


def test_a_dead_end_from_another_branch_names_it(claude, lab):
    lab.trial("client.py", "Raise the timeout")
    git(claude.root, "checkout", "-qb", "other")
    assert ", on branch main" in claude.read("client.py")


def test_a_prompt_recalls_what_it_is_about_and_nothing_else(claude, lab):
    failure = lab.trial("client.py", "Raise the upload timeout from 5s to 60s", error_summary="ReadTimeout")
    decision = lab.log_decision(decision="Uploads are never retried", rationale="They are not idempotent")
    eventually(lambda: not status(claude.root)["pending"])
    assert claude.context("UserPromptSubmit", prompt="Write a haiku about autumn") == ""
    prompt = "Uploads keep timing out. Raise the timeout or retry them"
    assert claude.context("UserPromptSubmit", prompt=f"<task-notification>{prompt}") == ""
    said = claude.context("UserPromptSubmit", prompt=prompt)
    assert f"#{failure}" in said
    assert f"#{decision['decision_id']}" in said
    assert claude.context("UserPromptSubmit", prompt=prompt) == ""


def test_a_failure_is_not_crowded_out_by_like_prompts_or_successes(claude, lab):
    asked = "Raise the request timeout in client.py"
    failure = lab.trial(
        "client.py", "Raise the request timeout to 120 seconds", error_summary="Gateway closed"
    )
    for number in range(6):
        lab.trial("client.py", f"{asked} for host {number}", "success")
        stage(claude.root, prompt(f"{asked}, please ({number})"), ago=(9 - number) * HOUR)
    assert f"#{failure}" in lab.memory_context(query=asked)
    assert f"#{failure}" in claude.context("UserPromptSubmit", prompt=asked)
