"""Every kind of payload that Claude Code sends is taken."""

import json

from tests.driver import labbook
from tests.hooks.conftest import trials
from tests.hooks.payloads import EDIT, conversation


def test_a_whole_conversation_is_taken_and_its_dead_end_is_found(claude, lab):
    said = []
    for payload in conversation(claude.root):
        if reply := claude.raw(json.dumps(payload).encode()):
            assert reply.keys() == {"hookEventName", "additionalContext"}
            assert reply["hookEventName"] == payload["hook_event_name"]
            said.append((payload.get("source", payload["hook_event_name"]), reply["additionalContext"]))
    [trial] = trials(lab)
    assert (trial["component"], trial["outcome"]) == ("client.py", "reverted")
    assert "ReadTimeout" in trial["error_summary"]
    # Each new context gets the briefing. A resumed one still has it.
    assert [moment for moment, _ in said] == ["SubagentStart", "compact", "clear"]
    assert all(f"#{trial['id']}" in text for _, text in said)
    assert f"#{trial['id']}" in claude.edit("client.py", EDIT["old_string"], EDIT["new_string"])
    assert json.loads(labbook(claude.root, "stats", "--json").stdout)["deadlines_missed"] == 0
    assert not (claude.root / ".git/labbook/service.log").exists()
