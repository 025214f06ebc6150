"""The graph has every node and edge, whether it was built write by write or all at once."""

from collections import Counter


def test_every_node_and_edge(repo, direct):
    lab = direct(repo)
    session = lab.start_session(name="Slow orders")["session_id"]
    first = lab.trial("src/db.py", "Raise the pool size")
    lab.scan_codebase(paths=["src"])
    assert lab.status()["graph"]["MAPS_TO"] == 1, "the trial came first"
    lab.trial("backoff", "Wait longer", related_trial_id=first, component_type="function")
    assert lab.status()["graph"]["MAPS_TO"] == 2, "the scan came first"
    about = {"rationale": "", "session_id": session, "component": "src/db.py"}
    old = lab.log_decision(decision="A large pool", **about)["decision_id"]
    lab.log_decision(decision="A small pool", supersedes_id=old, **about)
    lab.log_env_fact(key="port", value="3000")
    lab.log_env_fact(key="port", value="4000")

    nodes = {"Session": 1, "Trial": 2, "Decision": 2, "EnvFact": 1, "Component": 2, "CodeFile": 2}
    edges = {"CONTAINS": 2, "MODIFIES": 2, "MAPS_TO": 2, "LED_TO": 1, "APPLIES_TO": 2, "DECIDED_IN": 2}
    assert +Counter(lab.status()["graph"]) == {**nodes, **edges, "SUPERSEDES": 1}
    lab.rebuild()
    lab.scan_codebase(paths=["src"])
    assert +Counter(lab.status()["graph"]) == {**nodes, **edges, "SUPERSEDES": 1}
    answer = lab.check("src/db.py")
    assert "A small pool" in answer
    assert "A large pool" not in answer

    (repo / "src/retry.py").unlink()
    assert lab.scan_codebase(paths=["src"])["files_removed"] == 1
    graph = lab.status()["graph"]
    assert (graph["CodeFile"], graph["MAPS_TO"], graph["Trial"]) == (1, 1, 2)
