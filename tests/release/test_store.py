"""What users stored with the release opens whole."""

import json

from tests.driver import labbook, status
from tests.hooks.conftest import Claude
from tests.release import project, surface

ANSWERS = project.load("answers.json")


def stopped(root, path, old, new, session="new"):
    """The guard's reason for denying an edit, or an empty string."""
    given = {"file_path": str(root / path), "old_string": old, "new_string": new}
    said = Claude(root, session).send("PreToolUse", tool_name="Edit", tool_input=given)
    return said.get("permissionDecisionReason", "")


def test_every_record_is_there_and_reads_the_same(root):
    assert project.exported(root) == ANSWERS["records"]
    # The release captured this trial without weighing the evidence, so it is doubtful and no dead end.
    then = ANSWERS["read"]
    line = "#505319143 [src/client.py] Replace `TIMEOUT = 5` with `TIMEOUT = 60` →"
    recent = then["recent"].replace(f"↩️ {line} reverted", f"❔ {line} doubtful")
    assert recent != then["recent"]
    elsewhere = "Shard the cache by tenant → failure, 2026-12-26"
    recent = recent.replace(elsewhere, f"{elsewhere}, on branch side")
    expected = then | {"recent": recent, "stats": then["stats"] | {"dead_ends_captured": 0}}
    assert surface.lost(expected, surface.readings(root, ANSWERS["records"])) == []


def test_the_guard_knows_each_logged_failure(root):
    ids = {each["component"]: each["id"] for each in ANSWERS["records"] if each.get("fingerprint")}
    for path, old, new in (*((path, *edit) for path, edit in project.LOGGED.items()), project.ADOPTED):
        assert stopped(root, path, old, "other()") == ""
        assert f"#{ids[path]}" in stopped(root, path, old, new), path


def test_a_trial_that_the_release_captured_stays_doubtful_when_shared(root, direct):
    assert project.answer(root, "share", "--captured", "--list") == []
    copy = direct(root).share_record(record_id=505319143)["id"]
    (shown,) = project.answer(root, "show", copy)
    assert (shown["state"], shown["fields"]["outcome"]) == ("doubtful", "partial")


def test_a_stop_that_the_release_counted_can_turn_out_wrong(root):
    labbook(root, "update", 505319143, "--reject")
    assert project.answer(root, "stats")["wrong_stops"] == 1


def test_a_write_drops_nothing_from_the_shared_file(root):
    file = root / ".claude" / "experiment_log.jsonl"
    before = file.read_bytes().splitlines()
    project.answer(root, "fact", "build", "make")
    *kept, added = file.read_bytes().splitlines()
    assert (kept, json.loads(added)["value"]) == (before, "make")


def test_a_teammate_with_only_the_shared_files_reads_the_same_log_and_is_guarded(tmp_path, home):
    root = project.restore_shared(project.start(tmp_path / "shop"))
    log = root / ".claude" / "experiment_log.md"
    rendered = log.read_bytes()
    log.unlink()
    labbook(root, "log", "--write")
    assert log.read_bytes() == rendered
    lines = (root / ".claude" / "experiment_log.jsonl").read_bytes().splitlines()
    assert project.exported(root) == sorted(
        map(json.loads, lines), key=lambda each: (each["tick"], each["id"])
    )
    assert "Pâté en croûte" in stopped(root, "legacy/menu.c", *project.LOGGED["legacy/menu.c"])


def test_the_store_holds_every_kind_and_none_is_damaged(root):
    kinds = {each.get("note_kind", each["kind"]) for each in ANSWERS["records"]}
    assert kinds == {
        *("session", "status", "trial", "decision", "fact", "tombstone", "episode", "flag", "amendment"),
        *("knowledge", "question", "resolved", "todo", "skill"),
    }
    assert status(root)["unknown_records"] == 0
    labbook(root, "rebuild")
    assert project.exported(root) == ANSWERS["records"]


def test_an_imported_revert_is_known_and_not_imported_again(root):
    imported = project.answer(root, "import", "git")
    assert (imported["reverted"], imported["known"]) == (0, 1)
    assert "Cache for an hour" in stopped(root, *project.REVERTED)


def test_captured_work_carries_on(tmp_path, home, monkeypatch):
    monkeypatch.setenv("LABBOOK_HOOK_SECONDS", "20")
    root = project.restore(tmp_path / "shop", inbox=True)
    first_day = min((root / ".git/labbook/actions").iterdir()).stem
    with surface.all_tools(root) as agent:
        actions = agent.memory_recent(day=first_day)
    assert "Fix the slow fetch" in actions and "Edited src/client.py" in actions
    assert not list(root.glob(".git/labbook/events/*"))

    for path, old, new in (project.WATCHED, project.STAGED):
        Claude(root, "two").edit(path, new, old)
    added = [each for each in project.exported(root) if each not in ANSWERS["records"]]
    assert {(each["component"], each["grade"]) for each in added if each["kind"] == "trial"} == {
        ("src/queue.py", "doubtful"),
        ("src/batch.py", "doubtful"),
    }
    assert [each["asked"] for each in added if each["kind"] == "episode"] == [[project.STAGED_PROMPT]]
    # The release weighed no evidence, so what it captured gets only a note.
    later = Claude(root, "later")
    assert later.edit(*project.CAPTURED) is None
    assert "not known to be a dead end" in later.answer["additionalContext"]
