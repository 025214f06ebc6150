"""How long the notebook's tools take over MCP, and how much memory the service needs."""

import json
import random
import subprocess
import sys
import time
from statistics import median

import psutil

from labbook.notebook.records import Session, Trial, make
from tests.benchmarks.harness import (
    python_sources,
    report,
    scratch_repository,
    seconds,
    start,
    timed,
    wait_for_embeddings,
)
from tests.benchmarks.search import repositories
from tests.driver import commit, labbook, status, write

_CALLS = 100


class Trials:
    """Seeded trials in the words of real commit messages, half of them failures."""

    def __init__(self, data):
        projects = json.loads((data / "recall" / "real-dev.json").read_bytes())["projects"]
        self._real = [trial for project in projects for trial in project["trials"]]
        self._words = [word for trial in self._real for word in trial["change_description"].split()]
        self._random = random.Random(1)

    def next(self):
        pick = self._random.choice
        failed = self._random.random() < 0.5
        return {
            "component": pick(self._real)["component"],
            "change_description": f"{pick(self._real)['change_description']} {self._phrase(3)}",
            "outcome": "failure" if failed else "success",
            "error_summary": self._phrase(8) if failed else "",
            "key_learning": self._phrase(10),
        }

    def _phrase(self, length):
        return " ".join(self._random.choices(self._words, k=length))


def fill(root, trials, count, peer):
    """Twenty active sessions for each thousand trials. labbook gets them as a team's committed records."""
    sessions = count // 50
    if peer:
        with start(root, peer) as agent:
            ids = [agent.start_session(name=f"Work {at}")["session_id"] for at in range(sessions)]
            for at in range(count):
                agent.log_trial(session_id=ids[at % sessions], **trials.next())
        return
    stamp = {"at": "2026-01-01T00:00:00.000Z", "clone": "0" * 8, "branch": "main"}
    records = [
        make(Session, {**stamp, "id": at, "tick": at, "name": f"Work {at}"}) for at in range(1, sessions + 1)
    ]
    for at in range(sessions + 1, sessions + 1 + count):
        records.append(
            make(Trial, {**stamp, "id": at, "tick": at, "session_id": 1 + at % sessions, **trials.next()})
        )
    write(root, {".claude/experiment_log.jsonl": b"".join(record.line + b"\n" for record in records)})
    commit(root)


def tools(agent, trials, label, calls=_CALLS):
    session = agent.start_session(name="Benchmark")["session_id"]
    agent.check("README.md", "Load the model")
    work = {
        "check_before_change": lambda trial: agent.check(trial["component"], trial["change_description"]),
        "get_briefing": lambda _: agent.get_briefing(),
        "log_trial": lambda trial: agent.log_trial(session_id=session, **trial),
    }
    for name, call in work.items():
        report(f"{name}, {label}", timed(agent.root, call, [trials.next() for _ in range(calls)]))


def start_up(root, peer):
    baseline, listed, briefed, checked = [], [], [], []
    for _ in range(5):
        labbook(root, "stop")
        baseline.append(seconds(subprocess.run, [sys.executable, "-c", "import mcp.server"], check=True))
        began = time.perf_counter()
        with start(root, peer) as agent:
            agent.tools()
            listed.append(time.perf_counter() - began)
            briefed.append(seconds(agent.get_briefing))
            checked.append(seconds(agent.check, "README.md", "Raise the timeout"))
    ratio = median(listed) / median(baseline)
    report("spawn to tools/list", f"{median(listed):.2f} s, {ratio:.2f} times `import mcp.server`")
    report("first briefing after that, service cold", f"{median(briefed):.2f} s")
    report("first check straight after that", f"{median(checked):.2f} s")


def run(options):
    trials = Trials(options.data)
    for count in options.trials:
        with scratch_repository() as root:
            fill(root, trials, count, options.peer)
            with start(root, options.peer) as agent:
                wait_for_embeddings(root, options.peer)
                tools(agent, trials, f"{count:,} trials")
            if count == options.trials[0]:
                start_up(root, options.peer)
            if count == options.trials[-1] and not options.peer:
                status(root)
                report(f"labbook rebuild, {count:,} trials", timed(root, lambda _: labbook(root, "rebuild")))


def searches(agent, queries, label):
    took = timed(agent.root, lambda query: agent.search_code(query=query), queries)
    report(f"search_code, 200,000 lines, {label}", took)


def searches_after_edits(agent):
    def edit_and_find(name):
        write(agent.root, {"edited.py": f"def {name}():\n    pass\n"})
        assert f"def {name}(" in agent.search_code(query=name)

    took = timed(agent.root, edit_and_find, [f"fresh_{at}" for at in range(20)])
    report("an edit, then search_code finding it", took)


def idle(service):
    time.sleep(10)
    before = sum(service.cpu_times()[:2])
    time.sleep(30)
    report("service's CPU time in 30 idle seconds", f"{sum(service.cpu_times()[:2]) - before:.2f} s")


def memory(options):
    """With 200,000 lines and 10,000 trials: search_code's speed, then memory over 20,000 calls, then idling."""
    queries = [query["query"] for each in repositories(options.data) for query in each["queries"]]
    trials = Trials(options.data)
    with scratch_repository() as root:
        python_sources(root / "src", lines=200_000)
        fill(root, trials, 10_000, None)
        with start(root, None) as agent:
            agent.scan_codebase()
            searches(agent, queries, "while embedding")
            wait_for_embeddings(root, None)
            searches(agent, queries, "nothing pending")
            searches_after_edits(agent)
            service = psutil.Process(status(root)["service_pid"])
            for call in range(0, 20_001, 4):
                trial = trials.next()
                if call % 100 == 0:
                    agent.log_trial(**trial)
                agent.check(trial["component"], trial["change_description"])
                agent.check(trial["component"])
                agent.search_code(query=trial["change_description"])
                agent.get_briefing()
                if call in (2_000, 10_000, 20_000):
                    report(f"service's memory after {call:,} calls", f"{service.memory_info().rss >> 20} MB")
            if sys.platform == "linux":
                with open(f"/proc/{service.pid}/status", encoding="ascii") as lines:
                    peak = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
                report("service's peak memory", f"{peak >> 10} MB")
            wait_for_embeddings(root, None)
            idle(service)
