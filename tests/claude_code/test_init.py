"""After `labbook init` alone, the real Claude Code connects, permits the tools and runs the hooks."""

import subprocess

import pytest

from tests.claude_code.mock_api import call, say
from tests.driver import git

CHANGE = "Raise the pool size from 10 to 50"
TOOL = "mcp__labbook__log_trial"


def labbook(rig, *arguments):
    subprocess.run(["labbook", *arguments], cwd=rig.project, env=rig.env, check=True, timeout=120)


@pytest.mark.parametrize("start", ["project/src", "side"], ids=["subfolder", "work tree"])
def test_init_is_all_that_it_takes(rig, tmp_path, start):
    git(rig.project, "worktree", "add", "-q", tmp_path / "side")
    rig.trust()
    labbook(rig, "init")
    rig.env["MCP_TIMEOUT"] = "150000"

    def turn(request):
        """Print mode does not wait for a slow server, so the model does."""
        if CHANGE in str(request["messages"]):
            return say("Done")
        if TOOL not in [each["name"] for each in request["tools"]]:
            return call("Bash", command="sleep 3")
        return call(TOOL, component="src/db.py", change_description=CHANGE, outcome="failure")

    folder = tmp_path / start
    logged = rig.prompt("Fix it", [turn] * 50, "--permission-mode", "default", cwd=folder).results[-1]
    assert not logged.is_error and "trial_id" in logged.text
    assert rig.prompt("Hello", cwd=folder).first_seen(CHANGE) == 0  # Only a hook can have said it.

    labbook(rig, "uninstall")
    assert "labbook:" not in rig.claude("mcp", "list", cwd=folder).stdout
