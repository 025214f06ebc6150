"""Taking in one change at a time gives what a fresh start gives."""

import json
from dataclasses import asdict
from random import Random

import pytest

from labbook.graph import follower
from labbook.graph.database import ENDS, KEY
from labbook.graph.follower import GraphFollower
from labbook.notebook.log import render_log
from labbook.notebook.memory import Memory
from labbook.notebook.records import from_json
from labbook.store import shared_records
from labbook.store.follower import Change
from labbook.store.shared_records import SharedRecords
from tests.durability.rig import line


def random_records(chance, count=60):
    """Few ids and few words, so that records meet, clash and link in every way."""

    def number():
        return chance.randint(1, count)

    def word():
        return chance.choice(("pool", "cache", "retry"))

    kinds = [
        *[
            lambda: {
                "kind": "trial",
                "component": f"src/{word()}.py",
                "change_description": word(),
                "outcome": chance.choice(("failure", "success", "reverted")),
                "session_id": number(),
                "related_trial_id": number(),
            }
        ]
        * 4,
        lambda: {"kind": "session", "name": word()},
        lambda: {"kind": "status", "session_id": number(), "status": chance.choice(("paused", "resolved"))},
        lambda: {"kind": "decision", "decision": word(), "supersedes_id": number(), "session_id": number()},
        lambda: {"kind": "fact", "name": word(), "value": word(), "removed": chance.random() < 0.2},
        lambda: {
            "kind": "note",
            "note_kind": "todo",
            "text": word(),
            "components": [word()],
            "source_id": number(),
        },
        lambda: {"kind": "episode", "summary": word(), "entities": [f"concept:{word()}"]},
        lambda: {"kind": "flag", "older_id": number(), "newer_id": number()},
        lambda: {"kind": "tombstone", "target_id": number()},
        *[
            lambda: {
                "kind": "amendment",
                "target_id": number(),
                "values": {"outcome": "success", "name": word(), "text": word(), "superseded_by": number()},
            }
        ]
        * 2,
    ]
    records = []
    for at in range(1, count + 1):
        fields = chance.choice(kinds)() | {"tick": number(), "private": chance.random() < 0.4}
        fields |= {"replaces_id": number()} if chance.random() < 0.2 else {}
        text = line(at if chance.random() < 0.9 else number(), **fields).strip()
        records.append(from_json(json.loads(text), text))
    return records


def changes(chance, records, steps):
    held = set()
    for _ in range(steps):
        turned = set(chance.sample(records, chance.choice((1, 1, 3, 20))))
        added, removed = (
            [each for each in records if each in some] for some in (turned - held, turned & held)
        )
        held ^= turned
        yield added, removed, held


def summary(memory):
    return (
        [asdict(each) for each in memory.timeline],
        render_log(memory),
        memory.forgotten,
        set(memory.components.names),
        {number: [each.key for each in later] for number, later in memory.successors.items()},
        [getattr(memory.overturned_by(each), "key", None) for each in memory.failures],
        {number: each.key for number, each in memory.episodes.items()},
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_memory_and_what_it_tells_its_followers(seed):
    chance, memory, followed = Random(seed), Memory(), set()
    for added, removed, held in changes(chance, random_records(chance), 40):
        new, old = memory.update(added, removed)
        followed = (followed - set(old)) | set(new)
        assert followed == set(memory.timeline)
        assert summary(memory) == summary(Memory(held))


def contents_of(graph):
    graph.catch_up()
    queries = {name: f"MATCH (n:{name}) RETURN n.*" for name in KEY}
    queries |= {
        name: f"MATCH (a)-[:{name}]->(b) RETURN a.{KEY[a]}, b.{KEY[b]}" for name, (a, b) in ENDS.items()
    }
    return {name: sorted(graph.query(query)) for name, query in queries.items()}


@pytest.mark.parametrize("seed", range(3))
def test_the_graph(seed, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(follower, "_IDLE_SECONDS", 0)
    chance, memory = Random(seed), Memory()
    (tmp_path / "fresh").mkdir()
    graph, fresh = GraphFollower(tmp_path, memory), GraphFollower(tmp_path / "fresh", memory)
    graph.catch_up()
    for added, removed, _ in changes(chance, random_records(chance), 25):
        graph.follow(Change(*memory.update(added, removed)))
        for _ in range(chance.choice((0, 1, 1, 2))):
            graph.run()  # The second run closes the idle database.
    fresh.follow(Change(memory.timeline, ()))
    assert contents_of(graph) == contents_of(fresh)
    assert not caplog.records, "a failure would have been hidden by a rebuild"
    graph.close()
    fresh.close()


@pytest.mark.parametrize("seed", range(10))
def test_the_shared_file(seed, monkeypatch):
    monkeypatch.setattr(shared_records, "_SMALL", 300)
    chance, lines, followed = Random(seed), [], SharedRecords()
    records = random_records(chance, 12)
    pieces = [each.line for each in records] + [b"", b"=======", b'{"torn', records[0].line + b"\r"]
    pieces.append(json.dumps(json.loads(records[1].line), indent=1).encode())
    for _ in range(150):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = chance.choices(pieces, k=chance.randint(0, 3))
        fresh, data = SharedRecords(), b"\n".join(lines) + chance.choice((b"", b"\n"))
        for each in (fresh, followed):
            each.load(data, {})
        assert followed.records.keys() == fresh.records.keys()
        assert (followed.damage, followed.untidy) == (fresh.damage, fresh.untidy)
        if chance.random() < 0.2 and (absent := [each for each in records if each.key not in fresh.records]):
            followed.appended(absent[:1])
