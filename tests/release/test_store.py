"""What users stored with the release opens whole."""

import json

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
    assert surface.lost(ANSWERS["read"], surface.readings(root, ANSWERS["records"])) == []


def test_the_guard_knows_each_logged_failure(root):
    ids = {each["component"]: each["id"] for each in ANSWERS["records"] if each.get("fingerprint")}
    for path, old, new in (*((path, *edit) for path, edit in project.LOGGED.items()), project.ADOPTED):
        assert stopped(root, path, old, "other()") == ""
        assert f"#{ids[path]}" in stopped(root, path, old, new), path


def test_a_write_drops_nothing_from_the_shared_file(root):
    file = root / ".claude" / "experiment_log.jsonl"
    before = file.read_bytes().splitlines()
    project.answer(root, "fact", "build", "make")
    *kept, added = file.read_bytes().splitlines()
    assert (kept, json.loads(added)["value"]) == (before, "make")
