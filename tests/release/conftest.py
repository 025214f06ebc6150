import pytest

from tests.release import project


@pytest.fixture
def root(tmp_path, home, monkeypatch):
    """The project with the release's store in it."""
    monkeypatch.setenv("LABBOOK_HOOK_SECONDS", "20")
    return project.restore(tmp_path / "shop")
