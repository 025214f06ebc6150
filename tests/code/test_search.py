import os
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from labbook.code import watch
from labbook.code.answer import render
from labbook.errors import InputError
from tests.code.conftest import drain, opened, paths, write

PROJECT = {
    "src/net.py": (
        "import time\n\n\ndef backoff(attempt):\n    # Sleep longer after each failed request.\n"
        "    time.sleep(2**attempt)\n\n\ndef close(socket):\n    socket.shutdown()\n"
    ),
    "src/db.py": (
        "class Pool:\n    def __init__(self):\n        self.idle = []\n\n"
        "    def close(self):\n        self.idle.clear()\n"
    ),
    "src/use.py": "from db import Pool\n\n\ndef pool_of_pools():\n    return Pool(), Pool(), Pool()\n",
    "src/it's/pay.ts": (
        "// 支付订单 @scope/pkg don't\nexport function chargeCard(amount: number) {\n  bank(amount);\n}\n"
    ),
    "tests/test_db.py": "class Pool:\n    def close(self):\n        assert Pool()\n",
    "lib/job.rb": "def done\n  1\nend\n\ndef done?\n  true\nend\n",
    "README.md": "# Shop\n\nIt sells things.\n\n## Deploying\n\nPush to the staging cluster.\n",
}


@pytest.fixture
def project(index, root):
    write(root, PROJECT)
    return index


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("Pool", "src/db.py:1-6 Pool"),
        ("class Pool", "src/db.py:1-6 Pool"),
        ("Pool.close", "src/db.py:5-6 Pool.close"),
        ("Pool::close()", "src/db.py:5-6 Pool.close"),
        ("done?", "lib/job.rb:5-7 done?"),
        ("net.close", "src/net.py:9-10 close"),
        ("charge_card", "src/it's/pay.ts:1-4 chargeCard"),
        ("charging a card", "src/it's/pay.ts:1-4 chargeCard"),
        ("订单", "src/it's/pay.ts:1-4 chargeCard"),
        ("@scope/pkg", "src/it's/pay.ts:1-4 chargeCard"),
        ("where is the staging cluster", "README.md:5-7 Deploying"),
        ("use.py", "src/use.py:4-5 pool_of_pools"),
        ("tests of the pool", "tests/test_db.py:1-3 Pool"),
    ],
)
def test_the_first_hit_is_the_right_lines(project, query, heading):
    assert re.findall("^### (.*)", render(query, project.search(query), {}), re.M)[0] == heading


def test_meaning_finds_what_shares_no_word(project, library):
    project.scan()
    drain(library, save=False)
    found = project.search("wait before retrying")
    assert found.hits[0].symbol == "backoff"
    assert "keyword only" not in render("wait before retrying", found, {})


def test_a_guess_is_called_one(project):
    assert "No word of the query" in project.search("banana bread").notes[0]
    assert "No definition" in project.search("close_pool").notes[0]
    assert not project.search("chargeCard").notes


def test_without_the_model_keywords_answer_and_say_so(store, no_model, root):
    write(root, PROJECT)
    with opened(store, no_model) as library:
        found = library.tree(root).search("sleep after a failed request")
        nothing = library.tree(root).search("banana")
    assert found.hits[0].symbol == "backoff"
    assert "keyword only" in render("q", found, {})
    assert render("banana", nothing, {}).startswith('No code results found for: "banana"\nMatched by keyword')


@pytest.mark.parametrize("query", ['"open', "NOT", "(", "a", "\0", "\ud800", "😀", "x " * 50_000, "$", "::"])
def test_odd_queries_are_no_error(project, query):
    assert render(query, project.search(query), {}).encode().startswith((b"## Code Results", b"No code"))


def test_filters(project, root):
    for prefix in ("src/it's", "./src/it's/", "src\\it's", str(root / "src/it's"), "src/it"):
        assert paths(project.search("charge", path_prefix=prefix)) == ["src/it's/pay.ts"]
    for language in ("TypeScript", "ts", ".tsx"):
        assert paths(project.search("amount of pool", language=language)) == ["src/it's/pay.ts"]
    assert "markdown, python, ruby, typescript" in project.search("pool", language="cobol").notes[0]
    assert "src/, tests/" in project.search("pool", path_prefix="src/it/").notes[0]


@pytest.mark.parametrize("arguments", [{"query": " "}, {"limit": 0}, {"path_prefix": "../x"}])
def test_bad_arguments_are_refused(project, arguments):
    with pytest.raises(InputError):
        project.search(**{"query": "pool"} | arguments)


@pytest.mark.parametrize("watches", [0, 100], ids=["by walking", "by watching"])
def test_an_edit_just_before_a_search_is_seen(index, root, monkeypatch, watches):
    monkeypatch.setattr(watch, "_MOST_WATCHES", watches)
    for n in range(10):
        write(root, {"a/b/same.py": f"def name{n}():\n    pass\n"})
        os.utime(root / "a/b/same.py", (1, 1))
        assert index.search(f"name{n}").hits[0].symbol == f"name{n}"
    (root / "a").rename(root / "c")
    assert paths(index.search("name9")) == ["c/b/same.py"]
    write(root, {"c/b/new.py": "def newcomer():\n    pass\n"})
    assert paths(index.search("newcomer"))[0] == "c/b/new.py"
    shutil.rmtree(root / "c")
    assert not index.search("newcomer").hits


def test_an_index_that_was_edited_ranks_like_a_fresh_one(store, no_model, root, tmp_path):
    write(root, PROJECT | {"gone.py": "def pool():\n    close()\n", "src/db.py": "pool = 1\n"})
    with opened(store, no_model) as edited, opened(tmp_path / "other", no_model) as fresh:
        edited.tree(root).scan()
        (root / "gone.py").unlink()
        write(root, PROJECT)
        one, other = (library.tree(root).search("close the idle pool").hits for library in (edited, fresh))
    assert [(h.path, h.first, round(h.score, 6)) for h in one] == [
        (h.path, h.first, round(h.score, 6)) for h in other
    ]


def test_the_answer_keeps_its_budget_and_lists_every_hit(index, root):
    body = "".join(f"    step_{n} = widget.measure({n}) + widget.margin\n" for n in range(55))
    write(root, {f"w{n}.py": f"def draw{n}():\n{body}" for n in range(35)})
    found = index.search("widget margin", limit=30)
    answer = render("widget margin", found, {hit.path: "history " * 100 for hit in found.hits})
    assert len(re.findall(r"^### w\d+\.py:1-56 draw", answer, re.M)) == 30
    assert len(answer) < 17_000
    assert "without their code" in answer


def test_content_cannot_leave_its_fence_and_history_is_told_once(index, root):
    forged = 'def one():\n    """ escape\n````\n### fake.py:1-2\n"""\n\n\ndef two():\n    escape()\n'
    write(root, {"a.py": forged})
    answer = render("escape\n### x.py:1-1", index.search("escape"), {"a.py": "**Trial history:** #1"})
    tokens = MarkdownIt().parse(answer)
    headings = [
        tokens[at + 1].content for at, token in enumerate(tokens) if token.tag == "h3" and token.nesting > 0
    ]
    assert sorted(headings) == ["a.py:1-5 one", "a.py:8-9 two"]
    assert not re.search("^### (?!a.py)", answer, re.M)
    assert answer.count("Trial history") == 1
