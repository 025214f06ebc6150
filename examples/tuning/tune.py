"""Tunes a copy of codec.py with `labbook run --metric`, and prints the log: python examples/tuning/tune.py

Each idea is edited in and measured. labbook decides its outcome, and a failure is undone.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
METRICS = ("--metric", r"bytes=([\d,]+) bytes", "--metric", r"pack_ms=packed in (\S+) ms")
TO_OBJECTS = '    rows = [dict(zip(("time", "temperature", "pressure"), row, strict=True)) for row in rows]\n'
FROM_OBJECTS = "    rows = (list(row.values()) for row in rows)\n"
TRANSPOSE = "    rows = [list(each) for each in zip(*rows)]\n"
TO_JSON = "    data = json.dumps(rows).encode()\n"
FROM_JSON = "    rows = json.loads(data)\n"


@dataclass
class Idea:
    change: str
    why: str
    edits: dict[str, str] = field(default_factory=dict)  # old text: new text
    lesson: str = ""


IDEAS = [
    Idea("Measure as it is: one JSON object a reading, through zlib", ""),
    Idea(
        "Store three columns instead of one object a reading",
        "The keys are repeated 10,080 times, and like values compress better side by side",
        {TO_OBJECTS: TRANSPOSE, FROM_OBJECTS: TRANSPOSE},
    ),
    Idea(
        "Store each value's difference from the one before",
        "The time always rises by 60, and the weather moves in small steps",
        {
            "import json\n": "import itertools\nimport json\n",
            TO_JSON: "    rows = [[b - a for a, b in zip([0, *each], each)] for each in rows]\n" + TO_JSON,
            FROM_JSON: FROM_JSON + "    rows = [list(itertools.accumulate(each)) for each in rows]\n",
        },
    ),
    Idea(
        "Write the differences as 64-bit integers instead of JSON",
        "Binary has no commas, spaces or minus signs",
        {
            "import json\n": "import array\n",
            TO_JSON: '    data = array.array("q", sum(rows, [])).tobytes()\n',
            FROM_JSON: '    flat = array.array("q", data)\n'
            "    rows = [flat[at : at + len(flat) // 3] for at in range(0, len(flat), len(flat) // 3)]\n",
        },
        "A difference fits in one byte, and zlib does not get the other seven for free",
    ),
    Idea(
        "Round every value down to a multiple of ten",
        "Most differences become zero",
        {"def pack(rows):\n": "def pack(rows):\n    rows = [[n // 10 * 10 for n in row] for row in rows]\n"},
        "Much smaller, but the upload must be lossless",
    ),
    Idea(
        "Compress with bz2 instead of zlib",
        "The differences have few distinct values and few long repeats",
        {"zlib": "bz2"},
    ),
    Idea(
        "Compress with lzma instead of bz2",
        "It often beats bz2",
        {"bz2": "lzma"},
        "lzma lives on long repeats, and these steps are noise",
    ),
    Idea(
        "Leave the spaces out of the JSON",
        "A third of the text is spaces",
        {"json.dumps(rows)": 'json.dumps(rows, separators=(",", ":"))'},
    ),
]


def run(root, *command, check=True):
    done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
    if check and done.returncode:
        sys.exit(done.stderr)
    return done


def labbook(root, *arguments, check=True):
    return run(root, sys.executable, "-m", "labbook", *arguments, check=check)


def commit(root, message):
    run(root, "git", "add", "-A")
    run(
        root,
        "git",
        "-c",
        "user.name=Example",
        "-c",
        "user.email=example@example.com",
        "commit",
        "-qm",
        message,
    )


def try_out(root, idea):
    """Return the trial, as `labbook export` gives it."""
    codec = root / "codec.py"
    before = after = codec.read_text(encoding="utf-8")
    for old, new in idea.edits.items():
        after = after.replace(old, new)
    codec.write_text(after, encoding="utf-8")
    told = ("-c", "codec.py", "-m", idea.change, "--why", idea.why, "--lesson", idea.lesson)
    done = labbook(
        root, "run", *told, *METRICS, "--noise", "1", "--", sys.executable, "-B", "bench.py", check=False
    )
    print(done.stderr, end="", file=sys.stderr)
    records = map(json.loads, labbook(root, "export").stdout.splitlines())
    [trial] = [each for each in records if each.get("change_description") == idea.change]
    if trial["outcome"] != "failure":
        commit(root, idea.change)
    else:
        codec.write_text(before, encoding="utf-8")
    return trial


def tune(root):
    for name in ("codec.py", "bench.py"):
        shutil.copy(HERE / name, root)
    run(root, "git", "init", "-q")
    commit(root, "Start")
    about = "The logger pays for every byte that it sends. No reading may change."
    goal = ("--goal", "bytes=lower", "-d", about, "--json")
    session = json.loads(labbook(root, "session", "start", "Shrink the weekly upload", *goal).stdout)
    trials = [try_out(root, idea) for idea in IDEAS]
    first, *kept = [each for each in trials if each["outcome"] != "failure"]
    sizes = f"From {first['metrics']['bytes']:,.0f} to {kept[-1]['metrics']['bytes']:,.0f} bytes."
    resolution = f"{sizes} Kept: " + "; ".join(each["change_description"] for each in kept)
    labbook(root, "session", "resolve", str(session["session_id"]), resolution)
    return (root / ".claude" / "experiment_log.md").read_bytes()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            sys.stdout.buffer.write(tune(Path(folder)))
        finally:
            labbook(folder, "stop", check=False)
