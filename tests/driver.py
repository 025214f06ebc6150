"""Drives the real `labbook` command: through a real MCP client, and from a shell."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

SHARED = Path(__file__).resolve().parents[2] / "shared"
LABBOOK = [sys.executable, "-m", "labbook"]


class ToolFailed(Exception):
    pass


class Tools:
    def __getattr__(self, tool):
        return partial(self.call, tool)

    def trial(self, component, change, outcome="failure", **more):
        return self.log_trial(component=component, change_description=change, outcome=outcome, **more)[
            "trial_id"
        ]

    def check(self, component, change=None, **more):
        return self.check_before_change(component=component, proposed_change=change, **more)


class Agent(Tools):
    """A blocking MCP client with a server of its own. Every tool is a method; JSON answers come decoded."""

    patience = 120

    def __init__(self, root, command=(*LABBOOK, "mcp"), env=None):
        self.root = Path(root)
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        server = StdioServerParameters(
            command=command[0], args=list(command[1:]), cwd=root, env={**os.environ, **(env or {})}
        )
        self.client = self._stack.enter_context(self._portal.wrap_async_context_manager(Client(server)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def text(self, tool, /, **arguments):
        return self.blocks(tool, **arguments)[0]

    def blocks(self, tool, /, _progress=None, **arguments):
        call = partial(
            self.client.call_tool,
            tool,
            arguments,
            read_timeout_seconds=self.patience,
            progress_callback=_progress,
        )
        result = self._portal.call(call)
        if result.is_error:
            raise ToolFailed(result.content[0].text)
        return [each.text for each in result.content]

    def call(self, tool, /, **arguments):
        text = self.text(tool, **arguments)
        return json.loads(text) if text.startswith(("{", "[")) else text


class Direct(Tools):
    """Calls any operation through the service's own client. Failures are labbook's errors."""

    def __init__(self, client):
        self.client, self.close = client, client.close

    def call(self, operation, /, **arguments):
        result = self.client.call(operation, arguments)
        return result["text"] if isinstance(result, dict) and "text" in result else result


def labbook(root, *arguments, check=True, **options):
    done = subprocess.run(
        [*LABBOOK, *map(str, arguments)],
        cwd=root,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def status(root):
    return json.loads(labbook(root, "status", "--json").stdout)


def git(root, *arguments, check=True):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=root, capture_output=True, encoding="utf-8", timeout=120
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def commit(root, message="Work"):
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)


def new_repository(root, files=None):
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q", "-b", "main")
    write(root, files or {})
    commit(root, "Start")
    return root


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def shared_data(name):
    """A file from the data folder beside the repository, which is not part of it."""
    import pytest

    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def everything_written(root):
    """Every byte that labbook keeps for a project."""
    places = (root / ".claude", root / ".git" / "labbook")
    return b"".join(path.read_bytes() for place in places for path in place.rglob("*") if path.is_file())
