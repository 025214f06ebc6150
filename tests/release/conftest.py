import pytest

from tests.release import project


@pytest.fixture(autouse=True)
def patient_hooks(monkeypatch):
    """A busy test machine must not turn a missed deadline into a wrong answer."""
    monkeypatch.setenv("LABBOOK_HOOK_SECONDS", "20")


@pytest.fixture
def root(tmp_path, home):
    """The project with the release's store in it."""
    return project.restore(tmp_path / "shop")
