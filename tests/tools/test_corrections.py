"""Correcting a record, and sharing a private one."""

import pytest

from labbook.errors import InputError
from labbook.notebook.chain import drawing
from tests.driver import commit, everything_written, git, write
from tests.tools.notes import log_of


def test_a_correction_is_what_checks_compare_and_what_teammates_get(repo, direct, tmp_path):
    lab = direct(repo)
    trial = lab.trial("src/db.py", "Raise the pool size to 50", "success")
    assert lab.check("src/db.py", "Cache the prices in Redis").startswith("CLEAR")
    lab.correct(
        record_id=trial, values={"change_description": "Cache the prices in Redis"}, outcome="failure"
    )
    commit(repo)
    git(tmp_path, "clone", repo, "other")
    for each in (lab, direct(tmp_path / "other")):
        assert each.check("src/db.py", "Cache the prices in Redis").startswith("REPEAT")
        assert each.memory_search(query="Redis")[0]["id"] == trial
    lab.correct(record_id=trial, values={"change_description": "Shard the orders table"})
    assert not lab.check("src/db.py", "Cache the prices in Redis").startswith("REPEAT")


def test_a_correction_is_redacted_and_as_private_as_its_record(repo, direct):
    lab = direct(repo)
    lab.trial("src/db.py", "Open to all")
    trial = lab.trial("src/db.py", "Only mine", private=True)
    token = "ghp_" + "a1B2" * 9
    lab.correct(record_id=trial, values={"key_learning": f"Still mine, with {token}"})
    assert "Still mine" in lab.check("src/db.py")
    assert token.encode() not in everything_written(repo)
    assert b"mine" not in (repo / ".claude/experiment_log.jsonl").read_bytes()
    with pytest.raises(InputError, match="has no 'component'"):
        lab.correct(record_id=trial, values={"component": "x"})


def test_only_a_refused_write_says_that_nothing_was_stored(repo, direct):
    lab = direct(repo)
    with pytest.raises(InputError, match=r"is unknown.* Nothing was stored\.$"):
        lab.correct(record_id=123456789, outcome="success")
    with pytest.raises(InputError, match=r"is unknown\. There is no record yet\.$"):
        lab.show(record_id=123456789)


def test_a_shared_copy_keeps_its_place_and_takes_the_original_with_it(repo, direct):
    lab = direct(repo)
    session = lab.start_session(name="A hidden name", private=True)["session_id"]
    first = lab.trial("src/db.py", "Raise the pool size, xyzzy")
    second = lab.trial("src/db.py", "Raise the pool size, xyzzy", "success", related_trial_id=first)
    copy = lab.share_record(record_id=first)["id"]
    assert [each["id"] for each in lab.get_trial_chain(trial_id=first)] == [copy, second]
    assert lab.browse_files() == []
    shared = (repo / ".claude/experiment_log.jsonl").read_text("utf-8")
    assert (shared.count("\n"), str(session) in shared) == (1, False)
    with pytest.raises(InputError, match="cannot be shared"):
        lab.share_record(record_id=copy)
    lab.forget(record_id=second)
    lab.forget(record_id=copy)
    assert lab.status()["trials"] == 0
    assert b"xyzzy" not in everything_written(repo)


def test_decisions_and_notes_can_be_shared_unless_sharing_is_off(repo, direct):
    lab = direct(repo)
    old = lab.log_decision(decision="Use SQLite", rationale="")["decision_id"]
    new = lab.log_decision(decision="Use Postgres", rationale="", supersedes_id=old, private=True)
    todo = lab.memory_store(kind="todo", text="Index the orders", private=True)["id"]
    lab.share_record(record_id=new["decision_id"])
    assert [each["state"] for each in lab.browse_shelf(shelf="decisions")["cards"]] == [
        "standing",
        "superseded",
    ]
    write(repo, {".claude/labbook.toml": "share = false\n"})
    with pytest.raises(InputError, match="share = false"):
        lab.share_record(record_id=todo)
    (repo / ".claude/labbook.toml").unlink()
    lab.share_record(record_id=todo)
    assert lab.get_briefing().count("Index the orders") == 1
    assert "Use Postgres" in log_of(repo)
    assert "Index the orders" in log_of(repo)


def test_a_drawing_keeps_the_longest_branch_in_its_lane_and_opens_a_ring():
    steps, left_out = drawing("c", {"b": "a", "c": "b", "d": "a"}, 10)
    assert [(each.key, each.lane, each.parent) for each in steps] == [
        ("a", 0, None), ("d", 1, 0), ("b", 0, 0), ("c", 0, 2),
    ]  # fmt: skip
    assert not left_out
    assert sorted(each.key for each in drawing("a", {"a": "b", "b": "c", "c": "a"}, 10)[0]) == ["a", "b", "c"]
    assert len(drawing("a", {"a": "a"}, 10)[0]) == 1
