"""What one change costs in a large memory, and how long `labbook init` takes on a long history.

Only public doors are used, in processes of their own, so PYTHONPATH can name another version to measure.
"""

import itertools
import json
import os
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from unittest.mock import patch

import platformdirs
import psutil

from tests.benchmarks.harness import report, scratch_repository, seconds, start, wait_for_embeddings
from tests.benchmarks.speed import Trials
from tests.driver import commit, eventually, git, labbook, new_repository, status, write
from tests.hooks.conftest import Claude
from tests.web.rig import served

_ROUNDS = 7
_RECORDS = ".claude/experiment_log.jsonl"
_OLD, _NEW = "limit=100", "limit=9000"
# One file for each failed edit that a part needs.
_SOURCES = {
    f"src/queue_{at}.py": f"def drain_{at}(queue):\n    return queue.take({_OLD})\n"
    for at in range(2 * _ROUNDS + 1)
}


class Team:
    """Writes records as a pull would bring them: a session, then its 49 trials."""

    def __init__(self, data):
        self.trials = Trials(data)
        self._ids = itertools.count(100_000_000)

    def append(self, root, count):
        lines = []
        for at, number in enumerate(itertools.islice(self._ids, count)):
            if at % 50 == 0:
                session, values = number, {"kind": "session", "name": f"Work {number}"}
            else:
                values = {"kind": "trial", "session_id": session, **self.trials.next()}
            stamp = {"at": "2026-01-01T00:00:00.000Z", "tick": number, "clone": "0" * 8, "branch": "main"}
            record = {"v": 1, "kind": values["kind"], "id": number, **stamp, **values}
            lines.append(json.dumps({k: v for k, v in record.items() if v}, separators=(",", ":")).encode())
        _append(root, lines)


def _append(root, lines):
    (root / _RECORDS).parent.mkdir(exist_ok=True)
    with (root / _RECORDS).open("ab") as file:
        file.writelines(line + b"\n" for line in lines)


@contextmanager
def _large_memory(team, count):
    """An agent in a project with that many committed records, every index built."""
    with scratch_repository(_SOURCES) as root:
        team.append(root, count)
        commit(root)
        with start(root, None) as agent:
            agent.start_session(name="Benchmark")
            agent.check("README.md", "Load the model")
            agent.memory_search(query="Load the model")
            commit(root)
            wait_for_embeddings(root, None)
            found = status(root)
            assert found["sessions"] + found["trials"] == count + 1
            agent.service = psutil.Process(found["service_pid"])
            yield agent


def _settled_cpu(service):
    """The service's processor time, once it has stopped growing."""
    last = None
    while last is None or sum(service.cpu_times()) - last > 0.02:
        last = sum(service.cpu_times())
        time.sleep(0.4)
    return last


class Costs:
    """Reports each kind of change against the first. Work left for later shows in the service's CPU time."""

    def __init__(self, service):
        self._service, self._first = service, None

    def measure(self, label, call, prepare=lambda: None, then=lambda: None):
        """Each round prepares an argument and lets the service settle. `then` runs straight before the call."""
        times, cpu, results = [], [], []
        for _ in range(_ROUNDS):
            argument = prepare()
            before = _settled_cpu(self._service)
            then()
            began = time.perf_counter()
            results.append(call(argument))
            times.append(time.perf_counter() - began)
            cpu.append(_settled_cpu(self._service) - before)
        self._first = self._first or median(times)
        report(
            label,
            f"{1000 * median(times):.0f} ms, {median(times) / self._first:.1f} times the first row "
            f"(slowest {1000 * max(times):.0f}, service's CPU {1000 * median(cpu):.0f}, "
            f"load {psutil.getloadavg()[0]:.1f})",
        )
        return results


def writes(options):
    """Corrections and shares go through the web page, which is their only door."""
    team, count = Team(options.data), options.records or 30_000
    with _large_memory(team, count) as agent, served(agent.root) as site:
        costs, claude, paths = Costs(agent.service), Claude(agent.root), iter(_SOURCES)

        def log(_=None, **more):
            return agent.log_trial(**team.trials.next(), **more)["trial_id"]

        def capture():
            with patch.dict(os.environ, LABBOOK_HOOK_SECONDS="20"):
                claude.dead_end(_OLD, _NEW, path := next(paths))
            agent.get_briefing()
            return path

        def adopt(path):
            return agent.trial(path, f"Drain with {_NEW}", "reverted")

        def correct(number):
            _post(site, "correct", record_id=number, values={"change_description": f"Corrected {number}"})

        def share(number):
            _post(site, "share_record", record_id=number)

        costs.measure(f"a plain log_trial, {count:,} records", log)
        adopting = costs.measure("a log_trial that adopts a captured attempt", adopt, capture)
        costs.measure("a correction", correct, log)
        costs.measure("a share", share, partial(log, private=True))
        exported = map(json.loads, labbook(agent.root, "export").stdout.splitlines())
        assert set(adopting) <= {each["id"] for each in exported if "replaces_id" in each}, (
            "nothing was adopted"
        )


def _post(site, change, **arguments):
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=600)) as connection:
        connection.request(
            "POST", f"/do/{change}?{site.query}", json.dumps(arguments), {"Origin": site.origin}
        )
        response = connection.getresponse()
        assert response.status == 200, response.read()


