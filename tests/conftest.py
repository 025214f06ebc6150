"""Scratch repositories with real services in them. Only the model cache is the user's own."""

import os
from contextlib import ExitStack, closing
from functools import partial

import platformdirs
import pytest

from labbook import client
from labbook.base.project import find_project
from labbook.vectors.embedder import Embedder
from tests.driver import Agent, Direct, new_repository

# Hundreds of processes start in a run, and each would otherwise compile every module again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

SOURCES = {
    "src/db.py": 'def connect(url):\n    """Open a pooled connection."""\n    return Pool(url, size=10)\n',
    "src/retry.py": 'def backoff(attempt):\n    """Seconds to wait before the next retry."""\n    return 2**attempt\n',
}


@pytest.fixture(scope="session")
def model():
    embedder = Embedder()
    assert embedder.settle(300), embedder.status().detail


@pytest.fixture
def home(tmp_path, monkeypatch, model):
    """Redirects the user's folders, and stops every service that the test started."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in (
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "LABBOOK_PROJECT",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_CONFIG_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    yield folder
    for place, _, names in os.walk(tmp_path):
        if client.ADDRESS in names:
            client.stop(place)


@pytest.fixture
def repo(tmp_path, home):
    return new_repository(tmp_path / "project", SOURCES)


@pytest.fixture
def start_agent(home):
    """Starts `labbook mcp` in a folder, behind a real MCP client."""
    with ExitStack() as stack:
        yield lambda root, **options: stack.enter_context(Agent(root, **options))


@pytest.fixture
def agent(repo, start_agent):
    return start_agent(repo)


@pytest.fixture
def direct(home):
    """The same calls straight to the real service, which saves starting an MCP server for each folder."""
    with ExitStack() as stack:
        yield lambda root: stack.enter_context(
            closing(Direct(client.Client(partial(find_project, str(root)))))
        )
