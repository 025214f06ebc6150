"""A resolution, a note's update or a correction goes where its record goes, and nowhere else."""

import pytest

from tests.driver import commit, everything_written, git
from tests.durability.rig import clone, configure, published
from tests.tools.notes import shared_text


def learn(lab):
    lab.log_env_fact(key="port", value="80")
    session = lab.start_session(name="Slow orders")["session_id"]
    ids = session, lab.trial("src/db.py", "Add an index"), lab.memory_store(kind="todo", text="Vacuum")["id"]
    commit(lab.root)
    return ids


def update(lab, session, trial, todo):
    lab.resolve_session(session_id=session, resolution="Done, xyzzy")
    lab.correct(record_id=trial, values={"key_learning": "Too slow, xyzzy"})
    lab.memory_update(id=todo, status="done", text="Vacuum, xyzzy")
    for value in ("81, xyzzy", "82, xyzzy"):
        lab.correct(record_id=lab.get_env_facts()[0]["id"], values={"value": value})


def merge_and_publish(lab, branch):
    commit(lab.root)
    git(lab.root, "merge", "--no-edit", branch)
    lab.write_log()
    commit(lab.root)


def assert_updated(lab):
    assert [each["resolution"] for each in lab.list_sessions(status="all")] == ["Done, xyzzy"]
    assert "Too slow" in lab.check("src/db.py")
    assert "Vacuum" not in lab.get_briefing()
    assert [each["value"] for each in lab.get_env_facts()] == ["82, xyzzy"]


@pytest.mark.parametrize("how", ["merge", "squash", "renamed", "detached", "shared"])
def test_an_update_follows_its_record_to_any_branch(repo, local, how):
    lab = local(repo)
    git(repo, "switch", "-q", *(["--detach"] if how == "detached" else ["-c", "fix"]))
    ids = learn(lab)
    if how == "renamed":
        git(repo, "branch", "-m", "better-name")
    elif how == "shared":
        git(repo, "switch", "-qc", "heir", "main")
        lab.share()
        commit(repo)
    tip = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-q", "main")
    update(lab, *ids)
    assert published(repo) == []
    git(repo, "clean", "-fdq")

    git(repo, "merge", "--squash" if how == "squash" else "--no-edit", tip)
    commit(repo)
    lab.log_decision(decision="The next write", rationale="")
    commit(repo)
    assert_updated(local(clone(repo, "mate")))
    assert lab.status()["unshared"] == 0


def test_an_update_of_a_record_under_review_waits_for_its_merge(repo, local, tmp_path):
    fork = clone(repo, "fork")  # Its branch is called main too.
    ids = learn(local(fork))
    git(repo, "fetch", "-q", fork, "main:review")
    git(repo, "worktree", "add", "-q", tmp_path / "review", "review")
    lab = local(repo)
    update(lab, *ids)
    lab.log_decision(decision="The next write", rationale="")
    lab.share()
    assert "xyzzy" not in shared_text(repo)
    assert lab.status()["unshared"] == 0
    merge_and_publish(lab, "review")
    assert_updated(local(clone(repo, "mate")))


def test_an_update_is_shared_along_with_its_record(repo, local):
    lab = local(repo)
    git(repo, "switch", "-qc", "dead-end")
    ids = learn(lab)
    git(repo, "switch", "-q", "main")
    update(lab, *ids)
    lab.share(branches=["dead-end"])
    commit(repo)
    assert_updated(local(clone(repo, "mate")))


def test_an_update_written_beside_its_record_stays_on_that_branch(repo, local):
    lab = local(repo)
    git(repo, "switch", "-qc", "embargo")
    ids = learn(lab)
    git(repo, "branch", "-f", "main")
    update(lab, *ids)
    commit(repo)
    git(repo, "switch", "-q", "main")
    lab.write_log()
    assert "xyzzy" not in shared_text(repo)


def test_with_sharing_off_no_update_is_said_to_wait(repo, local, no_model):
    configure(model=no_model, share=False)
    lab = local(repo)
    git(repo, "switch", "-qc", "fix")
    session, *_ = learn(lab)
    git(repo, "switch", "-q", "main")
    said = lab.resolve_session(session_id=session, resolution="Done")["message"]
    assert said == f"Session #{session} marked as resolved."


def test_a_facts_removal_does_not_name_it_on_another_branch(repo, local):
    lab = local(repo)
    git(repo, "switch", "-qc", "embargo")
    lab.log_env_fact(key="xyzzy", value="1")
    commit(repo)
    git(repo, "switch", "-q", "main")
    lab.log_env_fact(key="xyzzy", remove=True)
    lab.log_env_fact(key="port", value="80")
    assert "xyzzy" not in shared_text(repo)
    merge_and_publish(lab, "embargo")
    assert [each["key"] for each in local(clone(repo, "mate")).get_env_facts()] == ["port"]


def test_a_corrected_fact_is_published_though_its_old_value_was_forgotten(repo, local):
    lab = local(repo)
    git(repo, "switch", "-qc", "fix")
    lab.log_env_fact(key="port", value="80")
    commit(repo)
    git(repo, "switch", "-q", "main")
    lab.correct(record_id=(old := lab.get_env_facts()[0]["id"]), values={"value": "xyzzy"})
    lab.forget(record_id=old)
    git(repo, "clean", "-fdq")
    git(repo, "switch", "-q", "fix")
    lab.write_log()
    assert "xyzzy" in shared_text(repo)


@pytest.mark.parametrize("how", ["forget", "import"])
def test_updates_of_what_a_teammate_forgot_can_be_erased(repo, local, how):
    first = local(repo)
    session, trial, _ = learn(first)
    lab = local(clone(repo, "mate"))
    lab.resolve_session(session_id=session, resolution="Done, xyzzy")
    lab.correct(record_id=trial, values={"key_learning": "Too slow, xyzzy"})
    commit(lab.root)
    for number in (session, trial):
        first.forget(record_id=number)
    commit(repo)
    if how == "import":
        lab.import_records(lines=first.export())
    else:
        git(lab.root, "pull", "-q", "--no-rebase", "--no-edit")
        for number in (session, trial):
            lab.forget(record_id=number)
    assert b"xyzzy" not in everything_written(lab.root)


def test_an_import_does_not_bring_back_the_updates_of_a_forgotten_record(repo, local):
    lab = local(repo)
    session, trial, _ = learn(lab)
    mate = local(clone(repo, "mate"))
    for number in (session, trial):
        lab.forget(record_id=number)
    mate.resolve_session(session_id=session, resolution="Done, xyzzy")
    mate.correct(record_id=trial, values={"key_learning": "Too slow, xyzzy"})
    lab.import_records(lines=mate.export())
    assert b"xyzzy" not in everything_written(repo)
