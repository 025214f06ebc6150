"""A component is one thing however it is spelled."""

import pytest

from labbook.base.project import Project
from labbook.base.settings import load_settings
from labbook.notebook.components import Components, file_of, normalize
from labbook.store.worktree import WorkTree
from tests.conftest import SOURCES
from tests.driver import commit, git, new_repository

SPELLINGS = [
    *("src/db.py", "./src/db.py", "src\\db.py", "{root}/src/db.py", "file://{root}/src/db.py", "`src/db.py`"),
    *(
        "src/db.py::connect",
        "src/db.py:42",
        "src/db.py#L4-L9",
        "src/db.py:connect(url)",
        "src/db.py (connect)",
    ),
    *("src.db", "src.db.connect", "src/db", "db.py", "DB.py", "connect", "connect()", "connect(url)"),
    *("src/db.py: connect", "connect in src/db.py", "src/db.py, src/pool.py"),
]
FROM_OUTSIDE = ["../src/db.py", "/workspace/src/db.py", "project/src/db.py"]


@pytest.fixture
def meets(tmp_path):
    new_repository(tmp_path, {**SOURCES, "lib/util.py": "", "util.py": "", "my notes.md": "", "notes.md": ""})
    tree = WorkTree(Project(str(tmp_path)), load_settings)

    def meets(held, asked):
        held, asked = (normalize(each.format(root=tmp_path), [str(tmp_path)]) for each in (held, asked))
        held, asked = (name if "::" in name else file_of(name, tree) or name for name in (held, asked))
        return Components([held]).meaning(asked, tree) == [held]

    return meets


def test_every_spelling_meets_every_other(meets):
    pairs = [(held, asked) for held in SPELLINGS for asked in SPELLINGS]
    pairs += [("src/auth", "src/auth/login.py")]
    pairs += [pair for each in FROM_OUTSIDE for pair in ((each, "src/db.py"), ("src/db.py", each))]
    pairs += [("app/user.service.ts", "user.service"), ("user.service", "app/user.service.ts")]
    assert [pair for pair in pairs if not meets(*pair)] == []


def test_different_things_stay_apart(meets):
    others = ("src/retry.py", "backoff", "src/db.ts", "src/mydb.py", "GET /orders")
    pairs = [(each, other) for each in ("src/db.py", "src/db.py::connect") for other in others]
    assert [pair for pair in pairs if meets(*pair) or meets(*reversed(pair))] == []
    assert not meets("util.py", "lib/util.py")
    assert not meets("my notes.md", "notes.md")


def test_spellings_through_the_service(repo, direct, tmp_path):
    lab = direct(repo)
    (tmp_path / "link").symlink_to(repo)
    same = (
        "./src/db.py",
        "src\\db.py",
        f"{repo}/src/db.py",
        f"{tmp_path}/link/src/db.py",
        "src/db.py:42",
        "src.db",
    )
    trials = [lab.trial(spelling, f"Attempt {at}") for at, spelling in enumerate(same)]
    assert lab.status()["graph"]["Component"] == 1

    other = lab.trial("lib/db.py", "Another file")
    answer = lab.check("db.py")
    assert all(text in answer for text in ("[src/db.py]", "[lib/db.py]", "fits 2 paths"))
    assert f"#{other}" not in lab.check("src/db.py")

    git(repo, "mv", "src/db.py", "src/database.py")
    for _ in ("staged", "committed"):
        for spelling in ("src/database.py", "database.py", "database", "src.database", "connect"):
            assert f"#{trials[0]}" in lab.check(spelling), spelling
        commit(repo)
    later = lab.trial("src/database.py", "After the move")
    for spelling in ("src/db.py", "db.py", "src.db"):
        assert f"#{later}" in lab.check(spelling), spelling
