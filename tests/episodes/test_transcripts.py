"""`labbook import transcripts`."""

import json
import re
import time
from itertools import count

import pytest

from labbook.errors import InputError
from labbook.notebook.records import moment
from tests.driver import everything_written, labbook, shared_data, write
from tests.episodes.conftest import HOUR, SECRET, prompt

_numbers = count()


def place(root, name):
    return f"projects/{re.sub('[^A-Za-z0-9]', '-', str(root))}/{name}.jsonl"


def row(cwd, ago, content, kind="user", **more):
    stamp = {"uuid": f"u{next(_numbers)}", "timestamp": moment(time.time() - ago), "sessionId": "past"}
    return (
        json.dumps({"type": kind, "cwd": str(cwd), "message": {"content": content}, **stamp, **more}) + "\n"
    )


def used(cwd, ago, tool, given, output="", failed=False, **more):
    number = f"t{next(_numbers)}"
    call = {"type": "tool_use", "id": number, "name": tool, "input": given}
    result = {"type": "tool_result", "tool_use_id": number, "content": output, "is_error": failed}
    return row(cwd, ago, [call], "assistant", **more) + row(cwd, ago, [result], **more)


def test_only_this_projects_own_words_are_imported_and_only_once(bench, home):
    root, ago = bench.root, 3 * HOUR
    failure = "Exit code 1\nFAILED tests/test_db.py::test_pool - PoolTimeout\n=== 1 failed in 0.1s ==="
    rows = [
        row(root / "src", ago, f"We decided to drop the pool. Log in with {SECRET}", gitBranch="fix"),
        used(root, ago, "Edit", {"file_path": str(root / "src/db.py"), "new_string": "zanzibar"}),
        used(root, ago, "Edit", {"file_path": str(root / "zanzibar.py")}, failed=True),
        used(root, ago, "Bash", {"command": "pytest -q"}, failure, failed=True),
        used(root, ago, "Bash", {"command": "cat zanzibar"}, "zanzibar"),
        row(root, ago, "zanzibar", isMeta=True),
        row(root, ago, "zanzibar", isCompactSummary=True),
        row(root, ago, "<command-name>zanzibar"),
        row(f"{root}-two", ago, "zanzibar"),
        '{"type": "user"}\n[1]\n{"torn\n',
        row(root, 2 * HOUR, "Missed by the hooks"),
        row(root, HOUR, "Seen by the hooks"),
        row(root, 5, "Still going on"),
    ]
    helper = row(root, ago, "zanzibar", isSidechain=True)
    helper += used(root, ago, "Write", {"file_path": str(root / "new.py")}, isSidechain=True)
    write(
        home / ".claude", {place(root, "past"): "".join(rows), place(root, "past/subagents/agent-1"): helper}
    )
    bench.stage(prompt("Seen by the hooks"), ago=HOUR, session="past")

    done = bench.call("import_transcripts", folder=str(home / ".claude"))
    assert (done.episodes, done.decisions, done.known, done.unfinished, done.damaged) == (2, 1, 1, 1, 3)
    first, second, captured = bench.episodes()
    assert (first.origin, first.private, first.branch) == ("transcript:past", True, "fix")
    assert (first.files, first.commands) == (["src/db.py", "new.py"], ["pytest -q", "cat"])
    assert "PoolTimeout" in first.outcomes[0]
    assert "Asked: Missed by the hooks" in bench.actions()
    written = everything_written(root)
    assert b"zanzibar" not in written and SECRET.encode() not in written

    for episode in (second, captured):
        bench.call("forget", record_id=episode.id)
    again = bench.call("import_transcripts", folder=str(home / ".claude"))
    assert (again.episodes, again.known, len(bench.episodes())) == (0, 3, 1)
    with pytest.raises(InputError, match="There is no folder"):
        bench.call("import_transcripts", folder=str(home / "absent"))


def test_the_command_reads_a_real_transcript(repo, home, monkeypatch):
    sample = shared_data("claude-code/transcript_sample.jsonl").read_text(encoding="utf-8")
    sample = sample.replace("/home/dev/project", str(repo)).replace('"timestamp":"2026', '"timestamp":"2020')
    write(home / "config", {place(repo, "sample"): sample})
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "config"))
    done = json.loads(labbook(repo, "import", "transcripts", "--json").stdout)
    assert (done["conversations"], done["episodes"], done["damaged"]) == (1, 1, 0)
    lines = (repo / ".git/labbook/journal.jsonl").read_text(encoding="utf-8").splitlines()
    [episode] = map(json.loads, lines)
    assert episode["asked"][0] == "Fix the add function"
    assert {"src/app.py", "src/new.py"} <= set(episode["files"])
