"""Reads recorded runs of coding agents. The data's README describes the format."""

import json
import lzma
import subprocess
import zlib
from pathlib import Path


def tasks_in(folder):
    tasks = []
    for file in sorted(Path(folder).glob("*.jsonl.xz")):
        with lzma.open(file, "rt", encoding="utf-8") as lines:
            for line in map(json.loads, lines):
                if line["t"] == "task":
                    tasks.append({**line, "runs": []})
                elif line["t"] == "run":
                    tasks[-1]["runs"].append({**line, "steps": []})
                else:
                    tasks[-1]["runs"][-1]["steps"].append(line)
    return tasks


def half_of(name):
    """Rules are designed on the even half of the tasks, and the odd half is held out."""
    # The lowest bit would not split them: it is the same for every task of the data.
    return "odd" if zlib.crc32(name.encode()) // 2 % 2 else "even"


def spliced(text, splices):
    if splices is None:
        return None
    lines = (text or "").split("\n")
    for start, end, new in reversed(splices):
        lines[start:end] = new
    return "\n".join(lines)


def files_of(task, clones):
    """The task's files as its runs found them, from a clone of its repository."""
    owner, name = task["repo"].split("/")
    show = ["git", "-C", clones.format(owner=owner, name=name), "cat-file", "blob"]
    files = {}
    for path, splices in task["files"].items():
        blob = subprocess.check_output([*show, f"{task['commit']}:{path}"])
        files[path] = spliced(blob.decode("utf-8", "replace").replace("\r\n", "\n"), splices)
    return files
