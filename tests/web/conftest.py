import pytest

from tests.web.rig import served


@pytest.fixture
def lab(repo, direct):
    return direct(repo)


@pytest.fixture
def site(repo):
    with served(repo) as running:
        yield running
