"""Drives the real Claude Code against a scripted API, in a throwaway home and with no network."""

import importlib.util
import json
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from labbook.vectors.model_files import models_folder
from tests.claude_code.mock_api import MockAPI

SERVERS = json.dumps({"mcpServers": {"labbook": {"command": "labbook", "args": ["mcp"]}}})
# Print mode waits only two seconds for a server from a config file, but as long as it takes for this one.
WITH_LABBOOK = ("--allowedTools", "mcp__labbook", "--mcp-config", SERVERS)


def bundled_claude():
    """The binary in this environment's claude-agent-sdk wheel, never one found on PATH."""
    return Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"


def only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@dataclass(frozen=True)
class Run:
    """What one run of `claude` printed, and what it sent to the API."""

    stdout: str
    log: list[dict]

    @property
    def requests(self):
        """The main loop's requests: all that the model could read at each of its turns."""
        return [entry["body"] for entry in self.log if entry["kind"] == "main"]

    @property
    def results(self):
        return tool_results(self.requests[-1])

    def first_seen(self, marker):
        """The number of the first request that held `marker`, or None."""
        quoted = json.dumps(marker)[1:-1]
        return next((at for at, each in enumerate(self.requests) if quoted in json.dumps(each)), None)


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool


class Rig:
    def __init__(self, project, home):
        if not only_loopback():
            raise RuntimeError(
                "This is not a loopback-only network namespace. Use scripts/test --claude-code."
            )
        self.project, self.home, self.config = project, home, home / ".claude"
        commands, scratch, cache = home / "bin", home / "tmp", home / ".cache" / "labbook"
        for folder in (self.config, commands, scratch, cache):
            folder.mkdir(parents=True)
        (commands / "labbook").symlink_to(Path(sys.executable).with_name("labbook"))
        (cache / "models").symlink_to(models_folder())
        self.api = MockAPI()
        self.env = {
            "PATH": f"{commands}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_API_KEY": "dummy-key-for-the-mock",
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def close(self):
        self.api.close()

    def settings(self, **settings):
        """Write the project's Claude Code settings, such as `hooks`."""
        path = self.project / ".claude" / "settings.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(settings), encoding="utf-8")

    def trust(self):
        """Record a yes to the folder trust dialog, which only a terminal shows."""
        path = self.config / ".claude.json"
        state = json.loads(path.read_bytes()) if path.exists() else {}
        state.setdefault("projects", {}).setdefault(str(self.project), {})["hasTrustDialogAccepted"] = True
        path.write_text(json.dumps(state), encoding="utf-8")

    def claude(self, *arguments, cwd=None):
        seen = len(self.api.log)
        done = subprocess.run(
            [bundled_claude(), *arguments],
            cwd=cwd or self.project,
            env=self.env,
            input="",
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return Run(done.stdout, self.api.log[seen:])

    def prompt(self, text, script=(), *arguments, cwd=None):
        """One `claude -p` run in which the model's turns are `script` (see MockAPI)."""
        self.api.script = list(script)
        return self.claude("-p", text, "--output-format", "json", *arguments, cwd=cwd)


def tool_results(request):
    """The tools' answers in a request, oldest first."""
    messages = [message["content"] for message in request["messages"]]
    blocks = [block for content in messages if isinstance(content, list) for block in content]
    return [
        ToolResult(_text(block["content"]), bool(block.get("is_error")))
        for block in blocks
        if block["type"] == "tool_result"
    ]


def _text(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
