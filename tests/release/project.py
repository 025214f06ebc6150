"""The small project that the release's store was made in, and how to put that store back into it."""

import hashlib
import json
import os
import re
import time
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote

from tests.driver import commit, git, labbook, new_repository, write

COMMIT = "6e41e03"
DATA = Path(__file__).parent / "data"
PLACEHOLDER = "<PROJECT>"
DAY = 86_400

SOURCES = {
    "src/db.py": 'def connect(url):\n    """Open a pooled connection."""\n    return Pool(url, size=10)\n',
    "src/client.py": "TIMEOUT = 5\n\n\ndef fetch(session, url):\n    return session.get(url, timeout=TIMEOUT)\n",
    "src/retry.py": "def backoff(attempt):\n    return 2**attempt\n",
    "src/queue.py": "def drain(queue):\n    return queue.take(limit=100)\n",
    "src/batch.py": "def flush(rows):\n    return send(rows, chunk=64)\n",
    "src/cache.py": "def remember(key, value):\n    cache.set(key, value, ttl=30)\n",
    "src/greet.py": 'def greet(name):\n    return f"Grüß dich, {name} ✓"\n',
    "web/cart.ts": "export function total(items: Item[]): number {\r\n  return sum(items) * 1.2;\r\n}\r\n",
    "worker/pool.go": "package worker\n\nfunc Start() {\n\tjobs := make(chan Job, 8)\n\tgo run(jobs)\n}\n",
    "legacy/menu.c": (
        '/* Écran d’accueil du café */\nvoid menu(void) {\n    afficher("Crème brûlée à 5 €", 20);\n}\n'
    ),
}
ENCODINGS = {"legacy/menu.c": "cp1252"}

# Failures that were logged with the edit in the file, so that each has a fingerprint.
LOGGED = {
    "src/db.py": ("size=10", "size=50"),
    "src/greet.py": ("Grüß dich, {name} ✓", "Schönen Tag, {name.title()} ✗"),
    "web/cart.ts": ("sum(items) * 1.2", "Math.round(sum(items) * 1.2)"),
    "worker/pool.go": ("make(chan Job, 8)", "make(chan Job)"),
    "legacy/menu.c": ('"Crème brûlée à 5 €", 20', '"Pâté en croûte à 7 €", 24'),
}
ADOPTED = ("src/retry.py", "2**attempt", "10**attempt")
CAPTURED = ("src/client.py", "TIMEOUT = 5", "TIMEOUT = 60")
REVERTED = ("src/cache.py", "ttl=30", "ttl=3600")
# These two edits failed and are still in their files. The service has yet to read the second one's events.
WATCHED = ("src/queue.py", "limit=100", "limit=9000")
STAGED = ("src/batch.py", "chunk=64", "chunk=4096")
STAGED_PROMPT = "Make the flush of rows faster"


def put(root, path, old="", new=""):
    """Write a source file in its own encoding, with or without an edit."""
    write(root, {path: SOURCES[path].replace(old, new).encode(ENCODINGS.get(path, "utf-8"))})


def start(root):
    """The sources and a reverted commit. The dates are fixed, so the commits always have the same hashes."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2025-01-02T03:04:05Z")
    with patch.dict(os.environ, dates):
        new_repository(root)
        for path in SOURCES:
            put(root, path)
        commit(root, "Add the sources")
        put(root, *REVERTED)
        commit(root, "Cache for an hour")
        git(root, "revert", "--no-edit", "HEAD")
    return root


def baseline_name(root, path):
    return hashlib.sha256(os.fsencode(root / path)).hexdigest()[:24]


def restore_shared(root):
    for file in (DATA / "shared").iterdir():
        name = ".gitattributes" if file.name == "gitattributes" else file.name
        write(root, {f".claude/{name}": file.read_bytes()})
    return root


def restore(root, inbox=False):
    """The project as the release left it yesterday.

    Captured state expires after 14 days and the action log after 30, so their times are moved forward.
    """
    restore_shared(start(root))
    put(root, *WATCHED)
    made_at = load("answers.json")["made_at"]
    days = int((time.time() - made_at) // DAY) - 1

    def recent(text):
        def seconds(found):
            return str(int(found[0]) + days * DAY) if abs(int(found[0]) - made_at) < DAY else found[0]

        def day(found):
            return str(date.fromisoformat(found[0]) + timedelta(days))

        return re.sub(r"\d{4}-\d\d-\d\d", day, re.sub(r"(?<![\w.])\d{10}\b", seconds, text))

    store = root / ".git" / "labbook"
    store.mkdir(mode=0o700)
    for file in filter(Path.is_file, (DATA / "store").rglob("*")):
        name, data = file.relative_to(DATA / "store").as_posix(), file.read_bytes()
        if file.parent.name == "baselines":
            name = f"capture/baselines/{baseline_name(root, unquote(file.stem))}"
        elif name.startswith("events/") and not inbox:
            continue
        elif name != "journal.jsonl":
            filled = recent(data.decode()).replace(PLACEHOLDER, json.dumps(str(root))[1:-1])
            name, data = recent(name), filled.encode()
        write(store, {name: data})
    if inbox:
        put(root, *STAGED)
    return root


def load(name):
    return json.loads((DATA / name).read_bytes())


def answer(root, *arguments):
    return json.loads(labbook(root, *arguments, "--json").stdout)


def exported(root):
    return [json.loads(line) for line in labbook(root, "export").stdout.splitlines()]
