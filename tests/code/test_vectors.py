import numpy as np
import pytest

from labbook.vectors.table import VectorTable

VECTORS = np.random.default_rng(1).random((300, 8), np.float32)
KEYS = [f"key-{n:04}" for n in range(300)]


@pytest.fixture
def reopen(tmp_path):
    def load(identity="model"):
        table = VectorTable(tmp_path / "lance", "things", identity)
        table.load()
        return table

    return load


def test_vectors_come_back_and_files_stay_few(reopen, tmp_path):
    table = reopen()
    for start in range(0, 300, 5):
        table.add(KEYS[start : start + 5], VECTORS[start : start + 5])
        table.flush()
    again = reopen()
    assert np.array_equal(again.matrix[again.rows(KEYS)], VECTORS)
    assert again.rows(["absent"]).tolist() == [-1]
    assert len(list((tmp_path / "lance").rglob("*"))) < 100


def test_adding_before_loading_keeps_both(reopen, tmp_path):
    first = reopen()
    first.add(KEYS[:2], VECTORS[:2])
    first.flush()
    second = VectorTable(tmp_path / "lance", "things", "model")
    second.add(KEYS[1:3], VECTORS[1:3])
    second.flush()
    assert second.rows(KEYS[:3]).tolist() == [2, 0, 1]
    assert len(reopen()) == 3
    assert len(reopen("another model")) == 0


def test_retain_erases_from_the_disk(reopen, tmp_path):
    table = reopen()
    table.add(KEYS[:3], VECTORS[:3])
    table.flush()
    generation = table.generation
    table.retain({KEYS[2]})
    assert table.generation != generation
    assert np.array_equal(reopen().matrix, VECTORS[2:3])
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert VECTORS[2].tobytes() in written
    assert VECTORS[0].tobytes() not in written


def test_a_failed_flush_is_made_up_for(reopen, tmp_path):
    (tmp_path / "lance").write_bytes(b"in the way")
    table = reopen()
    table.add(KEYS, VECTORS)
    table.flush()
    assert KEYS[0] in table
    (tmp_path / "lance").unlink()
    table.flush()
    assert len(reopen()) == 300
