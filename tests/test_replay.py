"""The replay benchmark, on a made-up recording."""

import json
import lzma

from tests.benchmarks import replay
from tests.driver import git, new_repository

SOURCE = "def backoff(attempt):\n    delay = 2**attempt\n    return delay\n\n\nRETRIES = 3\n"
GOOD, BAD = "delay = 2**attempt", "delay = min(attempt * 10, ceiling(attempt))"
PASSED = {"t": "cmd", "cmd": "pytest", "exit": 0, "out": "t.py::test_wait PASSED\n1 passed in 0.1s"}
FAILED = PASSED | {"exit": 1, "out": "FAILED t.py::test_wait - assert 10 == 2\n1 failed in 0.1s"}


def edit(old, new, *labels):
    return {"t": "edit", "path": "retry.py", "old": old, "new": new, "edit_labels": {"retry.py": labels}}


def test_a_repeated_dead_end_is_counted_and_no_command_is_run(tmp_path, capsys):
    clone = new_repository(tmp_path / "acme" / "shop", {"retry.py": SOURCE})
    task = {"task": "shop-1", "repo": "acme/shop", "commit": git(clone, "rev-parse", "HEAD").strip()}
    steps = [
        {"t": "task", **task, "files": {"retry.py": []}, "correct": [edit("RETRIES = 3", "RETRIES = 5")]},
        {"t": "run", "run": "shop-1/a", "agent": "a", "resolved": True},
        *(PASSED, edit(GOOD, BAD), FAILED, edit(BAD, GOOD), PASSED),
        *(edit(GOOD, BAD, "same_edit"), edit(BAD, GOOD), edit("RETRIES = 3", "RETRIES = 4", "kept")),
        {"t": "cmd", "cmd": f"touch {tmp_path}/ran", "exit": 0, "out": ""},
    ]
    (tmp_path / "shop.jsonl.xz").write_bytes(lzma.compress("\n".join(map(json.dumps, steps)).encode()))
    sample = {"task": "shop-1", "agent": "a", **FAILED, "label": "failed"}
    (tmp_path / "checks.jsonl").write_bytes(json.dumps(sample).encode())

    replay.main([str(tmp_path), f"{tmp_path}/{{owner}}/{{name}}", "--log", str(tmp_path / "log")])

    events = [json.loads(line) for line in (tmp_path / "log").read_bytes().splitlines()]
    rows = replay.figures(events)
    assert rows["The same or a similar edit, dropped again: denied or given a note"] == "1 of 1"
    assert rows["All edits, denied"] == "1 of 5"
    assert rows["Edits that stayed, denied"] == rows["Tasks whose correct patch is denied"] == "0 of 1"
    assert rows["Clear passes and failures read right"] == "1 of 1"
    (dead_end,) = [each for each in events if each["kind"] == "dead end"]
    assert "ceiling" in dead_end["change"]
    assert "test_wait" in dead_end["error"]
    assert "1 of 5" in capsys.readouterr().out
    assert not (tmp_path / "ran").exists()
