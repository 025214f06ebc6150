import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labbook.base.secret_files import is_refused
from labbook.base.text import decode
from labbook.code.chunk import MOST_LINES, cut
from labbook.syntax.definitions import defined_names, find_definitions, grammar_of
from tests.code.samples import SAMPLES


def spans(path, text):
    return cut(text.split("\n"), find_definitions(text, grammar_of(path, text)))


@pytest.mark.parametrize("path", SAMPLES)
def test_each_grammar_names_definitions_but_not_locals(path):
    text, expected = SAMPLES[path]
    names = defined_names(path, text.encode())
    assert set(expected.split()) <= names
    assert not {"local", "local_"} & names


def test_a_method_is_a_chunk_with_its_comment_and_decorator():
    methods = "".join(
        f"    # About {n}.\n    @cached\n    def m{n}(self):\n        return {n}\n\n" for n in range(4)
    )
    found = spans("a.py", f"import os\n\nclass Big:\n    size = 1\n\n{methods}")
    assert found[:4] == [(1, 1, ""), (3, 4, "Big"), (6, 9, "Big.m0"), (11, 14, "Big.m1")]


def test_a_long_function_is_cut_into_pieces_that_keep_its_name():
    found = spans("a.py", "def long():\n" + "    step()\n" * 200)
    assert {span.symbol for span in found} == {"long"}
    assert len(found) == 4


def test_a_syntax_error_spares_the_other_definitions():
    assert {"before", "after"} <= defined_names(
        "a.py", b"def before():\n  pass\nx = = 1\ndef after():\n  pass\n"
    )


def test_keywords_take_over_where_the_grammar_gives_up():
    broken = b"class Cart {\n  def total(: = [ {\n\n  def checkout(a: Int = {\n  def ) ]\n"
    assert {"Cart", "total", "checkout"} <= defined_names("a.scala", broken)


def test_deep_nesting_does_not_overflow_the_stack():
    assert "after" in defined_names("a.js", b"x = " + b"[" * 5000 + b"]" * 5000 + b";\nfunction after() {}\n")


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.md", "# One\n\n```sh\n# no heading\n```\n## Two\n\ntext\n", [(1, 5, "One"), (6, 8, "Two")]),
        ("a.rst", "One\n===\ntext\n\nTwo\n---\ntext\n", [(1, 3, "One"), (5, 7, "Two")]),
        ("a.toml", "[a]\nx = 1\ny = 2\n[b.c]\nx = 1\ny = 2\n", [(1, 3, "a"), (4, 6, "b.c")]),
        ("a.yml", "on:\n  a: 1\n  b: 2\njobs:\n  a: 1\n  b: 2\n", [(1, 3, "on"), (4, 6, "jobs")]),
        ("a.ex", "def one do\n  1\nend\n\ndefp two do\n  2\nend\n", [(1, 3, "one"), (5, 7, "two")]),
    ],
)
def test_text_without_a_grammar_is_cut_at_its_own_structure(path, text, expected):
    assert spans(path, text) == expected


LINES = sorted({line for text, _ in SAMPLES.values() for line in text.split("\n")} | {"# Title", "[table]"})


@settings(max_examples=150, deadline=None, database=None)
@given(st.sampled_from([*SAMPLES, "a.md", "a.toml", "a.zig"]), st.lists(st.sampled_from(LINES), max_size=150))
def test_any_text_is_covered_once_by_short_chunks(path, lines):
    found = spans(path, "\n".join(lines))
    covered = [line for span in found for line in range(span.first, span.last + 1)]
    assert covered == sorted(set(covered))
    assert all(span.last - span.first < MOST_LINES for span in found)
    worded = {at for at, line in enumerate(lines, 1) if re.search(r"\w", line) and line.strip() != "end"}
    assert worded <= set(covered)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_decoding_keeps_the_lines(encoding, newline):
    assert decode(f"café = 1{newline}b = 2\f{newline}".encode(encoding)) == "café = 1\nb = 2\f\n"


@pytest.mark.parametrize("data", [b"\x7fELF\x02\x01\x01" + bytes(64), bytes(range(1, 256)), bytes(100)])
def test_binary_data_is_not_text(data):
    assert decode(data) is None


@pytest.mark.parametrize(
    "path",
    [".env", "a/.env.local", "prod.env", "key.pem", "TLS.KEY", "id_rsa", ".aws/config", "secrets.yaml"],
)
def test_files_of_secrets_are_refused(path):
    assert is_refused(path)


@pytest.mark.parametrize(
    "path", ["env.py", "src/keys.py", "secrets.py", "credentials.go", "a.env.ts", "monkey"]
)
def test_code_about_secrets_is_not(path):
    assert not is_refused(path)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("labbook.base.secret_files", "pathlib typing dataclasses"),
        ("labbook.code.chunk", "numpy"),
        ("labbook.code.library", "lancedb pyarrow fastembed onnxruntime"),
    ],
)
def test_imports_stay_light(module, heavy):
    code = f"import sys; before = set(sys.modules); import {module}; print(*set(sys.modules) - before)"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
    )
    assert not set(heavy.split()) & set(done.stdout.split())
