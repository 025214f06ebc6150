"""The documents keep up with the code, and their links lead somewhere."""

import json
import re
import runpy
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from labbook.base.settings import _FIELDS
from labbook.cli.main import cli
from labbook.notebook.records import Trial, from_json

ROOT = Path(__file__).resolve().parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS, *sorted(ROOT.glob("examples/*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def tokens(page):
    return MarkdownIt().enable("table").parse(read(page))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [child.attrs["href"] for child in inline if child.type == "link_open"]


def anchors(page):
    found = tokens(page)
    headings = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("topic", ["tool", "command"])
def test_the_reference_is_current(topic):
    script = f"scripts/{topic}_reference.py"
    page = runpy.run_path(str(ROOT / script))["page"]
    assert read(f"docs/{topic}s.md") == page(), f"run .venv/bin/python {script}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    for link in links(page):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS} <= set(links("README.md"))


def test_every_command_and_setting_is_documented():
    text = "".join(map(read, PAGES))
    assert [name for name in cli.commands if f"labbook {name}" not in text] == []
    assert [name for name in _FIELDS if f"`{name}`" not in text] == []


def test_the_example_record_can_be_read():
    [line] = [token.content for token in tokens("docs/storage.md") if token.info == "json"]
    assert isinstance(from_json(json.loads(line), line.encode()), Trial)
