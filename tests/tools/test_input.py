"""What is understood, what is refused, and what is never stored."""

import pytest

from labbook.errors import InputError
from tests.driver import everything_written, write
from tests.test_redact import PASSWORD, RANDOM, TOKENS, pem
from tests.tools.notes import log_of

TRIAL = {"component": "src/db.py", "change_description": "Raise the pool size", "outcome": "failure"}


def test_bad_input_names_its_cause_and_stores_nothing(repo, direct):
    lab = direct(repo)
    lab.log_trial(**TRIAL, private=True)
    session = lab.start_session(name="Slow orders")["session_id"]
    trial = lab.log_trial(**TRIAL)["trial_id"]
    choice = {"decision": "Small pool", "rationale": ""}
    decision = lab.log_decision(**choice)["decision_id"]
    before = lab.status()
    for tool, arguments, message in [
        ("log_trial", {**TRIAL, "session_id": 999}, f"#999.*#{session}"),
        ("log_trial", {**TRIAL, "related_trial_id": 999}, f"#999.*#{trial}"),
        ("log_trial", {**TRIAL, "session_id": trial}, "is a trial"),
        ("log_trial", {**TRIAL, "session_id": "latest"}, "session_id must be an id"),
        ("log_trial", {**TRIAL, "outcome": "maybe"}, "success.*failure.*partial.*reverted"),
        ("log_trial", {**TRIAL, "key_lerning": "x"}, "Did you mean key_learning.*error_summary"),
        ("log_trial", {**TRIAL, "component": " "}, "component is empty"),
        ("log_trial", {**TRIAL, "outcome": None}, "outcome is required"),
        ("log_trial", {**TRIAL, "rationale": "x" * 2**20}, "limit is 50,000"),
        ("resolve_session", {"session_id": 999, "resolution": ""}, f"#999.*#{session}"),
        ("resolve_session", {"session_id": 0, "resolution": ""}, f"#0.*#{session}"),
        ("log_decision", {**choice, "supersedes_id": 999}, f"#999.*#{decision}"),
        ("log_decision", {**choice, "session_id": 999}, f"#999.*#{session}"),
        ("log_env_fact", {"key": "port"}, "value is required"),
        ("log_env_fact", {"key": "port", "remove": True}, "no fact 'port'"),
        ("get_trial_chain", {"trial_id": 999}, f"#999.*#{trial}"),
        ("get_briefing", {"max_trials_per_session": -1}, "max_trials_per_session"),
    ]:
        with pytest.raises(InputError, match=message):
            lab.call(tool, **arguments)
    assert lab.status()["graph"] == before["graph"]
    assert len((repo / ".claude" / "experiment_log.jsonl").read_bytes().splitlines()) == 3


def test_loose_input_is_understood_and_text_stays_text(repo, agent):
    session = agent.start_session(name="007", description=None)["session_id"]
    for spelling, outcome, meant in (
        (str(session), "Failed", "failure"),
        (f"#{session}", "SUCCESS", "success"),
    ):
        logged = agent.log_trial(**{**TRIAL, "outcome": outcome}, session_id=spelling, related_trial_id=None)
        assert logged["session_id"] == session
        assert f"({meant})" in logged["message"]
    for text in ('{"port": 1}', "null", "007", "a\n## Active: x <script> ``` \\| \0 東京 🎉"):
        trial = agent.trial(text, text, key_learning=text)
        [link] = agent.get_trial_chain(trial_id=trial)
        assert (link["change_description"], link["key_learning"]) == (text, text)
        assert f"#{trial}" in agent.check(text)
        agent.log_env_fact(key="setting", value=text)
        assert agent.get_env_facts()[0]["value"] == text
    assert "\n## Active: x" not in agent.get_briefing() + log_of(repo)

    for paths in ('["src"]', "src"):
        assert agent.scan_codebase(paths=paths, force=True)["files_indexed"] == 2
    queries = ["@scope/pkg", "don't", '"open', "Foo::bar", "NOT", "连接数据库"]
    write(repo, {f"it's/note{at}.txt": f"{query}\n" for at, query in enumerate(queries)})
    agent.scan_codebase()
    for at, query in enumerate(queries):
        assert f"### it's/note{at}.txt" in agent.search_code(query=query, path_prefix="it's/")
        trial = agent.trial(f"odd{at}.py", query)
        assert f"#{trial}" in agent.check(f"odd{at}.py", query)
    for prefix in ("./src", str(repo / "src")):
        assert "### src/db.py" in agent.search_code(query="connect", path_prefix=prefix)


def test_no_secret_reaches_any_file(repo, direct):
    lab = direct(repo)
    for secret in (TOKENS[0], f"postgres://app:{PASSWORD}@db/orders", pem(), f"db.password:{PASSWORD}"):
        started = lab.start_session(name=secret, description=secret)
        told = dict.fromkeys(
            ("component", "change_description", "rationale", "error_summary", "key_learning"), secret
        )
        for answer in (
            started,
            lab.log_trial(**told, outcome="failure"),
            lab.log_decision(decision=secret, rationale=secret, component=secret),
            lab.log_env_fact(key=secret, value=secret),
            lab.log_env_fact(key="db_password", value=PASSWORD),
            lab.resolve_session(session_id=started["session_id"], resolution=secret),
        ):
            assert "redacted" in answer["message"]
    harmless = 'task-runner at 9fceb02d0ae598e95dc970b74767f19372d61af8: key = os.environ["KEY"]'
    logged = lab.log_trial(
        **{**TRIAL, "change_description": harmless, "error_summary": f"{repo}/src/db.py:3"}
    )
    assert "redacted" not in logged["message"]
    [link] = lab.get_trial_chain(trial_id=logged["trial_id"])
    assert (link["change_description"], link["error_summary"]) == (harmless, "./src/db.py:3")
    written = everything_written(repo)
    assert b"task-runner" in written
    assert RANDOM.encode() not in written
    assert PASSWORD.encode() not in written
