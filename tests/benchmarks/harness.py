"""What the benchmarks share: a scratch repository with a server in it, and a stopwatch."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.driver import LABBOOK, Agent, eventually, labbook, new_repository, status


@contextmanager
def scratch_repository(files=None):
    with tempfile.TemporaryDirectory() as scratch:
        root = new_repository(Path(scratch, "project").resolve(), files)
        try:
            yield root
        finally:
            labbook(root, "stop")


def start(root, peer):
    """`peer` is another MCP server's command, or None for labbook."""
    return Agent(root, peer or [*LABBOOK, "mcp"])


def wait_for_embeddings(root, peer):
    if not peer:
        eventually(lambda: not status(root)["pending"] or time.sleep(2), 3600)


def seconds(work, *arguments, **named):
    began = time.perf_counter()
    work(*arguments, **named)
    return time.perf_counter() - began


def median_ms(work, items):
    return 1000 * median(seconds(work, item) for item in items)


def report(label, value):
    print(f"{label:<66}{value}", flush=True)


def share(flags):
    return f"{sum(flags) / len(flags):6.1%} ({sum(flags)}/{len(flags)})" if flags else "-"
