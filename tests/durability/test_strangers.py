"""The shared file and the settings come from other people, through their editors."""

import codecs
import json
import os
import random
import stat
from pathlib import Path

import pytest

from labbook.base.settings import REPOSITORY_FILE, load_settings
from labbook.errors import ServiceError
from labbook.notebook.records import LONGEST_LINE
from labbook.store import shared_records
from labbook.store.shared import ATTRIBUTES, LOG, RECORDS
from tests.driver import commit, git, labbook, write
from tests.durability.rig import address, line, published_ids

SAMPLE = b"".join(
    [
        line(1, "session", name="Café orders"),
        line(2, session_id=1, files=["src/retry.py"], file_sketch="00010002000a", key_learning="Don’t"),
        line(
            3, "decision", decision="Stay on Postgres", component="src/db.py", supersedes_id=9, session_id=1
        ),
        line(4, "fact", name="port", value="4000"),
        line(5, "status", session_id=1, status="paused"),
        line(6, "tombstone", target_id=8),
        line(7, related_trial_id=2, outcome="success"),
    ]
)
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "two boms": lambda text: codecs.BOM_UTF8 + text.encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank and padded": lambda text: ("\n" + text.replace("\n", " \t\n\n  ")).encode(),
    "dos end": lambda text: text.encode() + b"\x1a",
    **{
        name: lambda text, name=name: text.encode(name)
        for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


def parse(data):
    contents = shared_records.SharedRecords()
    contents.load(data, {})
    return contents


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_any_editor_saves_the_same_records_and_settings(save, tmp_path, home):
    contents = parse(save(SAMPLE.decode()))
    assert (list(contents.records), contents.damage) == (list(parse(SAMPLE).records), [])
    write(tmp_path, {REPOSITORY_FILE: save("# Café …\nshare = false\n")})
    settings = load_settings(tmp_path)
    assert (settings.share, settings.problems) == (False, ())


def test_a_line_in_another_encoding_is_reported_and_kept(repo, local):
    legacy = line(1, change_description="Café").decode().encode("cp1252")
    write(repo, {RECORDS: line(2) + legacy})
    lab = local(repo)
    assert "line 2: not UTF-8" in lab.findings("problem")
    assert lab.status()["trials"] == 1
    lab.forget(record_id=2)
    assert legacy in (repo / RECORDS).read_bytes()


def test_a_formatter_or_a_crash_loses_no_record():
    spread = "".join(
        json.dumps(json.loads(each), indent=2, sort_keys=True) + "\n" for each in SAMPLE.splitlines()
    )
    for data in (spread.encode(), b"\0" * 64 + SAMPLE + b"\0" * 64):
        assert list(parse(data).records) == list(parse(SAMPLE).records)


def test_doubtful_settings_publish_nothing(repo, local):
    lab = local(repo)
    for setting in (
        "share = False",
        'share = "no"',
        "Share = false",
        "sharing = false",
        "[labbook]\nshare = false",
    ):
        write(repo, {REPOSITORY_FILE: setting})
        assert "labbook.toml" in lab.fail("An idea")["message"]
        assert not (repo / RECORDS).exists()
    write(repo, {REPOSITORY_FILE: 'model = "somebody/else"'})
    assert load_settings(repo).model != "somebody/else"
    assert "ignored in a repository" in lab.findings("problem")


def test_damage_is_named_and_the_rest_loads(repo, local):
    pieces = [
        codecs.BOM_UTF8 + line(1),
        b"<<<<<<< HEAD\n",
        line(2),
        b"=======\n\n",
        line(2),
        line(3)[:40] + b"\n",
    ]
    pieces += [b">>>>>>> theirs\n", line(4), line(4, rationale="A namesake"), line(5, "hunch"), line(6)[:-9]]
    write(repo, {RECORDS: b"".join(pieces).replace(b"\n", b"\r\n")})
    lab = local(repo)
    assert lab.status()["trials"] == 4
    problems = lab.findings("problem")
    assert all(each in problems for each in ("line 2: a conflict marker", "line 7: not whole JSON", "id #4"))
    assert "unknown kind" in lab.findings("warning")
    trial = lab.trial("src/db.py", "An idea")
    data = (repo / RECORDS).read_bytes()
    assert all(each in data for each in (line(3)[:40], line(6)[:-9], b"hunch", str(trial).encode()))
    assert (data.count(b"Idea 2"), data.count(b"=======")) == (1, 0)


def test_limits(repo, local, monkeypatch):
    for bad in (
        line(1, rationale="x" * 100_001),
        line(1, component="x" * 2001),
        line(1, files=["x"] * 21),
        line(1, padding="x" * LONGEST_LINE),
        line(10**9),
        b'{"v":1,"kind":"x","deep":' + b"[" * 500 + b"]" * 500 + b"}\n",
    ):
        contents = parse(bad + line(2))
        assert ([each.id for each in contents.records.values()], len(contents.damage)) == ([2], 1)

    monkeypatch.setattr(shared_records, "MOST_RECORDS", 3)
    write(repo, {RECORDS: SAMPLE})
    lab = local(repo)
    answer = lab.fail("An idea")
    assert "over the limit" in answer["message"]
    assert lab.warns(answer["trial_id"])
    assert (repo / RECORDS).read_bytes() == SAMPLE
    assert "only the first 3 records" in lab.findings("problem")


def test_fuzzed_records_never_stop_a_call(repo, local):
    chance, lines = random.Random(4), []
    odd = [
        None,
        True,
        -1,
        0,
        1,
        2,
        2.0,
        1e300,
        2**53 - 1,
        2**70,
        [],
        [""],
        [[]],
        {},
        "",
        " ",
        "\0",
        "a\0b",
        "a\0c",
    ]
    odd += [
        "\ud800",
        ".",
        "..",
        "/",
        "::",
        "a::",
        "~",
        "C:\\x",
        "\n# x",
        "'\"\\",
        "東京",
        "abc",
        "x/" * 900,
        "fact",
    ]
    bodies = [json.loads(each) for each in SAMPLE.splitlines()]
    names = sorted({name for body in bodies for name in body} | {"private", "branch", "removed", "request"})
    for number in range(10, 6000):
        body = {**chance.choice(bodies), "id": number, "tick": chance.randrange(50)}
        for _ in range(chance.randrange(3)):
            body[chance.choice(list(body) if chance.random() < 0.8 else names)] = chance.choice(odd)
        raw = bytearray(json.dumps(body).encode())
        if chance.random() < 0.3:
            at = chance.randrange(len(raw))
            raw[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(4))
        lines.append(bytes(raw))
    for _ in range(300):
        parse(chance.choice((b"", codecs.BOM_UTF16_LE, b"{\n ")) + chance.randbytes(chance.randrange(40)))
    write(repo, {RECORDS: b"\n".join([*lines, line(999_999, component="survivor.py")])})
    lab = local(repo)
    assert len(lab.get_briefing(include_resolved=True)) <= 10_000
    for component in (each for each in odd if isinstance(each, str) and each.strip() and len(each) < 100):
        assert lab.check(component).startswith(("CLEAR", "RELATED"))
    assert f"#{lab.trial('src/db.py', 'Shard by tenant')}" in lab.check("src/db.py", "Shard by tenant")
    assert lab.warns(999_999, "survivor.py")
    assert lab.get_trial_chain(trial_id=999_999)[0]["id"] == 999_999
    assert lab.list_sessions(status="all")
    assert lab.get_env_facts()
    assert "src/db.py" in lab.search_code(query="connect")
    assert "The graph has" not in lab.findings("problem")
    assert lab.import_records(lines=lab.export())["added"]
    assert lab.warns(lab.trial("last.py", "After the import"), "last.py")


def test_no_record_leads_outside_the_project(repo, local, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text("".join(f"setting_{n} = {n}\n" for n in range(9)), "utf-8")
    (repo / "link.py").symlink_to(outside)
    (repo / "up").symlink_to(tmp_path)
    names = ["../outside.py", str(outside), "link.py", "up/outside.py", "src/../../outside.py"]
    write(
        repo,
        {
            RECORDS: b"".join(
                line(n, component=name, file_sketch="0001" * 4) for n, name in enumerate(names, 1)
            )
        },
    )
    lab = local(repo)
    for name in names:
        answer = lab.check(name)
        assert "not in this work tree" in answer
        assert "changed much" not in answer
        lab.trial(name, "An idea")
    assert b"file_hash" not in (repo / RECORDS).read_bytes()


@pytest.mark.parametrize("name", [".claude", RECORDS, LOG, ATTRIBUTES])
def test_a_link_in_place_of_our_files_is_not_followed(repo, local, tmp_path, name):
    outside = tmp_path / "outside"
    write(outside, {"experiment_log.jsonl": line(1)})
    (repo / name).parent.mkdir(exist_ok=True)
    (repo / name).symlink_to(outside if name == ".claude" else outside / "experiment_log.jsonl")
    commit(repo)
    lab = local(repo)
    answer = lab.fail("An idea")
    assert f"{name} is a symbolic link" in answer["message"]
    assert lab.warns(answer["trial_id"])
    assert not lab.warns("1 ")
    assert "symbolic link" in lab.findings("problem")
    assert [each.read_bytes() for each in outside.iterdir()] == [line(1)]


def test_a_pipe_in_place_of_the_shared_file_blocks_nothing(repo, local):
    (repo / ".claude").mkdir()
    os.mkfifo(repo / RECORDS)
    lab = local(repo)
    assert "not updated" in lab.fail("An idea")["message"]
    assert "not a plain file" in lab.findings("problem")


def test_links_in_the_store_are_refused(tmp_path, direct):
    outside = tmp_path / "outside"
    write(outside, {"mine": "mine"})
    for number, name in enumerate((".claude", ".claude/labbook/store", ".claude/labbook/store/lance")):
        root = tmp_path / f"download {number}"
        (root / name).parent.mkdir(parents=True)
        (root / name).symlink_to(outside)
        with pytest.raises(ServiceError, match="symbolic link"):
            direct(root).get_briefing()
    assert "symbolic link" in labbook(root, "reset", "--yes", check=False).stderr
    assert os.listdir(outside) == ["mine"]


def test_the_store_is_private_and_a_committed_one_is_not_adopted(repo, direct, no_model):
    write(repo, {".claude/labbook/store/journal.jsonl": line(1)})
    commit(repo)
    before = os.umask(0)
    try:
        lab = direct(repo)
        trial = lab.trial("src/db.py", "An idea")
    finally:
        os.umask(before)
    assert trial in published_ids(repo)
    assert "Idea 1" not in lab.get_briefing()
    assert git(repo, "diff", "--name-only") == ""
    store, socket = repo / ".git/labbook", Path(address(repo)["socket"])
    paths = (store, socket.parent, socket, store / "journal.jsonl", store / "service.json")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600, 0o600, 0o600]
