"""Numbers on trials, and a session's goal."""

import json
import random
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from labbook import InputError, Notebook
from labbook.notebook.log import render_log
from labbook.notebook.memory import Memory
from labbook.notebook.records import Amendment, Tombstone
from labbook.notebook.text import trial_line
from tests.driver import ToolFailed, everything_written, labbook, new_repository
from tests.tools.notes import Notes, log_of, shared_text

LOWER = {"goal_metric": "p50", "goal_direction": "lower"}
TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1Ab"
TUNING = Path(__file__).resolve().parents[1] / "examples" / "tuning"


def trials_in(root):
    return [each for each in map(json.loads, shared_text(root).splitlines()) if each["kind"] == "trial"]


def test_every_answer_compares_with_the_baseline_and_the_best(agent, repo):
    agent.start_session(name="Slow lookups", **LOWER)

    def log(change, outcome, **metrics):
        logged = agent.log_trial(
            component="src/db.py", change_description=change, outcome=outcome, metrics=metrics
        )
        return logged["trial_id"], logged["message"]

    assert "p50 40 (the baseline), mb 10 (the baseline)" in log("As it is", "success", mb=10, p50=40)[1]
    best, said = log("Cache the rows", "success", p50=20, mb=12.5)
    assert "p50 20 (50% better than baseline 40; the best so far), mb 12.5 (25% above baseline 10)" in said
    log("Skip the lock", "failure", p50=1)
    worse = f" 30 (25% better than baseline 40; 50% worse than best 20 in #{best})"
    assert worse in log("Sort the keys", "failure", p50=30)[1]
    assert "The session's goal is p50, which this trial lacks" in log("Misspelt", "partial", p05=3)[1]
    for text in (agent.get_briefing(), agent.check("db.py", "Sort the keys"), log_of(repo)):
        assert worse in text
    for text in (agent.get_briefing(), log_of(repo)):
        assert f"; best 20 in #{best}, 50% better than baseline 40" in text
    assert agent.get_trial_chain(trial_id=best)[0]["metrics"] == {"p50": 20, "mb": 12.5}
    assert "mb 12.5 (25% above baseline 10)" in labbook(repo, "show", best).stdout

    before = set(log_of(repo).splitlines())
    log("Index the rows", "success", p50=10)
    [rewritten] = before - set(log_of(repo).splitlines())
    assert rewritten.startswith("_Target:_")
    with pytest.raises(ToolFailed, match="finite number for 'p50'"):
        log("Diverged", "failure", p50=float("nan"))


def test_bad_numbers_and_goals_are_refused(repo, direct):
    lab = direct(repo)
    for metrics, error in (
        *(({"p50": each}, "finite number for 'p50'") for each in (float("nan"), float("-inf"), 10**400)),
        *(({"p50": each}, "finite number for 'p50'") for each in (True, None, [1], "23", "23 us")),
        ({f"m{at}": at for at in range(1000)}, "1,000 values, and the limit is 20"),
        *(({name: 1}, "1 to 60 printable") for name in ("", "x" * 61, "a\n## b", "a\u202e", "\ud800")),
        ({"a": 1, " a": 2}, "'a' twice"),
        ({TOKEN: 1, TOKEN[:-1] + "c": 2}, "differ only in a secret"),
        *((each, "names with numbers") for each in ("fast", 3, [1, 2])),
    ):
        with pytest.raises(InputError, match=f"^metrics .*{error}.*Nothing was stored"):
            lab.trial("a.py", "x", metrics=metrics)
    for goal, error in (
        ({"goal_metric": "p50"}, "goal_direction is required"),
        ({"goal_direction": "lower"}, "goal_metric is required"),
        ({"goal_metric": "p50", "goal_direction": "faster"}, "'lower' or 'higher'"),
        ({**LOWER, "goal_metric": "x" * 61}, "1 to 60"),
    ):
        with pytest.raises(InputError, match=error):
            lab.start_session(name="x", **goal)
    assert lab.export() == []
    lab.trial("a.py", "x", metrics='{"errors": 0}')
    assert trials_in(repo)[0]["metrics"] == {"errors": 0}


