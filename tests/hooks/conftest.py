"""Plays Claude Code's part: makes the edit or runs the command, and sends the hooks its payloads."""

import difflib
import json
import os
import subprocess

import pytest

from tests.driver import LABBOOK, commit, eventually, write

CLIENT = """\
import time

TIMEOUT = 5


def fetch(session, url):
    retries = 3
    for attempt in range(retries):
        response = session.get(url, timeout=TIMEOUT)
        if response.ok:
            return response.json()
    raise IOError("gave up")


def close(session):
    session.pool.clear()
    session.close()
"""
FAILED = "FAILED tests/test_client.py::test_fetch - ReadTimeout: still slow\n=== 1 failed in 0.12s ==="
PASSED = "=== 1 passed in 0.01s ==="


class Claude:
    def __init__(self, root, session="one"):
        self.root, self.session = root, session

    def raw(self, stdin, *flags):
        env = {**os.environ, "CLAUDE_PROJECT_DIR": str(self.root)}
        command = [*LABBOOK, "hook", *flags]
        done = subprocess.run(command, input=stdin, env=env, cwd=self.root, capture_output=True, timeout=30)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else {}

    def send(self, event, **fields):
        payload = {"session_id": self.session, "cwd": str(self.root), "hook_event_name": event, **fields}
        return self.raw(json.dumps(payload).encode())

    def context(self, event, **fields):
        return self.send(event, **fields).get("additionalContext", "")

    def read(self, path, **fields):
        return self.context(
            "PostToolUse", tool_name="Read", tool_input={"file_path": str(self.root / path)}, **fields
        )

    def edit(self, path, old, new, ask=True):
        """Returns the reason if the edit was denied."""
        before = (self.root / path).read_text(encoding="utf-8")
        assert old in before
        return self._change(
            "Edit", path, {"old_string": old, "new_string": new}, before.replace(old, new, 1), ask
        )

    def multi_edit(self, path, *edits):
        """Each edit replaces all of its old text."""
        after = (self.root / path).read_text(encoding="utf-8")
        for old, new in edits:
            after = after.replace(old, new)
        given = [{"old_string": old, "new_string": new, "replace_all": True} for old, new in edits]
        return self._change("MultiEdit", path, {"edits": given}, after, True)

    def write(self, path, content):
        return self._change("Write", path, {"content": content}, content, True)

    def bash(self, command, output="", code=0, really=False, ask=True, **response):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        if ask:
            self.send("PreToolUse", **call)
        if really:
            subprocess.run(command, shell=True, cwd=self.root, check=True, capture_output=True, timeout=30)
        return self.ended(command, output, code, **response)

    def ended(self, command, output, code, **response):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        if code:
            return self.context("PostToolUseFailure", **call, error=f"Exit code {code}\n{output}")
        return self.context("PostToolUse", **call, tool_response={"stdout": output, "stderr": "", **response})

    def fails(self, **options):
        self.bash("pytest -q", FAILED, 1, **options)

    def passes(self, **options):
        self.bash("pytest -q", PASSED, **options)

    def dead_end(self, old, new, path="client.py"):
        self.passes()
        self.edit(path, old, new)
        self.fails()
        self.edit(path, new, old)

    def _change(self, tool, path, arguments, after, ask):
        file = self.root / path
        before = file.read_text(encoding="utf-8") if file.exists() else None
        call = {"tool_name": tool, "tool_input": {"file_path": str(file), **arguments}}
        self.answer = self.send("PreToolUse", **call) if ask else {}
        if self.answer.get("permissionDecision") == "deny":
            return self.answer["permissionDecisionReason"]
        write(self.root, {path: after})
        hunks = []
        for line in list(difflib.unified_diff((before or "").splitlines(), after.splitlines(), lineterm=""))[
            2:
        ]:
            if line.startswith("@@"):
                hunks.append({"oldStart": int(line.split()[1][1:].split(",")[0]), "lines": []})
            else:
                hunks[-1]["lines"].append(line)
        response = {"originalFile": before, "structuredPatch": hunks if before else []}
        self.send("PostToolUse", **call, tool_response=response)
        return None


@pytest.fixture(autouse=True)
def patient_hooks(monkeypatch):
    """A busy test machine must not turn a missed deadline into a wrong answer."""
    monkeypatch.setenv("LABBOOK_HOOK_SECONDS", "20")


@pytest.fixture
def cold(repo):
    write(repo, {"client.py": CLIENT})
    commit(repo)
    return Claude(repo)


@pytest.fixture
def lab(cold, direct):
    return direct(cold.root)


@pytest.fixture
def claude(cold, lab):
    eventually(lab.get_briefing)
    return cold


def trials(lab):
    return [record for record in map(json.loads, lab.export()) if record["kind"] == "trial"]
