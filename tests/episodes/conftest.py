"""A real app in the test's own process, with events staged as of any time."""

import json
import time
from itertools import count

import pytest

from labbook.base.project import find_project
from labbook.base.settings import user_file
from labbook.operations import OPERATIONS
from labbook.operations.app import App
from labbook.operations.context import Context

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
HOUR = 3600
_numbers = count()


def prompt(text):
    return {"kind": "prompt", "text": text}


def edit(path):
    return {"kind": "edit", "tool": "Edit", "path": path, "patch": []}


def ran(*programs):
    return {"kind": "command", "programs": list(programs)}


def check(outcome, error=""):
    run = {"runner": "pytest", "command": "pytest -q", "outcome": outcome, "error": error}
    return {**ran("pytest"), "run": run}


def configure(**settings):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()), encoding="utf-8")


def stage(root, *events, ago=0, branch="main", session="one"):
    """Returns the files, by path."""
    folder = root / ".git" / "labbook" / "events"
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for event in events:
        at = time.time() - ago
        body = {"root": str(root), "at": at, "branch": branch, "context": f"{session}/", **event}
        file = folder / f"{int(at * 1e9):020}-{next(_numbers):06}.json"
        files[file] = json.dumps(body).encode()
        file.with_suffix(".part").write_bytes(files[file])
        file.with_suffix(".part").rename(file)
    return files


class Bench:
    def __init__(self, root):
        self.root = root
        (root / ".git" / "labbook").mkdir(exist_ok=True)
        self.app = App(find_project(str(root)))

    def restart(self):
        self.app.close()
        self.app = App(self.app.store.project)

    def call(self, operation, **arguments):
        context = Context(self.app, self.app.writer())
        return OPERATIONS[operation].run(context, arguments)

    def stage(self, *events, **options):
        return stage(self.root, *events, **options)

    def status(self):
        return self.call("episode_status")

    def episodes(self):
        self.status()
        return sorted(self.app.store.memory.episodes.values(), key=lambda each: each.started_at)

    def notes(self, kind):
        return [each for each in self.app.store.memory.notes if each.note_kind == kind]

    def actions(self):
        log = self.app.episodes.actions
        return [each.text for day in log.days() for each in log.on(day)]


@pytest.fixture
def bench(repo):
    made = Bench(repo)
    yield made
    made.app.close()
