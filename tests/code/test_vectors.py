from contextlib import closing

import numpy as np
import pytest

from labbook.base.urgency import Urgency
from labbook.vectors.lance import BATCH_ROWS, Lance
from labbook.vectors.queue import EmbeddingQueue, Lane, Priority
from labbook.vectors.table import Selection, VectorTable
from tests.driver import eventually

VECTORS = np.random.default_rng(1).random((BATCH_ROWS + 300, 8), np.float32)
KEYS = [f"key-{n:04}" for n in range(len(VECTORS))]


@pytest.fixture(scope="module")
def lance():
    with closing(Lance()) as lance:
        yield lance


@pytest.fixture
def reopen(tmp_path, lance):
    def open_table(identity="model", load=True):
        table = VectorTable(tmp_path / "lance", "things", identity, lance)
        if load:
            table.load()
        return table

    return open_table


def add(table, start, end):
    for key in KEYS[start:end]:
        table.expect(key)
    table.fill(KEYS[start:end], VECTORS[start:end])


def test_vectors_come_back_and_files_stay_few(reopen, tmp_path):
    table = reopen()
    for start in range(0, 300, 5):
        add(table, start, start + 5)
        table.flush()
    add(table, 300, None)
    table.flush()
    again = reopen()
    assert np.array_equal([again[key] for key in KEYS], VECTORS)
    assert "absent" not in again
    assert len(list((tmp_path / "lance").rglob("*"))) < 100


def test_a_selection_sees_vectors_come_and_go(reopen):
    table, query = reopen(), VECTORS[9]
    selection = Selection(table, [KEYS[2], "", KEYS[0]])
    assert np.isnan(selection.cosines(query)).all()
    add(table, 0, 3)
    expected = [VECTORS[2] @ query, np.nan, VECTORS[0] @ query]
    np.testing.assert_allclose(selection.cosines(query), expected, rtol=1e-5)
    table.retain(Selection(table, KEYS[:1]))
    np.testing.assert_allclose(selection.cosines(query), [np.nan, *expected[1:]], rtol=1e-5)


def test_adding_before_loading_keeps_both(reopen):
    first = reopen()
    add(first, 0, 2)
    first.flush()
    second = reopen(load=False)
    add(second, 1, 3)
    second.flush()
    assert np.array_equal([second[key] for key in KEYS[:3]], VECTORS[:3])
    assert len(reopen()) == 3
    assert len(reopen("another model")) == 0


def test_retain_erases_from_the_disk(reopen, tmp_path):
    def written():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

    table = reopen()
    add(table, 0, 3)
    table.flush()
    table.expect(KEYS[3])
    table.retain(Selection(table, [KEYS[2]]))
    assert VECTORS[0].tobytes() not in written()
    table.fill(KEYS[3:4], VECTORS[3:4])  # It was being embedded meanwhile.
    table.flush()
    assert len(reopen()) == 1
    assert [each.tobytes() in written() for each in VECTORS[:4]] == [False, False, True, False]


def test_a_failed_flush_is_made_up_for(reopen, tmp_path):
    (tmp_path / "lance").write_bytes(b"in the way")
    table = reopen()
    add(table, 0, 300)
    table.flush()
    assert KEYS[0] in table
    (tmp_path / "lance").unlink()
    table.flush()
    assert len(reopen()) == 300


def test_failures_are_embedded_first(tmp_path, embedder):
    embedded = []
    with closing(EmbeddingQueue(tmp_path, embedder, Urgency())) as queue:
        table = queue.table("things")
        lanes = {
            each.name: queue.open(each, Lane(table, lambda text: embedded.append(text) or text))
            for each in (Priority.CODE_FILES, Priority.FAILED_CHANGES, Priority.RECORDS)
        }
        queue.prepare(lambda: [queue.add(lane, name, name) for name, lane in lanes.items()])
        eventually(lambda: not queue.pending())
    assert embedded == ["FAILED_CHANGES", "CODE_FILES", "RECORDS"]