def test_names_are_redacted_and_stay_text(repo, direct):
    lab = direct(repo)
    lab.start_session(name="x", goal_metric=TOKEN, goal_direction="Higher")
    lab.trial("a.py", "x", "success", metrics={TOKEN: 1, "<script>|`": 2})
    said = lab.log_trial(component="a.py", change_description="y", outcome="success", metrics={TOKEN: 2})
    assert "100% better" in said["message"]
    assert "redacted" in said["message"]
    lab.import_records(lines=[json.dumps(trials_in(repo)[0] | {"id": 5, "metrics": {TOKEN: 3}})])
    lab.correct(record_id=said["trial_id"], values={"metrics": f"{TOKEN}=4"})
    assert TOKEN.encode() not in everything_written(repo)
    assert "<script>" not in log_of(repo)


def test_numbers_are_corrected_shared_exported_and_forgotten(repo, direct, tmp_path):
    lab = direct(repo)
    session = lab.start_session(name="Slow lookups", **LOWER)["session_id"]
    first = lab.trial("a.py", "As it is", "success", metrics={"p50": 4000})
    hidden = lab.trial("a.py", "Cache", "success", metrics={"p50": 17.125}, private=True)
    last = lab.trial("a.py", "Sort", "success", metrics={"p50": 30})
    assert "17.125" not in log_of(repo)

    def card(number):
        return dict(lab.browse_record(record_id=number)["card"]["details"])

    assert ["metrics", "Metrics", "p50=4000"] in lab.browse_record(record_id=first)["form"]
    with pytest.raises(InputError, match="finite number"):
        lab.correct(record_id=first, values={"metrics": "p50=nan"})
    lab.correct(record_id=first, values={"metrics": "p50=40\r\nmb = 3\n"})
    assert card(last)["Measured"].startswith("p50 30 (25% better than baseline 40; 75% worse than best")
    shared = lab.share_record(record_id=hidden)["id"]
    assert f"best 17.125 in #{shared}" in log_of(repo)

    other = new_repository(tmp_path / "other")
    direct(other).import_records(lines=lab.export())
    assert f"best 17.125 in #{shared}, 57% better than baseline 40" in direct(other).get_briefing()

    lab.forget(record_id=shared)
    assert card(session)["Target"] == f"lower p50; best 30 in #{last}, 25% better than baseline 40"
    assert "17.125" not in log_of(repo) + shared_text(repo) + "".join(lab.export())
    lab.correct(record_id=session, values={"goal": "p50=higher"})
    assert card(last)["Measured"] == "p50 30 (25% worse than baseline 40, the best so far)"
    lab.correct(record_id=session, values={"goal": ""})
    assert card(last)["Measured"] == "p50 30 (25% below baseline 40)"


@pytest.mark.parametrize(
    ("baseline", "value", "reading"),
    [
        (0, 5, "5 (better than baseline 0"),
        (-10, -5, "-5 (50% better than baseline -10"),
        (0.912, 0.913, "0.913 (0.11% better than baseline 0.912"),
        (1_234_567, 1_234_567, "1234567 (equal to baseline 1234567"),
        (1e-300, 1e300, "1e+300 (better than baseline 1e-300"),
    ],
)
def test_awkward_values_read_well(baseline, value, reading):
    notes = Notes()
    session = notes.session(goal_metric="score", goal_direction="higher")
    for each in (baseline, value):
        notes.trial(session, "x", "success", metrics={"score": each})
    memory = notes.memory()
    assert f"score {reading}" in trial_line(memory.trials[-1], memory)


def test_comparisons_do_not_depend_on_the_order_of_arrival():
    for seed in range(20):
        chance, notes = random.Random(seed), Notes()
        session = notes.session(**LOWER)
        outcomes = chance.choices(("success", "failure", "partial"), k=8)
        trials = [notes.trial(session, "x", each, metrics={"p50": chance.randrange(9)}) for each in outcomes]
        notes.add(Tombstone, target_id=chance.choice(trials))
        notes.add(Amendment, target_id=chance.choice(trials), values={"outcome": "reverted"})
        notes.add(Amendment, target_id=chance.choice(trials), values={"metrics": {"mb": 1}})
        memory, arrived = Memory(), []
        for record in chance.sample(notes.records, len(notes.records)):
            memory.update([record])
            arrived.append(record)
            assert render_log(memory) == render_log(Memory(arrived)), seed


