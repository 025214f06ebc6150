"""How many repeats the guard denies, how many other edits, and how long a hook takes.

python -m tests.benchmarks.guard CORPORA, a folder of source trees.
"""

import argparse
import difflib
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

from labbook.agents.claude_code import ClaudeCode
from labbook.agents.inbox import stage
from labbook.base.project import Project
from labbook.client import Client
from tests.benchmarks.guard_edits import cases
from tests.benchmarks.harness import report, scratch_repository, seconds, share, wait_for_embeddings
from tests.driver import git, write

FAILED = {
    "tool_input": {"command": "pytest"},
    "error": "Exit code 1\nFAILED t.py::test_it - No\n1 failed in 0.1s",
}
PASSED = {"tool_input": {"command": "pytest"}, "tool_response": {"stdout": "1 passed in 0.1s"}}


def as_edit(before, after):
    """An Edit's input: the changed lines, with enough around them to be found once."""
    old, new = before.splitlines(True), after.splitlines(True)
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    while (head or tail) and before.count("".join(old[head : len(old) - tail])) != 1:
        head, tail = max(0, head - 1), max(0, tail - 1)
    return {
        "old_string": "".join(old[head : len(old) - tail]),
        "new_string": "".join(new[head : len(new) - tail]),
    }


def edited(before, after):
    hunks = []
    for line in list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]:
        if line.startswith("@@"):
            hunks.append({"oldStart": int(line.split()[1][1:].split(",")[0]), "lines": []})
        else:
            hunks[-1]["lines"].append(line)
    return {
        "tool_input": as_edit(before, after),
        "tool_response": {"originalFile": before, "structuredPatch": hunks},
    }


class Hooks:
    """What `labbook hook` stages and asks, without a process for each event."""

    def __init__(self, root):
        self.root, self.project, self.asked = root, Project(str(root)), 0
        self.client = Client(lambda: self.project)
        self.close = self.client.close

    def ask(self, operation, **arguments):
        self.asked += 1  # A new context each time, since the guard denies once in each.
        return self.client.call(
            operation, {**arguments, "conversation": str(self.asked), "deadline": time.time() + 60}
        )

    def edit(self, path, before, after):
        self.ask("hook_edit", path=path, tool_input=as_edit(before, after))
        write(self.root, {path: after})
        payload = edited(before, after)
        payload["tool_input"]["file_path"] = path
        self.stage("Edit", payload)

    def stage(self, tool, payload):
        payload = {**payload, "hook_event_name": "PostToolUse", "tool_name": tool}
        stage(self.project, ClaudeCode().parse(payload, self.project))

    def run(self, payload):
        self.stage("Bash", payload)
        self.ask("hook_look")

    def dead_end(self, path, before, after):
        self.edit(path, before, after)
        self.run(FAILED)
        self.edit(path, after, before)
        self.run(PASSED)

    def denies(self, path, before, after, by_write=False):
        if (self.root / path).read_bytes() != before.encode():
            write(self.root, {path: before})
        given = {"content": after} if by_write else as_edit(before, after)
        return self.ask("hook_edit", path=path, tool_input=given)["deny"]


def accuracy(corpora, count, seed, verbose):
    made = dict(cases(corpora, count, Random(seed)))
    results = defaultdict(lambda: defaultdict(list))

    def note(group, variant, path, denied, before, after):
        for label in (variant, f"edit: {made[path].kind}", f"language: {path.rpartition('.')[2]}", "all"):
            results[group][label].append(denied)
        if verbose and denied != (group == "Repeats"):
            diff = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0)
            print(f"WRONG {variant}, {made[path].kind}, {path}", *list(diff)[2:12], sep="\n    ", flush=True)

    with (
        scratch_repository({path: case.before for path, case in made.items()}) as root,
        closing(Hooks(root)) as hooks,
    ):
        for path, case in made.items():
            hooks.dead_end(path, case.before, case.after)
            for group, variants in (("Repeats", case.repeats), ("Other edits", case.others)):
                for name, pair in variants.items():
                    note(group, name, path, hooks.denies(path, *pair, name in ("by Write", "CRLF")), *pair)
            write(root, {path: case.before})
            hooks.ask("hook_start")
        # A commit for each, or git would pair the copies of one source file at random.
        for path in made:
            git(root, "mv", path, path.replace("/", "/new_"))
            git(root, "commit", "-q", "-m", "Rename")
        for path, case in made.items():
            denied = hooks.denies(path.replace("/", "/new_"), case.before, case.after)
            note("Repeats", "in a renamed file", path, denied, case.before, case.after)
    print(f"{len(made)} dead ends, seed {seed}")
    for group, rows in results.items():
        print(f"\n{group} denied")
        for label in sorted(
            rows, key=lambda label: (label == "all", label.partition(":")[0] * (":" in label))
        ):
            report(f"  {label}", share(rows[label]))


def speed(rounds):
    before = "".join(
        f"def step{n}(session, key):\n    return session.get(key, timeout={n})\n\n" for n in range(100)
    )
    after = before.replace("timeout=50)", "timeout=500)")
    with scratch_repository({"client.py": before}) as root, closing(Hooks(root)) as hooks:
        hooks.dead_end("client.py", before, after)
        wait_for_embeddings(root, None)
        edit = {"tool_name": "Edit", **edited(before, after)}
        edit["tool_input"]["file_path"] = file = str(root / "client.py")
        listing = {
            "tool_name": "Bash",
            "tool_input": {"command": "ls -l"},
            "tool_response": {"stdout": "total 0"},
        }
        payloads = {
            "session start": ("SessionStart", {"source": "startup"}),
            "prompt": ("UserPromptSubmit", {"prompt": "Raise the timeout of the client"}),
            "after Read": ("PostToolUse", {"tool_name": "Read", "tool_input": {"file_path": file}}),
            "before Edit (denied)": ("PreToolUse", edit),
            "after Edit": ("PostToolUse", edit),
            "before Bash": ("PreToolUse", listing),
            "after Bash": ("PostToolUse", listing),
            "after a failed test": ("PostToolUseFailure", {"tool_name": "Bash", **FAILED}),
            "after a passed test": ("PostToolUse", {"tool_name": "Bash", **PASSED}),
        }
        env = {**os.environ, "CLAUDE_PROJECT_DIR": str(root)}
        options = {"cwd": root, "env": env, "capture_output": True, "check": True, "timeout": 30}
        hook = [Path(sys.executable).with_name("labbook"), "hook"]
        print('\nMedian time of `labbook hook`, against python -c "import json, socket"')
        for label, (event, fields) in payloads.items():
            ours, bare = [], []
            for number in range(rounds):
                payload = {
                    "hook_event_name": event,
                    "session_id": f"{label}{number}",
                    "cwd": str(root),
                    **fields,
                }
                bare.append(
                    seconds(
                        subprocess.run, [sys.executable, "-c", "import json, socket"], input=b"", **options
                    )
                )
                ours.append(seconds(subprocess.run, hook, input=json.dumps(payload).encode(), **options))
                hooks.ask("hook_look")
            ours, bare = median(ours), median(bare)
            report(f"  {label}", f"{ours / bare:.2f} times ({1000 * ours:.0f} ms against {1000 * bare:.0f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--edits", type=int, default=320, help="0 skips the guard's part")
    parser.add_argument("--rounds", type=int, default=21, help="0 skips the timing")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="show each wrong answer")
    options = parser.parse_args()
    if options.edits:
        accuracy(options.corpora, options.edits, options.seed, options.verbose)
    if options.rounds:
        speed(options.rounds)


if __name__ == "__main__":
    main()
