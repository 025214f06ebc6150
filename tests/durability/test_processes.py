"""The real service, killed, starved, upgraded and left alone."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

import labbook as package
from labbook import client
from labbook.base.project import find_project
from labbook.errors import ServiceError, StoreError
from labbook.store.shared import LOG
from labbook.vectors.model_files import models_folder
from tests.driver import LABBOOK, eventually, git, labbook, new_repository, write
from tests.durability.rig import address, configure, gone, published, published_ids, service

ROOT = Path(__file__).resolve().parents[2]
POOL = "Raise the pool size to 50"
REWORDED = "Increase the connection pool to 50"


def kill(root):
    process = service(root)
    process.kill()
    eventually(lambda: gone(process))


def test_kills_in_mid_write_scan_and_rebuild(repo, no_model, agent, direct):
    write(repo, {f"src/m{n}.py": f"def step_{n}(x):\n    return x + {n}\n" for n in range(300)})
    stored, over, lab = [], threading.Event(), direct(repo)

    def keep_writing():
        while not over.is_set():
            stored.append(agent.trial("src/db.py", f"Idea {len(stored)}"))

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            eventually(lambda: len(stored) > 5 or writer.done())
            first = Path(address(repo)["socket"])
            kill(repo)
            before = len(stored)
            eventually(lambda: len(stored) > before + 5 or writer.done())
        finally:
            over.set()
        writer.result(60)
        assert not first.exists()

        once = [repo]
        lab.client.call("scan_codebase", {}, lambda *_: once and kill(once.pop()))
        assert not once

        (marker := repo / ".git/labbook/graph/marker").touch()
        rebuild = pool.submit(lab.rebuild)
        eventually(lambda: not marker.exists())
        kill(repo)
        rebuild.result(60)

    assert "src/m299.py" in agent.search_code(query="step_299")
    assert [each["id"] for each in published(repo) if each["kind"] == "trial"] == stored
    assert lab.status()["graph"]["Trial"] == len(stored)


def test_a_write_whose_answer_was_lost_is_stored_once(repo, no_model):
    arguments = {"component": "src/db.py", "change_description": POOL, "outcome": "failure"}
    request, answers = {"op": "log_trial", "args": arguments, "key": "once", "root": str(repo)}, []
    for _ in range(2):
        with closing(client.reach(find_project(str(repo)))) as connection:
            answers.append(connection.ask(request, 60)["result"])
        assert len(published(repo)) == 2
        kill(repo)
        shutil.rmtree(repo / ".claude")
    assert answers[0] == answers[1]


def test_damaged_indexes_a_torn_journal_and_another_model(repo, direct, tmp_path):
    lab, store = direct(repo), repo / ".git/labbook"
    trial = lab.trial("src/db.py", POOL)

    def still_warns():
        eventually(lambda: (now := lab.status())["model_state"] == "ready" and not now["pending"])
        answer = lab.check("src/db.py", REWORDED)
        return f"#{trial}" in answer and not answer.startswith("CLEAR") and "keyword" not in answer

    assert still_warns()
    os.truncate(store / "graph/graph.kuzu", 100)
    assert still_warns()
    shutil.rmtree(store / "graph")
    assert still_warns()

    eventually(lambda: len(list(store.glob("lance/*/_versions/*.manifest"))) >= 2)
    client.stop(str(store))
    for path in (store / "graph/graph.kuzu", *(store / "lance/failed_changes.lance/data").iterdir()):
        os.truncate(path, path.stat().st_size // 2)
    shutil.rmtree(store / "lance/trials.lance")
    with (store / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"v":1,"kind":"trial","id":12')
    later = lab.trial("src/retry.py", "Add jitter")
    assert still_warns()
    assert any("line 3: not whole JSON" in each["finding"] for each in lab.doctor())

    # The same weights, pooled another way, give vectors that must not be mixed with the old ones.
    other = shutil.copytree(next(models_folder().glob("Xenova*model_quantized")), tmp_path / "other")
    write(other, {"1_Pooling/config.json": '{"pooling_mode_cls_token": true}'})
    configure(model=str(other))
    eventually(lambda: lab.status()["model"] == str(other))
    assert still_warns()
    assert lab.check("src/db.py", POOL).startswith("REPEAT")
    assert f"#{later}" in lab.check("src/retry.py")
    lab.rebuild()
    assert labbook(repo, "doctor").returncode == 0
    assert (store / "journal.damaged").read_bytes().endswith(b'"id":12\n')


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs prlimit")
def test_a_write_that_only_half_fits(repo, no_model, direct):
    lab, journal = direct(repo), repo / ".git/labbook/journal.jsonl"
    first = lab.trial("src/db.py", POOL)
    before, process = journal.read_bytes(), service(repo)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (len(before) + 1000, limits[1]))
    with pytest.raises(StoreError, match="Nothing was stored"):
        lab.trial("src/db.py", "word " * 1000)
    assert journal.read_bytes() == before
    second = lab.trial("src/db.py", "This fits in the journal, but not in the graph")
    assert all(f"#{each}" in lab.check("src/db.py") for each in (first, second))
    assert lab.status()["trials"] == 2


def test_a_full_disk(tmp_path, no_model):
    (disk := tmp_path / "disk").mkdir()
    # In a namespace of its own, the mount ends with the test whatever happens.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=80m none "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], timeout=60).returncode:
        pytest.skip("mounting a tmpfs is not permitted")
    command = [*mounted, sys.executable, "-m", "tests.durability.full_disk", disk]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", timeout=240)
    assert done.returncode == 0, done.stderr


def test_writes_are_answered_during_a_long_scan(repo, no_model, direct):
    write(repo, {f"src/p{n // 100}/m{n}.py": f"def step_{n}(x):\n    return x + {n}\n" for n in range(5000)})
    lab, scanner, reports = direct(repo), direct(repo), []
    lab.trial("src/db.py", "Before the scan")
    with ThreadPoolExecutor() as pool:
        scan = pool.submit(scanner.client.call, "scan_codebase", {}, lambda *report: reports.append(report))
        eventually(lambda: reports)
        for number in range(5):
            lab.trial("src/db.py", f"Idea {number}")
        done, total = reports[-1]
        assert done < total
        scan.result(120)


def test_no_network_and_half_a_model(repo, direct, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    write(models_folder(), {"Xenova--all-MiniLM-L6-v2--model_quantized/onnx/model_quantized.onnx": b"half"})
    lab = direct(repo)
    trial = lab.trial("src/db.py", POOL)
    answer = lab.check("src/db.py", POOL)
    assert answer.startswith("REPEAT")
    assert f"#{trial}" in answer
    assert "keyword only" in answer


def test_an_odd_path_behind_a_link_in_an_old_locale(tmp_path, no_model, direct, monkeypatch):
    root = new_repository(tmp_path.joinpath(*["dépôt de 東京 " + "x" * 40] * 4), {"src/é.py": "size = 10\n"})
    (link := tmp_path / "link").symlink_to(root)
    git(root, "switch", "-qc", "café")
    for name in ("LANG", "LC_ALL"):
        monkeypatch.setenv(name, "C")
    trial = direct(link).trial(str(link / "src/é.py"), "Try 東京")
    assert f"#{trial}" in direct(root).check("src/é.py")
    assert "`src/é.py`" in (root / LOG).read_text("utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed = subprocess.run([*LABBOOK, "log"], cwd=link, capture_output=True, timeout=120, check=True).stdout
    assert "src/é.py" in printed.decode("cp1252")


def test_an_upgrade_while_the_old_service_runs(repo, no_model, direct, start_agent, tmp_path):
    old = tmp_path / "old"
    for name in ("labbook", "schema"):
        shutil.copytree(ROOT / name, old / name)
    source = (old / "labbook/version.py").read_text("utf-8")
    write(old, {"labbook/version.py": source.replace(package.__version__, "0.0.1")})
    editor = start_agent(repo, env={"PYTHONPATH": str(old)})
    first = editor.trial("src/db.py", POOL)
    assert address(repo)["version"] == "0.0.1"
    before = service(repo)

    assert direct(repo).status()["version"] == package.__version__
    eventually(lambda: gone(before))
    assert {first, editor.trial("src/db.py", "From the old editor")} <= published_ids(repo)
    assert address(repo)["version"] == package.__version__


def test_the_store_moves_after_git_init_and_no_service_lingers(tmp_path, no_model, direct):
    (root := tmp_path / "plain").mkdir()
    lab = direct(root)
    trial, private = lab.trial("db.py", POOL), lab.trial("db.py", "A private idea", private=True)
    before = service(root)
    git(root, "init", "-q")
    assert all(f"#{each}" in lab.check("db.py") for each in (trial, private))
    assert not (root / ".claude/labbook").exists()
    eventually(lambda: gone(before))

    before, socket = service(root), Path(address(root)["socket"])
    shutil.rmtree(root / ".git/labbook")
    eventually(lambda: gone(before))
    assert not socket.exists()
    assert not (root / ".git/labbook").exists()

    configure(model=no_model, idle_minutes=0)
    assert f"#{trial}" in lab.check("db.py")
    before = service(root)
    with pytest.raises(psutil.TimeoutExpired):
        before.wait(3)  # A connected client keeps it.
    lab.close()
    eventually(lambda: gone(before))


def test_an_owner_that_cannot_be_reached_is_reported(repo, direct, monkeypatch):
    store = repo / ".git/labbook"
    write(store, {client.ADDRESS: '{"store": "/as/a/container/sees/it"}'})
    monkeypatch.setattr(client, "_UNREACHABLE_AFTER", 0.1)
    with FileLock(store / "lock"), pytest.raises(ServiceError, match="cannot be reached from here"):
        direct(repo).trial("src/db.py", POOL)
    assert not (store / "journal.jsonl").exists()


def test_a_call_gives_up_only_on_a_service_that_gets_nothing_done(repo, no_model, direct, monkeypatch):
    lab, ask, losses = direct(repo), client.Connection.ask, []

    def cut_off(connection, request, *rest):
        if not losses:
            return ask(connection, request, *rest)
        if losses.pop():  # Another client's write gets through.
            ask(connection, {**request, "op": "start_session", "args": {"name": "Busy"}, "key": ""}, *rest)
        raise ConnectionResetError

    monkeypatch.setattr(client.Connection, "ask", cut_off)
    losses += [True, False] * 10
    assert lab.trial("src/db.py", POOL) in published_ids(repo)
    losses += [False] * 20
    with pytest.raises(ServiceError, match="keeps stopping"):
        lab.trial("src/db.py", POOL)
    losses.clear()
