"""Makes data/ with the release: `python tests/release/make.py FOLDER`, where FOLDER is its unpacked source.

The data stands for what users already have. Make it again only to add to it, and only with the release.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import get_args
from urllib.parse import quote

# From here on, `labbook` and `tests` are the release's, in this process and in those that it starts.
RELEASE = str(Path(sys.argv[1]).resolve())
sys.path.insert(0, RELEASE)
os.environ.update(PYTHONPATH=RELEASE, LABBOOK_HOOK_SECONDS="20")

import project  # noqa: E402
import surface  # noqa: E402
from labbook.project import find_project  # noqa: E402
from labbook.service.client import Client  # noqa: E402
from labbook.service.operations.browse import Shelf  # noqa: E402

from labbook.web.app import _CHANGES, make_app  # noqa: E402
from tests.driver import Direct, commit, git, labbook, write  # noqa: E402
from tests.hooks.conftest import Claude  # noqa: E402

KEPT = ("journal.jsonl", "clone", "salience.json", "capture", "actions", "events")


def log_by_hand(root, lab):
    git(root, "switch", "-q", "-c", "side")
    lab.trial("src/cache.py", "Shard the cache by tenant")
    commit(root)
    git(root, "switch", "-q", "main")

    closed = lab.start_session(name="Pool timeouts", description="Requests wait under load")["session_id"]
    earlier = None
    for path, (old, new) in project.LOGGED.items():
        project.put(root, path, old, new)
        told = {
            "error_summary": "Timed out after 30 s",
            "key_learning": "Not the cause",
            "rationale": "A guess",
        }
        earlier = lab.trial(path, f"Use {new} for {old}", related_trial_id=earlier, **told)
        project.put(root, path)
    lab.trial("src/db.py::connect", "Close idle connections", "success", component_type="function")
    lab.resolve_session(session_id=closed, resolution="Idle connections leaked")
    lab.start_session(name="Slow checkout")
    wrong = lab.trial("POST /checkout", "Compress the replys", "partial", component_type="endpoint")
    lab.correct(record_id=wrong, values={"change_description": "Compress the replies"})
    lab.share_record(record_id=lab.trial("web/cart.ts", "Memoize the total", "reverted", private=True))
    lab.trial("worker/pool.go", "Pin workers to cores", private=True)
    lab.forget(record_id=lab.trial("src/db.py", "Ask the zanzibar replica"))

    decide = partial(lab.log_decision, rationale="Measured under load")
    first = decide(decision="Keep sessions in memory", component="src/db.py")["decision_id"]
    decide(decision="Store sessions in Postgres", component="src/db.py", supersedes_id=first)
    decide(decision="Use Redis for the job queue")
    decide(decision="Use RabbitMQ for the job queue")

    lab.log_env_fact(key="test", value="pytest", category="cli")
    lab.log_env_fact(key="test", value="pytest -q", category="cli")
    lab.log_env_fact(key="dumps", value="/srv/dumps", category="paths")
    lab.log_env_fact(key="port", value="8080", category="ports")
    lab.log_env_fact(key="port", remove=True)

    lab.memory_store(kind="knowledge", text="The pool is per process", tags=["db"], components=["src/db.py"])
    lab.memory_store(kind="question", text="Why is the first request slow?")
    lab.memory_store(kind="resolved", text="The flaky login test needed a fixed clock")
    lab.memory_store(kind="todo", text="Add a pool metric", priority=1, branch="metrics")
    lab.memory_update(id=lab.memory_store(kind="todo", text="Find the leak")["id"], status="done")
    skill = lab.memory_store(kind="skill", text="Profile", trigger="A slow page", approach="Run py-spy")["id"]
    lab.memory_update(id=skill, improve="Warm the cache first", reinforce=True)


def work_with_hooks(root, lab):
    claude = Claude(root)
    claude.send("UserPromptSubmit", prompt="Fix the slow fetch. We decided to keep the timeout short.")
    for path, old, new in (project.CAPTURED, project.ADOPTED):
        claude.dead_end(old, new, path)
    lab.trial(project.ADOPTED[0], "Back off by 10**attempt", "reverted", key_learning="Waits too long")
    assert claude.edit(*project.CAPTURED), "the guard let a dead end through"
    claude.edit(*project.WATCHED)
    claude.fails()
    lab.run_upkeep(close_episodes=True)


def stage_without_a_service(root):
    """The hooks for a prompt and for a check would start the service, so their events are staged directly."""
    from labbook.hooks import events
    from labbook.store.staging import stage

    place, shared = find_project(str(root)), {"context": "two/", "branch": "main"}
    stage(place, {"kind": "prompt", **events.prompt_event(project.STAGED_PROMPT), **shared})
    Claude(root, "two").edit(*project.STAGED, ask=False)
    failed = {
        "hook_event_name": "PostToolUseFailure",
        "tool_input": {"command": "pytest -q"},
        "cwd": str(root),
        "error": "Exit code 1\nFAILED tests/test_batch.py::test_flush - MemoryError\n=== 1 failed in 0.1s ===",
    }
    stage(place, {"kind": "command", **events.command_event(failed, place), **shared})


def keep(root):
    store = root / ".git" / "labbook"
    baselines = {project.baseline_name(root, path): quote(path, safe="") for path in project.SOURCES}
    for file in filter(Path.is_file, store.rglob("*")):
        name = file.relative_to(store)
        if name.parts[0] in KEPT:
            if file.parent.name == "baselines":
                name = name.with_name(f"{baselines[file.name]}.bin")
            data = file.read_bytes().replace(os.fsencode(root), project.PLACEHOLDER.encode())
            write(project.DATA / "store", {name: data})
    for file in (root / ".claude").iterdir():
        write(project.DATA / "shared", {file.name.lstrip("."): file.read_bytes()})


def save(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False)
    write(project.DATA, {name: f"{text}\n"})


def main(folder):
    shutil.rmtree(project.DATA, ignore_errors=True)
    write(project.DATA, {".gitattributes": "* -text\n"})
    root = project.start(folder / "shop")
    with closing(Direct(Client(partial(find_project, str(root))))) as lab:
        log_by_hand(root, lab)
        lab.import_git()
        work_with_hooks(root, lab)
        routes = {
            each.path: sorted(getattr(each, "methods", ["GET"])) for each in make_app(lab.client, "").routes
        }
    answers = {"made_at": int(time.time()), "records": project.exported(root)}
    answers["read"] = surface.readings(root, answers["records"])
    labbook(root, "stop")
    stage_without_a_service(root)
    keep(root)
    save("answers.json", answers)

    root = project.restore(folder / "again" / "shop")
    try:
        offered = {**surface.declared(root), "answers": surface.answer_keys(root)}
    finally:
        labbook(root, "stop")
    save("surface.json", {**offered, "routes": routes, "changes": _CHANGES, "shelves": get_args(Shelf)})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve())