def test_run_reads_numbers_and_holds_them_to_the_goal(repo):
    labbook(repo, "session", "start", "Slow lookups", "--goal", "p50=lower")

    def run(output, *options, code=0):
        script = f"print({output!r}); print('.' * 300_000); raise SystemExit({code})"
        told = ("-m", output, "-c", "src/db.py", "--metric", r"p50=p50=(\S+) us$", *options)
        done = labbook(repo, "run", *told, "--", sys.executable, "-c", script, check=False)
        assert done.returncode == code
        trial = trials_in(repo)[-1]
        return trial["outcome"], trial.get("metrics", {}).get("p50"), done.stderr

    assert run("p50=9 us\np50=\x1b[1m1,200.5\x1b[0m us\r")[:2] == ("success", 1200.5)
    assert run("p50=1 us", code=1)[:2] == ("failure", 1)
    assert run("p50=2e2 us")[:2] == ("success", 200)
    assert run("p50=201 us")[:2] == ("failure", 201)
    assert trials_in(repo)[-1]["error_summary"] == "p50 got worse, at 201"
    assert run("p50=202 us", "--noise", "2")[:2] == ("partial", 202)
    assert run("p50=200 us")[:2] == ("partial", 200)
    for output, why in (("Done", "matches nothing"), ("p50=nan us", "no finite number")):
        outcome, value, said = run(output)
        assert (outcome, value) == ("partial", None)
        assert why in said


def test_falling_short_of_a_failed_baseline_is_no_dead_end():
    notes = Notes()
    session = notes.session(**LOWER)
    notes.trial(session, "Return early", "failure", metrics={"p50": 1})
    assert notes.memory().session_by_id[session].scores.outcome_of({"p50": 40}, 0) == "partial"


def test_the_terminal_refuses_bad_options_before_it_runs_anything(repo):
    run = ("run", "-m", "x", "-c", "a.py", "--metric")
    touch = ("--", sys.executable, "-c", "open('ran', 'w')")
    for arguments, error in (
        ((*run, "p50", *touch), "NAME=REGEX"),
        ((*run, "p50=(", *touch), "broken pattern"),
        ((*run, "=x", *touch), "1 to 60"),
        (("trial", "a.py", "x", "-o", "success", "--metric", "p50=fast"), "finite number"),
        (("session", "start", "x", "--goal", "p50"), "METRIC=lower"),
    ):
        done = labbook(repo, *arguments, check=False)
        assert done.returncode
        assert error in done.stderr
    assert not (repo / "ran").exists()
    assert "p50 2.5" in labbook(repo, "trial", "a.py", "x", "-o", "success", "--metric", "p50=2.5").stdout


def test_the_python_api_takes_any_real_number(repo):
    with Notebook(repo) as notebook:
        notebook.start_session("Train", goal_metric="accuracy", goal_direction="higher")
        notebook.log_trial("a.py", "As it is", "success", metrics={"accuracy": np.float32(0.5)})
        notebook.log_trial("a.py", "Wider", "success", metrics={"accuracy": Fraction(3, 4)})
        assert "accuracy 0.75 (50% better than baseline 0.5; the best so far)" in notebook.briefing()
        for value in (np.float32("nan"), np.True_, True, object()):
            with pytest.raises(InputError, match="finite number"):
                notebook.log_trial("a.py", "x", "failure", metrics={"accuracy": value})


def test_the_tuning_example_writes_the_log_beside_it(home):
    done = subprocess.run(
        [sys.executable, TUNING / "tune.py"], capture_output=True, encoding="utf-8", timeout=300, check=True
    )

    def trials(log):
        return re.findall(r"^- (\S+ \*\*.*\*\*)", log, re.MULTILINE)

    assert trials(done.stdout) == trials((TUNING / "experiment_log.md").read_text("utf-8"))
    assert "`bytes` " in done.stdout
    assert "bytes got worse" in done.stdout
