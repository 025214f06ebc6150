"""Runs the benchmarks through a real MCP server: python -m tests.benchmarks DATA [PART ...]"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from tests.benchmarks import recall, speed


def search(options):
    if options.corpora is None:
        print("skipped: it needs --corpora")
        return
    peer = ["--peer", shlex.join(options.peer)] if options.peer else []
    subprocess.run(
        [sys.executable, "-m", "tests.benchmarks.search", options.data, options.corpora, *peer], check=True
    )


PARTS = {"recall": recall.run, "speed": speed.run, "memory": speed.memory, "search": search}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds recall/ and search/")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--corpora", type=Path, help="the folder that search/get_dev.py filled")
    parser.add_argument("--peer", type=shlex.split, help="another MCP server's command, run in each project")
    parser.add_argument(
        "--trials", type=int, nargs="+", default=[1_000, 10_000, 100_000], help="sizes for speed"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or PARTS:
        print(f"== {name}", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