def hook_after_git(options):
    """The `labbook hook` process for an edit that failed before, with its real deadline."""
    os.environ.pop("LABBOOK_HOOK_SECONDS", None)
    team, count = Team(options.data), options.records or 50_000
    conversations = itertools.count()
    (known, known_line), *arriving = _logged_failures().items()
    with _large_memory(team, count) as agent:
        root, mate, costs = agent.root, agent.root.with_name("mate"), Costs(agent.service)

        def is_stopped(path):
            given = {"file_path": str(root / path), "old_string": _OLD, "new_string": _NEW}
            claude = Claude(root, f"conversation {next(conversations)}")
            said = claude.send("PreToolUse", tool_name="Edit", tool_input=given)
            return said.get("permissionDecision") == "deny"

        def row(label, prepare, *git_command):
            def caught_up():
                agent.get_briefing()
                return prepare()

            then = partial(git, root, *git_command) if git_command else lambda: None
            stopped = costs.measure(label, is_stopped, caught_up, then)
            report("  repeats missed", f"{stopped.count(False)} of {len(stopped)}")

        def write_here():
            agent.log_trial(**team.trials.next())
            return known

        def push_others():
            team.append(mate, 20)
            commit(mate)
            return known

        def push_failure():
            path, line = arriving.pop()
            _append(mate, [line])
            push_others()
            return path

        _append(root, [known_line])
        commit(root)
        row(f"the edit hook, warm, {count:,} shared records", lambda: known)
        row("after a commit of the shared file", write_here, "commit", "-qam", "Log")

        git(root.parent, "clone", "-q", root, mate)
        git(root, "remote", "add", "origin", mate)
        git(root, "fetch", "-q", "origin")
        git(root, "remote", "set-head", "origin", "main")
        pull = ("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
        row("after a pull on main", push_others, *pull)
        row("after a pull on main that brings the failure", push_failure, *pull)

        git(root, "switch", "-q", "-c", "feature")
        write_here()
        commit(root)
        row("after main is pulled into a feature branch", push_others, *pull)
        row("after such a pull that brings the failure", push_failure, *pull)
        row("after a branch switch", lambda: known, "switch", "-q", "-")


def _logged_failures():
    """For each source file, the shared line of a failure with its fingerprint, as a teammate would log it."""
    with scratch_repository(_SOURCES) as root, start(root, None) as agent:
        for path, text in _SOURCES.items():
            write(root, {path: text.replace(_OLD, _NEW)})
            agent.trial(path, f"Drain with {_NEW}")
        lines = (root / _RECORDS).read_bytes().splitlines()
    return {path: line for line in lines for path in json.loads(line).get("fingerprint", ())}


def forget(options):
    team, count = Team(options.data), options.records or 50_000
    with _large_memory(team, count) as agent:
        costs = Costs(agent.service)
        records = map(json.loads, (agent.root / _RECORDS).read_bytes().splitlines())
        committed = (each["id"] for each in records if each.get("outcome") == "failure")

        agent.log_trial(**(failed := team.trials.next()))

        def log():
            return agent.log_trial(**team.trials.next())["trial_id"]

        def erase(number):
            agent.memory_forget(id=number)

        def erase_and_check(number):
            erase(number)
            agent.check(failed["component"], "Raise the timeout")

        costs.measure(f"forget a trial logged here, {count:,} records", erase, log)
        costs.measure("forget a teammate's committed failure", erase, partial(next, committed))
        costs.measure("the same, and the next check_before_change", erase_and_check, partial(next, committed))


def init(options):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        source = options.clone.resolve() if options.clone else _history(scratch / "source", options.commits)
        (scratch / "home").mkdir()
        home = {"HOME": str(scratch / "home"), "XDG_CACHE_HOME": str(platformdirs.user_cache_path())}
        with patch.dict(os.environ, home, PYTHONSAFEPATH="1"):
            # An import that is waited for tells how many trials the one behind `init` will end with.
            with _clone(source, scratch / "counted") as root:
                commits = json.loads(labbook(root, "import", "git", "--json").stdout)["commits"]
                expected = status(root)["trials"]
            with _clone(source, scratch / "timed") as root:
                returned = seconds(labbook, root, "init")
                rest = seconds(eventually, lambda: status(root)["trials"] >= expected or time.sleep(0.3), 600)
    load = f"load {psutil.getloadavg()[0]:.1f}"
    report(f"labbook init returns, {commits:,} commits", f"{returned:.1f} s ({load})")
    report(f"`labbook status` shows all {expected:,} imported trials", f"{returned + rest:.1f} s")


@contextmanager
def _clone(source, root):
    git(root.parent, "clone", "-q", source, root)
    try:
        yield root
    finally:
        labbook(root, "stop")


def _history(root, commits):
    """Each commit sets a limit in one of 500 files, and every hundredth reverts the one before it."""
    stream, limits, subject = [], {}, ""
    for at in range(1, commits + 1):
        if at % 100:
            path, subject = f"src/part_{at % 500}.py", f"Set the limit of part {at % 500} to {at}"
            earlier, limits[path], message = limits.get(path, 0), at, subject
        else:
            limits[path], message = earlier, f'Revert "{subject}"\n\nIt broke the build.'
        text = f"def limit():\n    return {limits[path]}\n"
        stream.append(
            f"commit refs/heads/long\ncommitter Test <test@example.com> {1_500_000_000 + 600 * at} +0000\n"
            f"data {len(message)}\n{message}\nM 100644 inline {path}\ndata {len(text)}\n{text}\n"
        )
    new_repository(root)
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(stream).encode(), cwd=root, check=True)
    git(root, "reset", "-q", "--hard", "long")
    return root
