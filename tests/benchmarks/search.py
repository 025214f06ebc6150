"""Measures code search through a real MCP server: ranking quality, then speed.

    python -m tests.benchmarks.search DATA CORPORA [--only quality|speed] [--baseline | --peer COMMAND]

DATA holds search/dev.json, and CORPORA is the folder that search/get_dev.py filled. Quality is NDCG@10
over distinct files in order of first appearance, with limit=30; the labels are model-labelled.
"""

import argparse
import asyncio
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import mean, median

from mcp import Client, StdioServerParameters

# Without -P, a corpus's own http.py would shadow the standard library's.
LABBOOK = [sys.executable, "-P", "-m", "labbook"]
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline_search.py"))]
# Some labelled files are larger than the default limit.
WHOLE = {"max_file_size_kb": 1024}
HEADING = re.compile(r"(?m)^### (.+?):(\d+)-(\d+)")


class Project:
    """A scratch repository with a server running in it."""

    def __init__(self, root, client, is_labbook):
        self.root, self.client, self.is_labbook = root, client, is_labbook

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments, read_timeout_seconds=3600)
        if result.is_error:
            raise RuntimeError(f"{tool}: {result.content[0].text}")
        return result.content[0].text

    async def timed(self, tool, **arguments):
        start = time.perf_counter()
        await self.call(tool, **arguments)
        return time.perf_counter() - start

    def status(self):
        done = subprocess.run([*LABBOOK, "status", "--json"], cwd=self.root, capture_output=True, check=True)
        return json.loads(done.stdout)

    async def embedded(self):
        deadline = time.monotonic() + 3600
        while self.is_labbook and self.status()["pending"]:
            if time.monotonic() > deadline:
                raise TimeoutError("Embeddings are still pending. Is the model installed?")
            await asyncio.sleep(2)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.status()['service_pid']}/status").read_text(encoding="utf-8")
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


@asynccontextmanager
async def project(peer, fill):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        fill(root)
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        program, *arguments = peer or [*LABBOOK, "mcp"]
        server = StdioServerParameters(command=program, args=arguments, cwd=root, env=dict(os.environ))
        try:
            async with Client(server) as client:
                yield Project(root, client, is_labbook=not peer)
        finally:
            if not peer:
                subprocess.run([*LABBOOK, "stop"], cwd=root, capture_output=True, check=False)


def ndcg(answer, relevant):
    files = list(dict.fromkeys(path for path, _, _ in HEADING.findall(answer)))[:10]
    gains = [1 / math.log2(place + 2) for place in range(10)]
    found = sum(gain for gain, path in zip(gains, files, strict=False) if path in relevant)
    return found / sum(gains[: len(relevant)])


async def ask(server, queries):
    return [(query, await server.call("search_code", query=query["query"], limit=30)) for query in queries]


def summary(answers):
    def score(chosen):
        scores = [ndcg(answer, query["relevant"]) for query, answer in answers if chosen(query)]
        return f"{mean(scores):.3f} ({len(scores)})" if scores else "-"

    lengths = [int(last) - int(first) + 1 for _, text in answers for _, first, last in HEADING.findall(text)]
    return (
        f"all {score(lambda query: True):12} hard {score(lambda query: query['hard']):11} "
        f"symbols {score(lambda query: query['category'] == 'symbol'):11} "
        f"median hit {median(lengths):.0f} lines"
    )


async def quality(repositories, corpora, peer):
    early, late = [], []
    for repository in repositories:
        source = corpora / repository["name"] / repository["root"]
        async with project(peer, lambda root, source=source: shutil.copytree(source, root)) as server:
            await server.call("scan_codebase", **WHOLE)
            early += await ask(server, repository["queries"])
            await server.embedded()
            answers = await ask(server, repository["queries"])
        late += answers
        print(f"{repository['name']:22}{summary(answers)}", flush=True)
    print(f"{'right after the scan':22}{summary(early)}\n{'nothing pending':22}{summary(late)}")


def python_sources(lines=math.inf, files=math.inf):
    """Fills a folder with this Python's own sources. A file that is needed twice is made to differ."""

    def fill(root):
        folders = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}
        sources = sorted((file, folder) for folder in folders for file in folder.rglob("*.py"))
        lines_left, files_left = lines, files
        for round_ in range(100):
            for file, folder in sources:
                if lines_left <= 0 or files_left <= 0:
                    return
                data = file.read_bytes() + f"# copy {round_}\n".encode()
                if len(data) <= 100 * 1024:
                    target = root / f"{folder.name}{round_}" / file.relative_to(folder)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(data)
                    lines_left, files_left = lines_left - data.count(b"\n"), files_left - 1

    return fill


def size(root):
    files = [file for file in root.rglob("*") if file.is_file() and ".git" not in file.parts]
    texts = [data for data in map(Path.read_bytes, files) if b"\0" not in data]
    lines = sum(data.count(b"\n") for data in texts)
    return f"{lines:,} lines in {len(texts):,} files"


async def speed(repositories, corpora, peer):
    def report(what, figure):
        print(f"{what:72}{figure}", flush=True)

    async with project(peer, lambda root: shutil.copytree(corpora / "aiohttp", root)) as server:
        seconds = await server.timed("scan_codebase", **WHOLE)
        report(f"first scan, service cold, {size(server.root)}", f"{seconds:.2f} s")

    queries = [query["query"] for repository in repositories for query in repository["queries"]]
    async with project(peer, lambda root: shutil.copytree(corpora, root)) as server:
        seconds = await server.timed("scan_codebase", **WHOLE)
        report(f"first scan, {size(server.root)}", f"{seconds:.2f} s")
        for when in ("while embedding", "nothing pending"):
            times = sorted([await server.timed("search_code", query=query) for query in queries])
            slow = times[len(times) * 95 // 100]
            report(f"search_code, {when}", f"{median(times) * 1000:.1f} ms, p95 {slow * 1000:.1f}")
            await server.embedded()
        times = []
        for edit in range(20):
            (server.root / "edited.py").write_text(f"def fresh_{edit}():\n    pass\n", encoding="utf-8")
            times.append(await server.timed("search_code", query=f"fresh_{edit}"))
        report("search_code just after an edit", f"{median(times) * 1000:.1f} ms")
        if server.is_labbook and sys.platform == "linux":
            report("the service's peak memory, with no trials", f"{server.peak_megabytes()} MB")

    async with project(peer, python_sources(lines=2_000_000)) as server:
        seconds = await server.timed("scan_codebase")
        report(f"first scan, {size(server.root)}", f"{seconds:.1f} s")
        for at in range(10_000 - sum(1 for _ in server.root.rglob("*.py"))):
            file = server.root / f"more/{at // 20}/{at}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"def more_{at}():\n    pass\n", encoding="utf-8")
        await server.call("scan_codebase")
        seconds = median([await server.timed("scan_codebase") for _ in range(5)])
        report(f"rescan with no change, {size(server.root)}", f"{seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", choices=["quality", "speed"])
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--peer", type=shlex.split, help="another server's command, run in each project")
    other.add_argument("--baseline", dest="peer", action="store_const", const=BASELINE)
    options = parser.parse_args()
    repositories = json.loads((options.data / "search" / "dev.json").read_bytes())["repos"]
    for part in (quality, speed):
        if options.only in (None, part.__name__):
            asyncio.run(part(repositories, options.corpora, options.peer))


if __name__ == "__main__":
    main()
