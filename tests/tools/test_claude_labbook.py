"""A client of claude-labbook works here. These need no recorded data, unlike those in test_contract.py."""

from tests.tools.claude_labbook import ARGUMENTS, KEYS, REQUIRED


def test_arguments_keep_their_names_types_and_defaults(agent):
    schemas = {tool.name: tool.input_schema for tool in agent.tools()}
    for tool, theirs in ARGUMENTS.items():
        required = {name for name, (_, default) in theirs.items() if default is REQUIRED}
        assert set(schemas[tool].get("required", ())) <= required, tool
        for name, (kind, default) in theirs.items():
            ours, choices = schemas[tool]["properties"][name], kind if isinstance(kind, tuple) else ()
            assert ours["type"] == ("string" if choices else kind), (tool, name)
            assert ours.get("default") == (None if default is REQUIRED else default), (tool, name)
            assert set(choices) <= set(ours.get("enum", ())), (tool, name)


def test_answers_keep_their_keys_and_values(agent):
    called = set()

    def call(tool, **arguments):
        called.add(tool)
        answer = agent.call(tool, **arguments)
        for item in answer if isinstance(answer, list) else [answer]:
            assert item.keys() >= set(KEYS[tool].split()), tool
        return answer

    def values(items, *keys):
        return [tuple(item[key] for key in keys) for item in items]

    started = call("start_session", name="Checkout hangs in Malmö", description="Only under load")
    assert (started["name"], started["project"]) == ("Checkout hangs in Malmö", "project")
    work = {"session_id": started["session_id"], "component": "src/db.py"}
    told = {"error_summary": "Too many clients", "key_learning": "The server caps connections"}
    first = call("log_trial", **work, change_description="Open 80 connections", outcome="failure", **told)
    after = {"related_trial_id": first["trial_id"], "outcome": "success"}
    second = call("log_trial", **work, change_description="Release after each query", **after)
    older = call("log_decision", **work, decision="Hold a connection per request", rationale="Simple")
    newer = {"decision": "Borrow per query", "rationale": "Fewer held", "supersedes_id": older["decision_id"]}
    call("log_decision", **work, **newer)
    call("log_env_fact", key="db_port", value="6543", category="ports")

    listed = ("status", "resolution", "trial_count")
    assert values(call("list_sessions"), *listed, "resolved_at") == [("active", None, 2, None)]
    assert f"#{first['trial_id']}" in agent.get_briefing()
    call("resolve_session", session_id=work["session_id"], resolution="Waiting for data", status="paused")
    assert values(call("list_sessions", status="all"), *listed) == [("paused", "Waiting for data", 2)]
    chain = call("get_trial_chain", trial_id=second["trial_id"])
    assert values(chain, "id", "outcome") == [(first["trial_id"], "failure"), (second["trial_id"], "success")]
    assert values(chain, *told)[0] == tuple(told.values())
    assert values(call("get_env_facts"), "key", "value", "category") == [("db_port", "6543", "ports")]
    scanned = call("scan_codebase", paths=["src"])
    assert values([scanned], "files_indexed", "files_skipped", "files_removed") == [(2, 0, 0)]
    assert f"#{first['trial_id']}" in agent.search_code(query="open a pooled connection", limit=1)
    checked = agent.check_before_change(**work, proposed_change="open more connections")
    assert f"#{first['trial_id']}" in checked
    assert "Borrow per query" in checked and "Hold a connection" not in checked
    assert called == KEYS.keys()
