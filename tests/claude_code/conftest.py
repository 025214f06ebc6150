"""The real Claude Code. `scripts/test --claude-code` starts pytest in the sandbox that it needs."""

import os
from contextlib import closing

import pytest

from tests.claude_code.rig import Rig, only_loopback


@pytest.fixture(scope="session", autouse=True)
def sandbox():
    state = os.environ.get("LABBOOK_TEST_CLAUDE_CODE", "opt-in: run scripts/test --claude-code")
    if state != "sandboxed":
        pytest.skip(state)
    if not only_loopback():
        pytest.skip("the network namespace has interfaces other than loopback")


@pytest.fixture
def rig(repo, home):
    """Claude Code in `repo`, with `labbook` on its PATH. Services that it starts are stopped afterwards."""
    with closing(Rig(repo, home)) as rig:
        yield rig
