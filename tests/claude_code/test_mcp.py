"""labbook as an MCP server of the real Claude Code."""

import json

import pytest

from labbook.mcp.server import INSTRUCTIONS, tools_in
from tests.claude_code.mock_api import call
from tests.claude_code.rig import WITH_LABBOOK, tool_results

PREFIX = "mcp__labbook__"
CHANGE = "Raise the pool size from 10 to 50"


def tool(tool_name, /, **arguments):
    return call(PREFIX + tool_name, **arguments)


def answer(request, number):
    """The JSON of an earlier answer. Claude Code may add reminders after it."""
    return json.JSONDecoder().raw_decode(tool_results(request)[number].text)[0]


@pytest.mark.parametrize("scope", [(), ("-s", "user")], ids=["local", "user"])
def test_the_added_server_is_connected(rig, scope):
    rig.trust()  # Elsewhere, `mcp list` does not start a server of the user's scope.
    rig.claude("mcp", "add", *scope, "labbook", "--", "labbook", "mcp")
    [line] = [each for each in rig.claude("mcp", "list").stdout.splitlines() if each.startswith("labbook:")]
    assert line.endswith(" Connected")


def test_the_model_starts_with_three_tools_and_the_instructions(rig):
    run = rig.prompt("Hello", [], *WITH_LABBOOK)
    loaded = {each["name"] for each in run.requests[0]["tools"] if not each.get("defer_loading")}
    assert {name.removeprefix(PREFIX) for name in loaded if name.startswith(PREFIX)} == {
        "check_before_change",
        "get_briefing",
        "log_trial",
    }
    assert run.first_seen(INSTRUCTIONS) == 0
    assert run.first_seen(PREFIX + "search_code") == 0


def test_every_tool_answers(rig):
    script = [
        tool("start_session", name="Timeouts under load"),
        tool("log_trial", component="src/db.py", change_description=CHANGE, outcome="failure"),
        lambda request: tool("get_trial_chain", trial_id=answer(request, 1)["trial_id"]),
        tool("log_decision", decision="Keep the pool small", rationale="The server allows 20"),
        tool("log_env_fact", key="database port", value="5433"),
        tool("get_env_facts"),
        tool("get_briefing"),
        tool("check_before_change", component="db.py", proposed_change=CHANGE),
        tool("scan_codebase"),
        tool("search_code", query="backoff"),
        lambda request: tool(
            "resolve_session", session_id=answer(request, 0)["session_id"], resolution="Done"
        ),
        tool("list_sessions", status="resolved"),
    ]
    run = rig.prompt("Fix the timeouts", script, *WITH_LABBOOK)
    assert [result for result in run.results if result.is_error] == []
    turns = [each["content"] for each in run.requests[-1]["messages"] if each["role"] == "assistant"]
    called = [block["name"] for turn in turns for block in turn if block["type"] == "tool_use"]
    texts = {name.removeprefix(PREFIX): each.text for name, each in zip(called, run.results, strict=True)}
    assert texts.keys() == tools_in("core").keys()
    assert CHANGE in texts["get_trial_chain"]
    assert "5433" in texts["get_env_facts"]
    assert "Keep the pool small" in texts["get_briefing"]
    assert texts["check_before_change"].startswith("REPEAT")
    assert "### src/retry.py:1-3" in texts["search_code"]
    assert "Timeouts under load" in texts["list_sessions"]
    assert CHANGE in (rig.project / ".claude/experiment_log.md").read_text(encoding="utf-8")


def test_a_later_conversation_in_a_subfolder_is_warned(rig):
    failure = tool("log_trial", component="src/db.py", change_description=CHANGE, outcome="failure")
    rig.prompt("Fix the timeouts", [failure], *WITH_LABBOOK)
    script = [
        tool("check_before_change", component="src/db.py", proposed_change=CHANGE),
        tool("log_trial", component="src/db.py", change_description=CHANGE, outcome="unsure"),
    ]
    warning, refusal = rig.prompt("Try again", script, *WITH_LABBOOK, cwd=rig.project / "src").results
    assert warning.text.startswith("REPEAT")
    assert refusal.is_error
    assert "Nothing was stored" in refusal.text
