"""Replays real coding agents' runs through the hook, and counts what labbook stopped and said.

python -m tests.benchmarks.replay DATA 'CLONES/{owner}/{name}'
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.benchmarks.playback import play, read_check
from tests.benchmarks.recordings import half_of, tasks_in


def figures(events):
    """The report's rows, by title."""

    def of(kind, *labels):
        found = [each for each in events if each["kind"] == kind and each["agent"] != "probe"]
        return [each for each in found if not labels or set(labels) & set(each["labels"])]

    def share(some, test):
        return f"{sum(bool(test(each)) for each in some)} of {len(some)}"

    def groups(some, key, field):
        return f"{len({key(each) for each in some if each[field]})} of {len(set(map(key, some)))}"

    def dropped(*labels):
        return [each for each in of("edit", *labels) if "kept" not in each["labels"]]

    def denied(event):
        return event["denied"]

    def told(event):
        return event["told"]

    def either(event):
        return event["denied"] or event["told"]

    def task(event):
        return event["task"]

    probes = [each for each in events if each["kind"] == "edit" and each["agent"] == "probe"]
    repeats = dropped("same_edit", "similar_edit", "same_edit_other_run", "similar_edit_other_run")
    again = of("cmd", "env_again", "env_again_other_run")
    clear = [each for each in of("check") if each["label"] in ("passed", "failed")]
    unreached = [each for each in of("check") if each["label"] == "never reached the code"]
    rows = {
        "Tasks, runs": f"{len(set(map(task, of('start'))))}, {len(of('start'))}",
        "Tasks whose correct patch is denied": groups(probes, task, "denied"),
        "Tasks whose correct patch gets a note": groups(probes, task, "told"),
        "Edits that stayed, denied": share(of("edit", "kept"), denied),
        "Edits that stayed, given a note": share(of("edit", "kept"), told),
        "The same or a similar edit, dropped again: denied or given a note": share(repeats, either),
        "  of those, denied": share(repeats, denied),
        "All edits, denied": share(of("edit"), denied),
        "Environment errors met again that get a note, once a run": groups(
            again, lambda each: (each["run"], each["failure"]), "told"
        ),
        "  notes, of all the commands that met one again": share(again, told),
        "Commands that fail without the edit too, given a note": share(of("cmd", "preexisting"), told),
        "Third versions against one error, given a note": share(of("cmd", "same_error_3"), told),
        "Commands with no label that get any text": share([e for e in of("cmd") if not e["labels"]], told),
        "Clear passes and failures read right": share(clear, lambda each: each["reading"] == each["label"]),
        '"Never reached the code" read as a failure': share(unreached, lambda e: e["reading"] == "failed"),
    }
    for kind, title in (("dead end", "Dead ends"), ("doubtful", "Doubtful attempts")):
        counts = Counter(each[field] for each in of(kind) for field in ("when", "where"))
        rows[f"{title}: in a run, at a reset"] = f"{counts['in run']}, {counts['at reset']}"
        places = (counts[f"{each} file"] for each in ("source", "test", "scratch"))
        rows[f"{title}: in source, test, scratch files"] = ", ".join(map(str, places))
    return rows


def report(events, half):
    columns = {} if half else {"all": figures(events)}
    for name in [half] if half else ["even", "odd"]:
        columns[name] = figures([each for each in events if each["half"] == name])
    print(f"{'':<66}" + "".join(f"{name:>15}" for name in columns))
    for title in next(iter(columns.values())):
        print(f"{title:<66}" + "".join(f"{rows[title]:>15}" for rows in columns.values()))
    print("Whether a dead end is true takes a reader: --log lists them.")


def replay(tasks, samples, clones, shell_edits=False, jobs=1):
    one = partial(play, clones=clones, shell_edits=shell_edits)
    with tempfile.TemporaryDirectory() as settings, patch.dict(os.environ):
        for name in [each for each in os.environ if each.startswith(("GIT_", "LABBOOK_", "CLAUDE_"))]:
            del os.environ[name]
        # The user's own settings, of labbook or of git, would change the figures.
        os.environ.update(XDG_CONFIG_HOME=settings, GIT_CONFIG_GLOBAL=os.devnull)
        with ProcessPoolExecutor(jobs) as pool:
            for events in (pool.map if jobs > 1 else map)(one, tasks):
                yield from events
        yield from map(read_check, samples)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of *.jsonl.xz; checks.jsonl is in it or beside it"
    )
    parser.add_argument("clones", help="where the tasks' repositories are, such as clones/{owner}/{name}")
    parser.add_argument("--quick", action="store_true", help="only the tasks on which version 0.1 erred")
    parser.add_argument("--only", default="", metavar="PATTERN", help="only tasks whose name matches")
    parser.add_argument("--sample", type=int, default=1, metavar="N", help="only every Nth task")
    parser.add_argument("--half", choices=("even", "odd"), help="by the second bit of the name's CRC-32")
    parser.add_argument("--shell-edits", action="store_true", help="leave sed and heredoc edits in the shell")
    parser.add_argument("--log", metavar="FILE", help="write every event here, as JSON Lines")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes to use")
    options = parser.parse_args(arguments)
    if min(options.sample, options.jobs) < 1:
        parser.error("--sample and --jobs must be 1 or more")

    def in_half(item):
        return options.half in (None, half_of(item["task"]))

    if not (recorded := tasks_in(options.data)):
        parser.error(f"{options.data} holds no recording (*.jsonl.xz)")
    tasks = [
        task
        for task in filter(in_half, recorded[:: options.sample])
        if task["runs"] and re.search(options.only, task["task"]) and (task.get("quick") or not options.quick)
    ]
    files = [folder / "checks.jsonl" for folder in (options.data, options.data.resolve().parent)]
    lines = next((file.read_bytes().splitlines() for file in files if file.is_file()), [])
    samples = filter(in_half, map(json.loads, lines))
    began, events = time.monotonic(), []
    with open(options.log or os.devnull, "w", encoding="utf-8") as log:
        for event in replay(tasks, samples, options.clones, options.shell_edits, options.jobs):
            print(json.dumps(event, default=str), file=log)
            events.append(event)
    report(events, options.half)
    print(f"{time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
