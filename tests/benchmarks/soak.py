"""MCP clients write while their service is killed again and again: `python -m tests.benchmarks.soak`.

Exits 1 if an acknowledged write is lost or doubled, a call fails or sticks, or a process is left.
"""

import argparse
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.harness import report, scratch_repository
from tests.driver import LABBOOK, Agent, eventually, git, labbook, status

FILES = {f"src/m{n}.py": f"def step_{n}(x):\n    return x + {n}\n" for n in range(40)}


def processes(root):
    """The services and MCP servers of this scratch repository, elected or not."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(root) in process.cmdline() and "-m" in process.cmdline():
                found.append(process)
    return found


def owner(root):
    with suppress(OSError, ValueError, KeyError, psutil.Error):
        process = psutil.Process(json.loads((root / ".git/labbook/service.json").read_bytes())["pid"])
        if process.cmdline()[-2:] == ["labbook.service", str(root)]:
            return process
    return None


class Soak:
    def __init__(self, root):
        self.root = root
        self.over = threading.Event()
        self.acknowledged = {}  # id by text
        self.waits, self.errors, self.missed = [], [], []
        self.kills = Counter()

    def work(self, number):
        chance, failures = random.Random(number), []
        command = (*LABBOOK, "mcp", "--project", str(self.root))
        with Agent(self.root, command) as agent:
            while not self.over.wait(chance.uniform(0, 0.2)):
                began, roll = time.monotonic(), chance.random()
                text = f"Client {number} tries idea {chance.getrandbits(60):x}"
                try:
                    if roll < 0.1:
                        self.acknowledged[text] = agent.log_decision(decision=text, rationale="Soak")[
                            "decision_id"
                        ]
                    elif roll < 0.2 and failures:
                        component, trial = failures[-1]
                        if f"#{trial}" not in agent.check(component, full_history=True):
                            self.missed.append(trial)
                    elif roll < 0.22:
                        agent.scan_codebase(force=True)
                    else:
                        component, outcome = chance.choice(list(FILES)), chance.choice(("failure", "success"))
                        self.acknowledged[text] = agent.trial(component, text, outcome)
                        failures += [(component, self.acknowledged[text])] * (outcome == "failure")
                except Exception as error:
                    self.errors.append(repr(error))
                self.waits.append(time.monotonic() - began)
        return failures

    def kill(self, times):
        chance = random.Random(0)
        eventually(lambda: self.acknowledged, 180)
        for turn in range(times):
            before = len(self.acknowledged)
            service = eventually(lambda: owner(self.root), 120)
            if turn % 3 == 2:
                time.sleep(chance.uniform(0, 0.6))
            else:
                eventually(lambda before=before: len(self.acknowledged) > before, 120)
                # Now and then it lives long enough to embed, and is killed while it saves vectors.
                time.sleep(chance.uniform(0, 10 if turn % 30 == 0 else 0.3))
            self.kills["serving" if len(self.acknowledged) > before else "starting"] += 1
            service.kill()
            eventually(lambda service=service: owner(self.root) != service)


def texts_in(path):
    """How often each text is stored, and under which id. A torn line is no record."""
    found = Counter()
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            record = json.loads(line)
            if text := record.get("change_description") or record.get("decision"):
                found[text, record["id"]] += 1
    return found


def run(clients, kills):
    """The figures, and the faults, all of which should be zero."""
    with scratch_repository(FILES) as root:
        soak, began = Soak(root), time.monotonic()
        with ThreadPoolExecutor(clients) as pool:
            workers = [pool.submit(soak.work, number) for number in range(clients)]
            try:
                soak.kill(kills)
            finally:
                soak.over.set()
            failures = [each for worker in workers for each in worker.result(180)]
        seconds, written = time.monotonic() - began, set(soak.acknowledged.items())
        faults = {
            "Calls that failed or stuck": len(soak.errors),
            "Failures missed by a check": len(soak.missed),
        }
        for place, name in (
            ("journal", ".git/labbook/journal.jsonl"),
            ("shared file", ".claude/experiment_log.jsonl"),
        ):
            stored = texts_in(root / name)
            faults[f"Lost from the {place}"] = len(written - stored.keys())
            faults[f"Doubled in the {place}"] = stored.total() - len({text for text, _ in stored})
        # What waits to be embedded is queued in memory only, so each start has to find it again.
        eventually(lambda: not status(root)["pending"] or time.sleep(1), 600)
        graph, text_of = status(root)["graph"], {number: text for text, number in written}
        faults["Missing from the graph, or extra"] = abs(graph["Trial"] + graph["Decision"] - len(written))
        with Agent(root) as agent:
            sample = random.Random(0).sample(failures, min(50, len(failures)))
            faults["Repeats not recognised afterwards"] = sum(
                f"#{trial}" not in agent.check(component, text_of[trial]) for component, trial in sample
            )
        faults["Stray files in the work tree"] = sum(
            not name.startswith((".claude/experiment_log.", ".claude/.gitattributes"))
            for name in git(root, "ls-files", "--others").split()
        )
        socket = Path(
            json.loads((root / ".git/labbook/service.json").read_bytes()).get("socket", root / "none")
        )
        labbook(root, "stop")
        with suppress(AssertionError):
            eventually(lambda: not processes(root), 15)
        faults["Processes or sockets left"] = len(processes(root)) + socket.exists()
    figures = {
        "Clients": clients,
        "Kills": f"{soak.kills.total()} ({soak.kills['starting']} before the service's first write)",
        "Calls": len(soak.waits),
        "Acknowledged writes": len(written),
        "Wait for a call, median and longest": f"{median(soak.waits):.2f} s, {max(soak.waits):.1f} s",
        "Duration": f"{seconds:.0f} s",
    }
    return figures | dict(Counter(soak.errors)), faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--kills", type=int, default=200)
    figures, faults = run(**vars(parser.parse_args()))
    for label, value in (figures | faults).items():
        report(label, value)
    raise SystemExit(any(faults.values()))


if __name__ == "__main__":
    main()
