"""What a person waits for: --help, the browser's pages, and importing a long history."""

import random
import subprocess
from statistics import median
from urllib.request import ProxyHandler, build_opener

from tests.benchmarks.harness import report, scratch_repository, seconds, timed, wait_for_embeddings
from tests.benchmarks.speed import Trials, fill
from tests.driver import git, labbook, status
from tests.web.rig import served

_PAGES = (
    "/",
    "/sessions",
    "/records/1",
    "/all/trials",
    "/files",
    "/component?name=base.py",
    "/search?q=pool",
)


def pages(data):
    fetch = build_opener(ProxyHandler({})).open
    with scratch_repository() as root:
        report("labbook --help", f"{median(seconds(labbook, root, '--help') for _ in range(21)):.2f} s")
        fill(root, Trials(data), 10_000, None)
        wait_for_embeddings(root, None)
        with served(root) as site:
            for path in _PAGES:
                took = timed(root, lambda url: fetch(url).read(), [site.url(path)] * 21)
                report(f"page {path}, 10,000 trials", took)


def history(root, commits=50_000, files=2_000):
    """Every fiftieth commit reverts the one before it."""
    chance, stream, lines, subject, file = random.Random(1), [], [0] * files, "", 0
    for number in range(1, commits + 1):
        if number % 50:
            file, subject = chance.randrange(files), f"Add step {number}"
            message = subject
        else:
            message = f'Revert "{subject}"\n\nIt broke the build on run {number}.'
        lines[file] += 1 if number % 50 else -1
        text = "".join(f"def step_{at}(x):\n    return x * {at} + {file}\n" for at in range(lines[file]))
        stream.append(
            f"commit refs/heads/long\ncommitter Test <test@example.com> {1_600_000_000 + 60 * number} +0000\n"
            f"data {len(message)}\n{message}\nM 644 inline src/{file % 40}/m{file}.py\ndata {len(text)}\n{text}\n"
        )
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(stream).encode(), cwd=root, check=True)
    git(root, "checkout", "-q", "long")


def run(options):
    pages(options.data)
    with scratch_repository() as root:
        history(root)
        took = timed(root, lambda _: labbook(root, "import", "git"))
        report(f"labbook import git, 50,000 commits, {status(root)['trials']:,} trials found", took)
