"""Reads the clients' configuration to see whether they know of labbook."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Any

from labbook.project import Project


def client_findings(project: Project) -> list[dict[str, str]]:
    user = _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
    places = [user, *(user.get("projects", {}).get(root, {}) for root in project.work_trees())]
    places += [
        _read(Path(project.root, name)) for name in (".mcp.json", ".cursor/mcp.json", ".gemini/settings.json")
    ]
    servers = [server for place in places if (server := place.get("mcpServers", {}).get("labbook"))]
    if not servers:
        level, finding = "warning", "No client here is known to start labbook."
    elif all(shutil.which(server.get("command", "")) for server in servers):
        return [{"level": "ok", "topic": "client", "finding": "The MCP server is registered.", "remedy": ""}]
    else:
        level, finding = "problem", "The MCP server is registered with a command that cannot be found."
    return [
        {
            "level": level,
            "topic": "client",
            "finding": finding,
            "remedy": "Run `claude mcp add labbook -- labbook mcp`.",
        }
    ]


def _read(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
