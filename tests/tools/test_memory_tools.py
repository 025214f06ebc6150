"""Notes, search over every kind, salience, and answering what labbook suggested."""

import json
import time

import pytest

from labbook.errors import LabbookError
from labbook.notebook.records import Flag, Note, make
from labbook.search.salience import REINFORCEMENT, Salience
from tests.driver import LABBOOK, ToolFailed, commit, eventually, everything_written, git, labbook
from tests.episodes.conftest import configure

STAMP = {"at": "2026-01-01T00:00:00.000Z", "tick": 1, "clone": "ab", "private": True}


def test_the_memory_tools_through_a_real_client(repo, start_agent, direct, tmp_path):
    agent = start_agent(repo, command=(*LABBOOK, "mcp", "--tools", "all"))
    tools = [each.model_dump(by_alias=True, exclude_none=True) for each in agent.tools()]
    assert len(tools) == 21
    assert len(json.dumps({"tools": tools})) < 16_000

    trial = agent.trial("src/db.py", "Raise the connection pool size", error_summary="too many clients")
    todo = agent.memory_store(
        kind="TODO",
        text="Find the leak of database connections",
        priority=1,
        tags="db",
        components=["./src/db.py"],
    )["id"]
    skill = agent.memory_store(
        kind="skill", text="Cut a release", trigger="A version ships", approach="Tag it"
    )["id"]
    agent.memory_store(kind="question", text="Who owns the staging cluster?")
    agent.memory_update(id=skill, improve="Run the migrations first")
    agent.memory_update(id=skill, improve="Sign the tag", reinforce=True)
    for text in (agent.get_briefing(), (repo / ".claude/experiment_log.md").read_text(encoding="utf-8")):
        assert text.index("Find the leak") < text.index("Who owns")

    hits = agent.memory_search(query="database connections are leaking")
    assert (hits[0]["id"], hits[0]["kind"]) == (todo, "todo")
    assert hits[0]["confidence"] > 0.6
    assert agent.memory_search(query="bake a banana cake") == []
    assert [each["id"] for each in agent.memory_search(query="connection pool", kinds="trial")] == [trial]
    assert [
        each["id"] for each in agent.memory_search(query="connection leak", tag="DB", component="db.py")
    ] == [todo]
    assert "Sign the tag; Run the migrations first" in agent.memory_context(query="ship a new release")
    assert {each["node_id"] for each in agent.memory_neighbors(node_id="db.py")} == {str(trial), str(todo)}
    assert "pass offset=2" in agent.memory_recent(limit=2)
    assert "No action" in agent.memory_recent(day="yesterday")
    assert agent.memory_status()["open_todos"] == 1
    for arguments, cause in (({"id": trial, "status": "done"}, "only a note"), ({"id": todo}, "Give status")):
        with pytest.raises(ToolFailed, match=cause):
            agent.memory_update(**arguments)

    agent.memory_update(id=todo, status="done")
    commit(repo)
    git(tmp_path, "clone", "-q", repo, "mate")
    briefing = direct(tmp_path / "mate").get_briefing()
    assert "Who owns" in briefing
    assert "Find the leak" not in briefing

    agent.memory_forget(id=skill)
    labbook(repo, "stop")
    assert b"Sign the tag" not in everything_written(repo)


def test_only_an_explicit_answer_retires_or_adopts_a_decision(repo, direct):
    lab = direct(repo)
    older, newer = (
        lab.log_decision(decision=text, rationale="x")["decision_id"] for text in ("Use tabs", "Ship weekly")
    )
    flag = make(Flag, {**STAMP, "id": 111111111, "older_id": older, "newer_id": newer})
    stated = make(
        Note, {**STAMP, "id": 222222222, "note_kind": "decision", "text": "Never mock", "status": "suggested"}
    )
    lab.import_records(lines=[flag.line.decode(), stated.line.decode()])
    assert f"- #{older} Use tabs" in lab.get_briefing()
    assert "Never mock" not in lab.get_briefing()
    assert "memory_update(id=111111111" in lab.memory_decisions()

    lab.memory_update(id=flag.id, confirm=True)
    lab.memory_update(id=stated.id, confirm=True)
    assert "Use tabs" not in lab.get_briefing()
    assert "Never mock" in lab.get_briefing()
    assert f"(superseded by #{newer})" in lab.memory_decisions()
    assert b"Never mock" not in (repo / ".claude/experiment_log.jsonl").read_bytes()


@pytest.mark.parametrize("has_model", [False, True])
def test_an_empty_search_says_when_it_proves_nothing(repo, start_agent, tmp_path, has_model):
    if not has_model:
        (tmp_path / "no model").mkdir()
        configure(model=str(tmp_path / "no model"))
    agent = start_agent(repo, command=(*LABBOOK, "mcp", "--tools", "all"))
    if has_model:
        eventually(lambda: agent.memory_search(query="x") or agent.memory_status()["model"] == "ready")
    found, *caveats = agent.blocks("memory_search", query="pool size")
    assert found == "[]"
    assert ["keyword only" in each for each in caveats] == ([] if has_model else [True])
    done = labbook(repo, "recall", "pool size", "--json")
    assert (json.loads(done.stdout), "keyword only" in done.stderr) == ([], not has_model)


def test_a_filter_never_passes_for_an_empty_memory(repo, direct, tmp_path):
    (tmp_path / "no model").mkdir()
    configure(model=str(tmp_path / "no model"))
    lab = direct(repo)
    undone = lab.trial("src/db.py", "Raise the pool size", "reverted")
    lab.log_decision(decision="Never raise a limit", rationale="x")
    [hit] = lab.memory_search(query="pool size", status=" Failed")
    assert hit["id"] == undone
    assert "keyword only" in hit["more"]
    with pytest.raises(LabbookError, match="one of success, failure"):
        lab.memory_search(query="pool size", status="broken")
    assert lab.memory_recent(kinds="todo") == "No todo is recorded."
    assert "Without component: 1 more" in lab.memory_decisions(component="src/db.py")


def test_salience_orders_equals_but_never_hides_a_failure(repo, direct):
    lab = direct(repo)
    failure = lab.trial("cache.py", "Cache the session tokens in memory")
    texts = ("Cache session tokens in process memory", "Session tokens are cached in process memory")
    notes = [lab.memory_store(kind="knowledge", text=text)["id"] for text in texts]
    query = "Cache the session tokens in memory"
    last = lab.memory_search(query=query, kinds=["knowledge"])[-1]["id"]
    for _ in range(4):
        lab.memory_update(id=last, reinforce=True)
    assert lab.memory_search(query=query, kinds=["knowledge"])[0]["id"] == last in notes
    assert [each["id"] for each in lab.memory_search(query=query, limit=1)] == [failure]


def test_salience_is_capped_and_decays_with_neglect(tmp_path):
    note = make(Note, {**STAMP, "id": 1, "note_kind": "knowledge", "text": "x"})
    salience = Salience(tmp_path / "salience.json")
    for _ in range(9):
        salience.raise_by(REINFORCEMENT, [note])
    salience.save()
    again = Salience(tmp_path / "salience.json")
    after = {days: time.time() + days * 86_400 for days in (29, 40, 400)}
    assert again.of(note, lasting=False, now=after[29]) == 2
    assert again.of(note, lasting=False, now=after[40]) == pytest.approx(2 * 0.95**10, rel=1e-3)
    assert again.of(note, lasting=True, now=after[400]) == 1
