"""Forgetting, exporting and importing, and the commands around them."""

import json
import os

import pytest

from labbook.errors import InputError
from labbook.store.shared import LOG, RECORDS
from tests.driver import commit, eventually, everything_written, git, labbook, new_repository, write
from tests.durability.rig import clone, line, published_ids


def test_forget_leaves_no_byte(repo, direct):
    lab = direct(repo)
    kept = lab.trial("src/db.py", "Raise the pool size to 50")
    session = lab.start_session(name="Plan zanzibar")["session_id"]
    lab.resolve_session(session_id=session, resolution="Left for zanzibar")
    lab.log_env_fact(key="host", value="zanzibar-1")
    lab.log_env_fact(key="host", value="zanzibar-2")
    doomed = [
        session,
        lab.get_env_facts()[0]["id"],
        lab.trial("zanzibar.py", "Call the zanzibar office", private=True),
        lab.trial("src/db.py", "Move the data to zanzibar", error_summary="zanzibar is down"),
        lab.log_decision(decision="Avoid zanzibar", rationale="Far")["decision_id"],
    ]
    eventually(lambda: len(list(repo.glob(".git/labbook/lance/*/_versions/*.manifest"))) >= 2)
    labbook(repo, "stop")  # The graph and the vectors are now on disk.
    assert b"zanzibar" in (repo / ".git/labbook/graph/graph.kuzu").read_bytes()
    for path in (repo / RECORDS, repo / ".git/labbook/journal.jsonl"):
        whole = path.read_bytes()
        path.write_bytes(whole + whole.splitlines()[-1][:-30])

    assert "Git history keeps" in labbook(repo, "forget", f"#{doomed.pop()}").stdout
    for each in doomed:
        lab.forget(record_id=each)
    assert b"zanzibar" not in everything_written(repo)
    lab.rebuild()
    assert b"zanzibar" not in everything_written(repo)
    assert f"#{kept}" in lab.check("src/db.py", "Raise the pool size to 50")
    with pytest.raises(InputError, match="was forgotten"):
        lab.forget(record_id=session)


def test_what_one_clone_forgets_stays_gone_in_a_stale_one(repo, local):
    author = local(repo)
    trial = author.trial("src/db.py", "Move the data to zanzibar")
    commit(repo)
    mate = local(clone(repo, "mate"))
    mate.forget(record_id=trial)
    commit(mate.root)
    author.trial("src/db.py", "Written while stale")
    commit(repo)
    git(repo, "pull", "-q", "--no-rebase", mate.root, "main")
    git(mate.root, "pull", "-q", repo, "main")
    for lab in (author, mate):
        assert not lab.warns(trial)
        lab.trial("src/db.py", "The next write")
        assert b"zanzibar" not in (lab.root / RECORDS).read_bytes() + (lab.root / LOG).read_bytes()
    assert author.unshared() == []
    again = author.trial("src/db.py", "Move the data to zanzibar")
    assert author.warns(again)
    assert again in published_ids(repo)


def test_a_tombstone_cannot_be_forgotten(repo, local):
    lab = local(repo)
    trial = lab.trial("src/db.py", "An idea")
    lab.forget(record_id=trial)
    stone = json.loads(lab.export()[-1])["id"]
    lab.import_records(lines=[line(7, "tombstone", target_id=stone).decode()])
    write(repo, {RECORDS: (repo / RECORDS).read_bytes() + line(trial)})
    local.restart(repo)
    lab.trial("src/db.py", "The next write")
    assert not lab.warns(trial)
    assert stone in published_ids(repo)


def test_forget_says_where_a_copy_stays(repo, local):
    lab = local(repo)
    trial = lab.trial("src/db.py", "An idea")
    write(repo, {".claude/labbook.toml": "share = false"})
    assert "still has a copy" in lab.forget(record_id=trial)["message"]


def test_an_import_cannot_block_later_writes(repo, local):
    lab = local(repo)
    lines = [line(1, tick=2**53 - 1), line(2, session_id=3), line(3, "session", name="Late"), line(4, v=2)]
    lab.trial("src/db.py", "Builds the graph")
    result = lab.import_records(lines=[each.decode() for each in lines])
    assert (result["added"], result["damage"]) == (3, ["line 1: its tick is too far in the future"])
    assert lab.warns(lab.trial("src/db.py", "Still works"))
    assert lab.status()["graph"]["CONTAINS"] == 3


def test_export_import_share_doctor_and_reset(repo, direct, no_model, tmp_path):
    lab = direct(repo)
    lab.trial("src/db.py", "Raise the pool size to 50 in 東京")
    lab.log_env_fact(key="notes", value="/srv/notes", category="paths")
    exported = labbook(repo, "export").stdout
    assert [json.loads(each)["kind"] for each in exported.splitlines()] == ["session", "trial", "fact"]
    assert "/srv/notes" not in labbook(repo, "export", "--no-private").stdout

    other = new_repository(tmp_path / "other")
    git(other, "switch", "-qc", "next")
    write(tmp_path, {"copy.jsonl": f"{exported}\n{{torn\n".replace("\n", "\r\n").encode("utf-16")})
    done = labbook(other, "import", tmp_path / "copy.jsonl", check=False)
    assert (done.returncode, done.stdout) == (1, "Records imported: 3; already here: 0.\n")
    assert "line 5: not whole JSON" in done.stderr
    assert "imported: 0; already here: 3" in labbook(other, "import", "-", input=exported).stdout
    assert labbook(other, "export").stdout == exported
    assert "main: records: 2, failures: 1" in labbook(other, "share", "--list").stdout
    assert published_ids(other) == set()
    assert "Added 2 records" in labbook(other, "share", input="").stdout

    write(repo, {RECORDS: (repo / RECORDS).read_bytes() + b"=======\n"})
    done = labbook(repo, "doctor", "--json", check=False)
    problems = {
        each["topic"]: each["remedy"] for each in json.loads(done.stdout) if each["level"] == "problem"
    }
    assert done.returncode == 1
    assert "labbook log --write" in problems["shared files"]
    assert "labbook install" in problems["model"]
    labbook(repo, "log", "--write")
    assert b"=======" not in (repo / RECORDS).read_bytes()

    assert labbook(repo, "reset", input="n\n", check=False).returncode == 1
    assert len(lab.get_env_facts()) == 1
    labbook(repo, "reset", input="y\n")
    assert not os.path.exists(repo / ".git/labbook")
    assert lab.get_env_facts() == []
    assert "pool size" in lab.get_briefing()
