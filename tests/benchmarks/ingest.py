"""How long 1,000 staged events take to become episodes: python -m tests.benchmarks.ingest"""

import os
import tempfile
import time
from contextlib import closing
from functools import partial

import platformdirs
import psutil

from labbook.base.project import find_project
from labbook.client import Client
from tests.benchmarks.harness import cpu_seconds, report, scratch_repository, timed
from tests.driver import Direct, write
from tests.episodes.conftest import check, prompt, ran, stage

EPISODES = 50


def source(value):
    return "".join(f"def step_{n}(x):\n    return x + {value if n == 0 else n}\n\n\n" for n in range(50))


def edit(path, old, new):
    patch = [["@1", " def step_0(x):", f"-    return x + {old}", f"+    return x + {new}", " "]]
    return {"kind": "edit", "tool": "Edit", "path": path, "patch": patch}


def episode(number):
    """Twenty events, with a dead end among them."""
    path, read = f"src/part_{number}.py", {"kind": "tool", "tool": "Read"}
    return [
        prompt(f"Make part {number} of the importer faster. We decided to keep batch {number} in memory."),
        *[read] * 6,
        ran("ls"),
        *(edit(path, 0, 7), check("failed", "AssertionError"), edit(path, 7, 0)),
        *[read] * 2,
        *(edit(path, 0, 8), edit(path, 8, 9), check("passed")),
        prompt("Good, now commit it"),
        *(ran("ruff"), ran("git add"), ran("git commit")),
    ]


def main():
    files = {f"src/part_{number}.py": source(0) for number in range(EPISODES)}
    with scratch_repository(files) as root:
        write(root, dict.fromkeys(files, source(9)))
        for number in range(EPISODES):
            stage(root, *episode(number), ago=600 * (EPISODES - number))
        with closing(Direct(Client(partial(find_project, str(root))))) as lab:
            report("1,000 events, with the service's start", timed(root, lambda _: lab.episode_status()))
            assert sum('"kind":"episode"' in line for line in lab.export()) == EPISODES
            report("A round of upkeep", timed(root, lambda _: lab.run_upkeep()))
        time.sleep(20)
        before = cpu_seconds(root) - sum(psutil.Process().cpu_times()[:2])
        time.sleep(20)
        used = cpu_seconds(root) - sum(psutil.Process().cpu_times()[:2]) - before
        report("Processor time in 20 idle seconds", f"{used:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        # The user's settings could switch a paid model on.
        os.environ |= {"XDG_CACHE_HOME": str(platformdirs.user_cache_path()), "XDG_CONFIG_HOME": home}
        main()
