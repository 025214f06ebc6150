import pytest

from tests.durability.rig import Labs, configure


@pytest.fixture
def no_model(home):
    """Most of these promises do not depend on the model, which takes seconds to load."""
    (home / "empty").mkdir()
    configure(model=str(home / "empty"))
    return str(home / "empty")


@pytest.fixture
def local(no_model):
    labs = Labs()
    yield labs
    labs.close()
