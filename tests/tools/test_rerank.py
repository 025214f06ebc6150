"""Reranking through fastembed's ColBERT class. MiniLM's token vectors stand in for a trained model's."""

import shutil
import subprocess
import sys
import threading
import tomllib

import pytest

from labbook.base.project import find_project
from labbook.base.settings import user_file
from labbook.operations import OPERATIONS
from labbook.operations.app import App
from labbook.operations.context import Context
from labbook.search.rerank import Reranker
from labbook.vectors.model_files import models_folder
from tests.driver import eventually, labbook, status, write

QUERY = "database connection timeout"
CHANGES = [
    "Raise the timeout",
    "Pool the database connections",
    "Timeouts when connecting to Postgres",
    "Rename the button, recolour the footer, move the logo and raise the database connection timeout",
    "Database",
    "Close idle connections to the database sooner",
]


@pytest.fixture
def folder(home, tmp_path):
    return shutil.copytree(next(models_folder().glob("Xenova*model_quantized")), tmp_path / "late model")


@pytest.fixture
def lab(repo, direct):
    lab = direct(repo)
    for change in CHANGES:
        lab.trial("src/db.py", change)
    eventually(lambda: not lab.status()["pending"])
    return lab


def switch_on(model):
    write(user_file().parent, {user_file().name: f"colbert = true\ncolbert_model = '{model}'\n"})


def order(text):
    found = [change for change in CHANGES if f": {change}" in text or f" {change}" in text]
    return sorted(found, key=text.index)


def searched(lab, **more):
    hits = lab.memory_search(query=QUERY, kinds=["trial"], min_confidence=0, **more)
    return [(order(hit["text"])[0], hit["confidence"]) for hit in hits]


def test_a_text_scores_by_its_nearest_tokens(folder):
    reranker = Reranker(str(folder))
    assert reranker.settle(60), reranker.status()
    holds, near, far, *_ = reranker.scores(
        "a dog", ["we walked a dog", "a puppy", "tax", "\ud800", "x " * 9000]
    )
    assert 1 >= holds > far < near


def test_install_switches_reranking_on_and_off_without_a_restart(lab, repo, folder):
    write(user_file().parent, {user_file().name: "# Mine.\nidle_minutes = 5\n"})
    reranker = Reranker(str(folder))
    assert reranker.settle(60)
    scores = dict(zip(CHANGES, reranker.scores(QUERY, CHANGES), strict=True))
    ordinary = searched(lab)
    expected = sorted(ordinary, key=lambda hit: -scores[hit[0]])
    assert expected != ordinary

    labbook(repo, "install", "--colbert-model", f"../{folder.name}")
    assert user_file().read_text(encoding="utf-8").startswith("# Mine.\nidle_minutes = 5\ncolbert = true\n")
    assert {"level": "ok", "topic": "colbert", "finding": f"{folder} is ready.", "remedy": ""} in lab.doctor()
    assert searched(lab) == expected
    assert searched(lab, limit=1) == expected[:1]
    assert order(lab.memory_context(query=QUERY)) == [text for text, sure in expected if sure >= 0.12][:5]

    labbook(repo, "install", "--no-colbert")
    assert tomllib.loads(user_file().read_text(encoding="utf-8"))["colbert"] is False
    assert lab.status()["colbert"] == ""


def test_a_model_that_cannot_be_loaded_leaves_the_order_and_says_why(lab, repo, folder):
    ordinary = searched(lab)
    (folder / "tokenizer.json").unlink()
    failed = labbook(repo, "install", "--colbert-model", folder, check=False)
    assert (failed.returncode, user_file().exists()) == (1, False)
    assert "tokenizer.json" in failed.stderr

    switch_on(folder)
    [finding] = [each for each in lab.doctor() if each["topic"] == "colbert"]
    assert finding["level"] == "problem"
    assert searched(lab) == ordinary
    for said in (
        lab.memory_search(query=QUERY)[-1]["more"],
        lab.memory_context(query=QUERY),
        labbook(repo, "status").stdout,
        finding["finding"],
    ):
        assert "Could not find tokenizer.json" in said


@pytest.mark.parametrize("name", ["nobody/no-such-model", "late model"])
def test_an_unlisted_name_or_a_relative_path_is_refused(folder, monkeypatch, name):
    monkeypatch.chdir(folder.parent)
    reranker = Reranker(name)
    assert not reranker.settle(60)
    assert "neither a folder's absolute path nor" in reranker.status().detail


def test_a_repository_cannot_switch_it_on(repo, folder, direct):
    write(repo, {".claude/labbook.toml": f"colbert = true\ncolbert_model = '{folder}'\n"})
    assert status(repo)["colbert"] == ""
    assert sum("is ignored in a repository" in each["finding"] for each in direct(repo).doctor()) == 2


def test_a_record_can_be_forgotten_while_the_model_scores_it(repo, folder, monkeypatch):
    switch_on(folder)
    (repo / ".git/labbook").mkdir()
    app = App(find_project(str(repo)))

    def call(operation, **arguments):
        return OPERATIONS[operation].run(Context(app, app.writer()), arguments)

    def forgetting_first(self, query, texts):
        other = threading.Thread(
            target=call, args=["forget"], kwargs={"record_id": gone.trial_id}, daemon=True
        )
        other.start()
        other.join(30)
        assert not other.is_alive(), "the store was locked"
        return scores(self, query, texts)

    try:
        gone, kept = (
            call("log_trial", component="src/db.py", change_description=change, outcome="failure")
            for change in CHANGES[1:3]
        )
        assert app.searches.reranker(app.settings()).settle(60)
        scores = Reranker.scores
        monkeypatch.setattr(Reranker, "scores", forgetting_first)
        assert [hit.id for hit in call("memory_search", query=QUERY, kinds=["trial"], min_confidence=0)] == [
            kept.trial_id
        ]
    finally:
        app.close()


def test_nothing_of_it_is_imported_while_it_is_off(repo):
    (repo / ".git/labbook").mkdir()
    program = """
import sys
from labbook.base.project import find_project
from labbook.operations import OPERATIONS, app, context
lab = app.App(find_project("."))
for name in ("memory_search", "memory_context"):
    OPERATIONS[name].run(context.Context(lab, lab.writer()), {"query": "pool"})
lab.close()
print(*sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=repo, capture_output=True, check=True, timeout=120
    )
    modules = set(done.stdout.split())
    assert b"labbook.search.records" in modules
    assert not {b"labbook.search.rerank", b"labbook.vectors.colbert"} & modules
