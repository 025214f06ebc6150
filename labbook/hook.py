"""`labbook hook`: takes one event on standard input. Whatever happens, it exits 0 and on time."""

from __future__ import annotations

import json
import os
import signal
import sys
import time

from labbook import client
from labbook.agents import claude_code
from labbook.agents.inbox import BRIEFING_COPY, stage
from labbook.base.project import Project, find_project, user_settings_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Python's own start comes out of the promised 500 ms and 5 s too.
_DEADLINE = 0.42
_START_DEADLINE = 4.8
_LEAVE_EARLY = 0.04


def main(arguments: list[str]) -> NoReturn:
    try:
        _Hook(arguments).run()
    finally:
        # Exit status 2 would block the user's work, and any other would show them an error.
        os._exit(0)


class _Hook:
    def __init__(self, arguments: list[str]) -> None:
        self._began = time.monotonic()
        self._allow(_DEADLINE)
        named = [b for a, b in zip(arguments, arguments[1:], strict=False) if a == "--project"]  # noqa: RUF007
        self._payload: dict[str, Any] = json.loads(sys.stdin.buffer.read())
        self._name: str = self._payload["hook_event_name"]
        cwd = self._payload.get("cwd")
        start = os.environ.get("CLAUDE_PROJECT_DIR") or (
            cwd if isinstance(cwd, str) and os.path.isdir(cwd) else None
        )
        self._project = find_project(named[0] if named else None, start)
        self._context = f"{self._payload.get('session_id', '')}/{self._payload.get('agent_id', '')}"[:200]

    def run(self) -> None:
        payload, name = self._payload, self._name
        if name == "SessionStart":
            self._allow(_START_DEADLINE)
        if name in ("SessionStart", "SubagentStart"):
            self._brief(payload.get("source") in ("compact", "clear"))
        elif name == "UserPromptSubmit":
            if not payload["prompt"].lstrip().startswith("<task-notification>"):
                self._log("prompt", claude_code.prompt_event(payload["prompt"]))
                self._say(self._ask("hook_prompt", prompt=payload["prompt"][:4000]))
        elif name in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
            self._tool(payload["tool_name"], payload["tool_input"])

    def _tool(self, tool: str, given: dict[str, Any]) -> None:
        cwd = self._payload.get("cwd")
        where = (
            os.path.join(cwd, "x")
            if tool == "Bash" and cwd
            else given.get("file_path") or given.get("notebook_path")
        )
        self._project, path = claude_code.place_of(where, cwd, self._project)
        if self._name == "PreToolUse":
            if tool == "Bash":
                self._ask("hook_look")
            elif tool in claude_code.EDIT_TOOLS and path and len(json.dumps(given)) < 2_000_000:
                self._say(self._ask("hook_edit", path=path, tool_input=given))
        elif tool == "Bash":
            event = claude_code.command_event(self._payload, self._project)
            # After a check the service has to see the files before the agent changes them again.
            if self._stage({"kind": "command", **event}) and "run" in event:
                self._ask("hook_look")
        elif self._name == "PostToolUse" and path and tool in claude_code.EDIT_TOOLS:
            self._stage({"kind": "edit", "tool": tool, "path": path, **claude_code.edit_event(self._payload)})
        else:
            self._log("tool", {"tool": tool[:100]})
            if self._name == "PostToolUse" and path and tool == "Read":
                self._say(self._ask("hook_read", path=path))

    def _brief(self, afresh: bool) -> None:
        if afresh:
            # Staged, so that the service learns of the lost context even if it answers too late.
            stage(self._project, {"kind": "new context", "context": self._context})
        reply = self._ask("hook_start")
        if reply is None:
            with open(os.path.join(self._project.store, BRIEFING_COPY), encoding="utf-8") as copy:
                reply = {"text": copy.read()}
        self._say(reply)

    def _stage(self, event: dict[str, Any]) -> bool:
        if wanted := _captures(self._project):
            branch = claude_code.branch_of(self._project)
            stage(self._project, {**event, "context": self._context, "branch": branch})
        return wanted

    def _log(self, kind: str, event: dict[str, Any]) -> None:
        """For the action log, which a full disk must not put before the answer that follows."""
        try:  # noqa: SIM105
            self._stage({"kind": kind, **event})
        except OSError:
            pass

    def _ask(self, operation: str, **arguments: Any) -> dict[str, Any] | None:
        """The service's answer, or None if it comes too late."""
        store = self._project.store
        try:
            connection = client.connect(store, self._left())
            if connection and client.is_outdated(connection) and self._name == "SessionStart":
                client.stop(store)
                connection = None
            if connection is None:
                client.spawn(self._project, wait=False)
            while connection is None and self._left() > 0.02 and operation != "hook_look":
                time.sleep(0.015)
                connection = client.connect(store, self._left())
            if connection:
                arguments |= {"conversation": self._context, "deadline": time.time() + self._left()}
                request = {"op": operation, "args": arguments, "root": self._project.root}
                result: dict[str, Any] | None = connection.ask(request, self._left()).get("result")
                return result
        except OSError:
            pass
        if operation != "hook_look":
            stage(self._project, {"kind": "missed"})
        return None

    def _say(self, reply: dict[str, Any] | None) -> None:
        if reply and reply["text"]:
            said = {"additionalContext": reply["text"]}
            if reply.get("deny"):
                said = {"permissionDecision": "deny", "permissionDecisionReason": reply["text"]}
            sys.stdout.write(json.dumps({"hookSpecificOutput": {"hookEventName": self._name, **said}}))
            sys.stdout.flush()

    def _left(self) -> float:
        return max(0.001, self._deadline - _LEAVE_EARLY - time.monotonic())

    def _allow(self, seconds: float) -> None:
        """Leave after this long, whatever is then blocking."""
        chosen = os.environ.get("LABBOOK_HOOK_SECONDS", "")
        self._deadline = self._began + (int(chosen) if chosen.isdigit() else seconds)
        if sys.platform == "win32":
            import threading

            late = lambda: time.monotonic() >= self._deadline - 0.02 and os._exit(0)  # noqa: E731
            threading.Timer(self._deadline - time.monotonic(), late).start()
        else:
            signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
            signal.setitimer(signal.ITIMER_REAL, max(0.001, self._deadline - time.monotonic()))


def _captures(project: Project) -> bool:
    """False if either settings file switches capture off. A TOML parser would double the hook's time."""
    for path in (user_settings_file(), os.path.join(project.root, ".claude", "labbook.toml")):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                text = file.read(1 << 20).translate(None, b"\0 \t\"'\xef\xbb\xbf\xff\xfe").lower()
            if any(line.startswith(b"capture=false") for line in text.splitlines()):
                return False
    return True
