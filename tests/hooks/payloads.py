"""A made-up conversation in the shapes that Claude Code sends, with the fields that labbook ignores too."""

from tests.hooks.conftest import CLIENT, FAILED, PASSED

EDIT = {"old_string": "TIMEOUT = 5", "new_string": "TIMEOUT = 60", "replace_all": False}
SUBAGENT = {"agent_id": "a0b1c2d3", "agent_type": "general-purpose"}


def conversation(root):
    """Yields each payload, and changes the files in between. Its one dead end is EDIT, in client.py."""
    client, notes = str(root / "client.py"), str(root / "notes.txt")

    def event(name, **fields):
        common = {"session_id": "5e55-1011", "transcript_path": str(root / "absent.jsonl"), "cwd": str(root)}
        return {**common, "hook_event_name": name, **fields}

    def tool(name, tool_name, tool_input, **fields):
        call = {"tool_name": tool_name, "tool_input": tool_input, "tool_use_id": "toolu_1", "duration_ms": 12}
        return event(name, permission_mode="default", effort={"level": "high"}, **call, **fields)

    def bash(command, stdout="", given=None, **response):
        shown = {"stdout": stdout, "stderr": "", "interrupted": False, "isImage": False, **response}
        return tool("PostToolUse", "Bash", {"command": command, **(given or {})}, tool_response=shown)

    def patch(start, *lines):
        return [{"oldStart": start, "oldLines": 1, "newStart": start, "newLines": 1, "lines": list(lines)}]

    yield event("SessionStart", source="startup")
    yield event("UserPromptSubmit", prompt="Make fetch stop timing out")
    yield tool("PreToolUse", "Read", {"file_path": client})
    read = {"type": "text", "file": {"filePath": client, "content": CLIENT, "startLine": 1}}
    yield tool("PostToolUse", "Read", {"file_path": client}, tool_response=read)

    edit = {"file_path": client, **EDIT}
    yield tool("PreToolUse", "Edit", edit)
    yield tool("PermissionRequest", "Edit", edit)
    (root / "client.py").write_text(CLIENT.replace("TIMEOUT = 5", "TIMEOUT = 60"), encoding="utf-8")
    edited = {"originalFile": CLIENT, "structuredPatch": patch(3, "-TIMEOUT = 5", "+TIMEOUT = 60")}
    yield tool(
        "PostToolUse", "Edit", edit, tool_response={"filePath": client, "userModified": False, **edited}
    )
    tests = {"command": "pytest -q", "description": "Run the tests"}
    yield tool("PreToolUse", "Bash", tests)
    yield tool("PostToolUseFailure", "Bash", tests, error=f"Exit code 1\n{FAILED}", is_interrupt=False)
    (root / "client.py").write_text(CLIENT, encoding="utf-8")
    yield bash("git restore client.py", staleReadFileStateHint="client.py has changed")
    yield bash("pytest -q", PASSED)

    for kind, before, after in (("create", None, "one\n"), ("update", "one\n", "two\n")):
        given = {"file_path": notes, "content": after}
        yield tool("PreToolUse", "Write", given)
        (root / "notes.txt").write_text(after, encoding="utf-8")
        hunks = patch(1, "-one", "+two") if before else []
        written = {"type": kind, "filePath": notes, "originalFile": before, "structuredPatch": hunks}
        yield tool("PostToolUse", "Write", given, tool_response=written)

    long = "a line of output\n" * 2000
    yield bash("grep -r absent .", returnCodeInterpretation="No matches found", exitMeaning="no_match")
    yield bash("make watch", given={"run_in_background": True}, backgroundTaskId="b1")
    yield bash("pytest -q", given={"timeout": 500}, backgroundTaskId="b2", timedOutAfterMs=500)
    yield bash("cat build.log", long, persistedOutputPath=str(root / "absent.txt"), persistedOutputSize=10**6)
    yield tool("PostToolUseFailure", "Bash", {"command": "./report.sh"}, error=f"Exit code 3\n{long}")
    yield bash("ls", "db.py") | {"cwd": str(root / "src")}
    server = {"mcp_server": {"name": "weather", "source": "project"}}
    yield tool(
        "PostToolUse", "mcp__weather__now", {}, tool_response=[{"type": "text", "text": "Rain"}], **server
    )
    yield tool("PostToolUseFailure", "mcp__weather__now", {}, error="No such city", **server)
    yield event(
        "PostToolBatch", tool_calls=[{"tool_name": "Edit", "tool_input": edit, "tool_response": "No"}]
    )

    yield event("SubagentStart", **SUBAGENT)
    yield bash("git status") | SUBAGENT
    yield event("SubagentStop", stop_hook_active=False, last_assistant_message="Nothing found", **SUBAGENT)
    yield event("UserPromptSubmit", prompt="<task-notification>b1 has ended</task-notification>")
    yield event("PreCompact", trigger="auto", custom_instructions=None)
    yield event("PostCompact", trigger="auto", compact_summary="The timeout was not the cause")
    for source in ("compact", "resume", "clear"):
        yield event("SessionStart", source=source)
    yield event("Stop", stop_hook_active=False, background_tasks=[])
    yield event("SessionEnd", reason="other")
