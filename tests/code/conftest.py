"""Real libraries over scratch work trees."""

import subprocess
import time
from contextlib import contextmanager

import pytest

from labbook.base.urgency import Urgency
from labbook.code.library import CodeLibrary
from labbook.vectors.embedder import Embedder
from labbook.vectors.queue import EmbeddingQueue


@pytest.fixture(scope="session")
def embedder():
    model = Embedder()
    assert model.settle(300), model.status().detail
    return model


@pytest.fixture
def no_model(tmp_path):
    """An embedder that can never load: its folder holds no model."""
    (tmp_path / "no model").mkdir()
    return Embedder(str(tmp_path / "no model"))


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    folder = tmp_path / "café project"
    folder.mkdir()
    git(folder, "init", "-q")
    return folder


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def library(store, embedder):
    with opened(store, embedder) as library:
        yield library


@pytest.fixture
def index(library, root):
    return library.tree(root)


@contextmanager
def opened(store, embedder):
    queue = EmbeddingQueue(store, embedder, Urgency())
    library = CodeLibrary(store, queue)
    library.queue = queue
    try:
        yield library
    finally:
        queue.close()
        library.close()


def git(folder, *arguments):
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, timeout=30
    )
    return done.stdout.decode()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def paths(found):
    return list(dict.fromkeys(hit.path for hit in found.hits))


def drain(library, save=True):
    deadline = time.monotonic() + 60
    while library.queue.pending():
        assert time.monotonic() < deadline, "embeddings are still pending"
        time.sleep(0.02)
    if save:
        library.queue.save()
