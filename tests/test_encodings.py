"""Source files are read in any common encoding. Records and settings are Unicode, or are reported."""

import orjson
import pytest

from labbook.base.files import as_utf8
from labbook.base.settings import REPOSITORY_FILE, load_settings, user_file
from labbook.base.text import decode
from labbook.errors import InputError
from labbook.setup.config import Config
from tests.code.languages import COMMENTS, source
from tests.driver import write

LEGACY = [(encoding, comment) for encoding, comments in COMMENTS.items() for comment in comments]
MESSY = ["", "é", 'x="é"', "{}[]();;", "+-*/%&|^~!?\n", "✅❌", "\x1b[31mred\x1b[0m\n", 'frames = "⠋⠙⠹⠸"\n']


@pytest.mark.parametrize("functions", [1, 40])
@pytest.mark.parametrize(("encoding", "comment"), LEGACY, ids=range(len(LEGACY)))
def test_source_in_a_windows_code_page_is_read(encoding, comment, functions):
    text = source(comment, functions)
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("words", ["Jürgen Müller", "© 2003 Acme", "10 µs", "20 °C", "São Paulo", "Größe"])
def test_one_western_word_in_english_source_is_read(words):
    text = f"# {words}\n" + source("Returns the smaller of the two sizes.", 20)
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", [*MESSY, "# coding: cp1252\nname = 'Zoë'\n", "iat→exp\n", "a\x01b\n"])
def test_valid_utf8_is_never_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_damage_in_utf16_spoils_only_its_own_line():
    data = '{"a":1}\n{"b":"\ud800"}\n{"c":"é"}\n'.encode("utf-16", "surrogatepass")
    first, damaged, last = as_utf8(data).splitlines()
    assert (first, last) == (b'{"a":1}', '{"c":"é"}'.encode())
    with pytest.raises(orjson.JSONDecodeError):
        orjson.loads(damaged)


def test_an_undecodable_setting_is_reported_and_the_others_hold(tmp_path, home):
    write(user_file().parent, {user_file().name: 'guard = "warn"\nmodel = "café"\n'.encode("cp1252")})
    write(tmp_path, {REPOSITORY_FILE: "share = false  # café\n".encode("cp1252")})
    settings = load_settings(tmp_path)
    assert (settings.guard, settings.model, settings.share) == ("warn", "", False)
    mine, repository = settings.problems
    assert settings.user_problems == (mine,)
    assert "line 2 is not UTF-8" in mine
    assert "line 1 is not UTF-8" in repository


def test_a_client_file_that_is_not_utf8_is_refused_with_its_line(tmp_path):
    write(tmp_path, {"mcp.json": '{\n"name": "café"}'.encode("cp1252")})
    with pytest.raises(InputError, match=r"is not UTF-8 \(line 2\)"):
        Config(tmp_path / "mcp.json")
