"""The rules that need no store."""

from labbook.episodes.digest import Action, digest, group
from labbook.episodes.stated_decisions import seems_to_replace, stated_decisions
from labbook.episodes.workflows import Workflow, mine, steps_of
from labbook.notebook.records import moment


def action(seconds, **fields):
    return Action(**{"at": moment(1e9 + seconds), "kind": "prompt", "root": "/a", "branch": "main", **fields})


def test_grouping_follows_pauses_branches_and_work_trees():
    actions = [
        action(0),
        action(299),
        action(300, root="/b"),
        action(301, branch=""),
        action(302),
        action(303, branch="fix"),
        action(603, branch="fix"),
    ]
    found = [[actions.index(each) for each in episode] for episode in group(actions)]
    assert found == [[0, 1, 3, 4], [2], [5], [6]]


def test_a_summary_tells_what_was_asked_done_and_found():
    check = {"kind": "command", "subject": "pytest -q", "names": ["pytest"]}
    found = digest(
        [
            action(0, subject="yes"),
            action(1, subject="Fix `backoff` in src/retry.py. It must not sleep over a minute."),
            action(2, **check, outcome="failed", error="Timeout"),
            action(3, kind="edit", subject="src/db.py"),
            action(4, **check, outcome="passed"),
            action(5, kind="command", names=["git commit"]),
        ]
    )
    assert found.summary == (
        "Asked: Fix `backoff` in src/retry.py. It must not sleep over a minute. Edited src/db.py. "
        "Ran pytest -q, git commit. pytest -q passed after it had failed: Timeout."
    )
    assert found.entities == [
        "file:src/db.py",
        "file:src/retry.py",
        "component:backoff",
        "constraint:It must not sleep over a minute",
    ]


def test_only_what_the_user_settles_is_a_decision():
    settled = [
        "We decided to keep sessions in Redis.",
        "Let’s go with SQLite for the queue.",
        "From now on, run ruff before each commit.",
        "Decision: timestamps are UTC",
        "Never log request bodies.",
    ]
    assert stated_decisions(f"Thanks. {each}" for each in settled) == [x.replace("’", "'") for x in settled]
    assert not stated_decisions(
        [
            "Have we decided to use Redis?",
            "Maybe we'll go with Redis.",
            "If we decided to use Redis, it would be slow.",
            "Never mind the tests.",
            "Always fails on the second run.",
            "Let's use a print for now.",
            "Fix the add function",
            "The README says:\n> We decided to drop Windows.\n```\nalways use tabs here\n```",
        ]
    )


def test_a_replacement_needs_a_conflict_and_not_just_likeness():
    replacing = [
        ("Use SQLite for the job queue", "Use Redis for the job queue"),
        ("Use httpx instead of requests", "All HTTP calls go through requests"),
        ("Store sessions in Postgres", "Store sessions in Redis"),
        ("The pool size is 50", "The pool size is 10"),
        ("Never retry failed payments", "Always retry failed payments"),
        ("Disable the query cache", "Enable the query cache"),
    ]
    both_hold = [
        ("Use Redis for the job queue", "Use Redis for sessions"),
        ("Use Redis for the job queue", "Use Redis for the job queue"),
        ("Store sessions in Redis", "Store uploads in S3"),
        ("The read timeout is 30", "The connect timeout is 5"),
        ("Use httpx instead of requests", "Prefer httpx rather than requests"),
        ("Never log passwords", "Never log tokens"),
    ]
    assert [pair for pair in replacing if not seems_to_replace(*pair)] == []
    assert [pair for pair in both_hold if seems_to_replace(*pair)] == []


def test_mining_counts_episodes_and_keeps_the_whole_run():
    names = ["Read", "alembic", "ls", "pytest", "pytest", "mcp__labbook__log_trial", "git commit"]
    steps = steps_of([action(0, kind="edit"), *(action(0, kind="tool", names=[each]) for each in names)])
    assert steps == ["Edit", "alembic", "pytest", "git commit"]
    assert mine([steps * 5]) == []
    assert mine([steps, ["make", *steps], ["Edit", "make"]]) == [Workflow(tuple(steps), 2)]
