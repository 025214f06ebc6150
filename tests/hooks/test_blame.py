"""Who is blamed for a red check. The checks really run, and the hook runs in this process."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from labbook.capture import evidence
from tests.benchmarks.in_process import service_in
from tests.driver import commit, git, write
from tests.hooks.conftest import Claude

SHOP = """\
def total(prices):
    return sum(prices)


def shipping(weight):
    return 4 + weight


def label(name):
    return name.strip()
"""
TESTS = """\
from shop import *
from tax import *


def test_total():
    assert total([1, 2]) == 3


def test_shipping():
    assert shipping(1) == 5


def test_tax():
    assert tax(100) == 20
"""
RED = "\n\ndef test_label():\n    assert label(' a') == 'A'\n"
TAX = "def tax(amount):\n    return amount // 5\n"
BREAK = ("shop.py", "sum(prices)", "max(prices) * len(prices)")
MEND = ("shop.py", "name.strip()", "name.strip().upper()")
HARMLESS = ("shop.py", "4 + weight", "int(weight) + 4")
BREAK_TAX = ("tax.py", "amount // 5", "round(amount * 0.07)")


class Agent(Claude):
    def __init__(self, service, session="one"):
        super().__init__(Path(service.project.root), session)
        self.service = service

    def send(self, event, **fields):
        return self.service.hook(
            {"session_id": self.session, "cwd": str(self.root), "hook_event_name": event, **fields}
        )

    def other(self, session="two"):
        return Agent(self.service, session)

    def run(self, command="pytest -q", meanwhile=lambda: None):
        """Returns what the hook said."""
        self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {
            **os.environ,
            "PATH": path,
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        env |= {"PYTEST_ADDOPTS": "-p no:cacheprovider", "PYTHONPATH": str(self.root)}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, shell=True, cwd=self.root, env=env, text=True, timeout=60, **streams)
        meanwhile()
        return self.ended(command, done.stdout, done.returncode)

    def undo(self, path, old, new):
        assert self.edit(path, new, old) is None

    def tries(self, *edit, check="pytest -q"):
        assert self.edit(*edit) is None
        said = self.run(check)
        self.undo(*edit)
        return said

    def ask(self, operation, **arguments):
        return self.service.ask({"op": operation, "args": arguments, "root": str(self.root)})["result"]

    def log(self, change, outcome, component="shop.py"):
        self.ask("log_trial", component=component, change_description=change, outcome=outcome)
        return self.trials()[-1]

    def trials(self):
        return [each for each in self.service.records() if each.kind == "trial"]

    def grades(self):
        return [(each.component, each.grade) for each in self.trials()]

    @property
    def note(self):
        return self.answer.get("additionalContext", "")


def _start(repo, tests):
    write(repo, {"shop.py": SHOP, "tax.py": TAX, "test_shop.py": tests})
    commit(repo)
    with service_in(repo) as service:
        agent = Agent(service)
        agent.send("SessionStart", source="startup")
        yield agent


@pytest.fixture
def green(repo):
    yield from _start(repo, TESTS)


@pytest.fixture
def red(repo):
    yield from _start(repo, TESTS + RED)


def test_a_dead_end_is_denied_with_its_evidence_and_keeps_its_diff(green):
    green.run()
    green.tries(*BREAK)
    denial = green.other().edit(*BREAK)
    assert "test_shop.py::test_total passed without this edit and failed with it" in denial
    [trial] = green.trials()
    assert "+    return max(prices) * len(prices)" in green.service.app.capture.diffs.of(trial.id)


def test_a_failure_with_nothing_to_compare_is_doubtful_until_a_later_run_decides(green):
    green.tries(*BREAK)
    [doubtful] = green.trials()
    assert (doubtful.grade, doubtful.failed) == ("doubtful", False)
    green.run()
    [proven] = green.trials()
    assert (proven.id, proven.grade) == (doubtful.id, "dead_end")


def test_a_doubtful_edit_goes_through_with_a_note(green):
    green.tries(*BREAK)
    later = green.other()
    assert later.edit(*BREAK) is None
    assert "not known to be a dead end" in later.note


def test_a_test_that_is_red_without_the_edit_clears_it(red):
    red.tries(*HARMLESS)
    assert red.grades() == [("shop.py", "doubtful")]
    red.run()
    assert red.grades() == []
    for agent in (red, red.other()):
        assert (agent.edit(*HARMLESS), agent.note) == (None, "")
        agent.undo(*HARMLESS)


def test_one_more_red_test_is_blamed_and_the_old_one_is_not(red):
    red.run()
    said = red.tries(*BREAK)
    assert "red anyway: test_shop.py::test_label" in said
    assert "1 other failure" in said
    assert "test_total passed without" in red.edit(*BREAK)


def test_mending_one_of_two_red_tests_is_no_dead_end_on_any_branch(red):
    write(red.root, {"tax.py": TAX.replace("5", "4")})
    commit(red.root)
    red.run("git branch start; git checkout -qb fix; pytest -q")
    red.edit(*MEND)
    red.run()
    red.run("git commit -qam Mend && git checkout -q start")
    red.run("git merge -q --squash fix")
    assert MEND[2] in (diff := git(red.root, "diff", "--cached"))
    assert red.ask("check_staged", diff=diff + "\n")["verdict"] == "CLEAR"
    assert red.grades() == []


@pytest.mark.parametrize(
    "commands",
    [
        ["pytest -q", "git stash", "pytest -q", "git stash pop"],
        ["pytest -q; git stash; pytest -q; git stash pop"],
    ],
)
def test_a_stash_shows_that_a_test_is_red_anyway(red, commands):
    red.edit(*HARMLESS)
    said = [red.run(command) for command in commands]
    red.edit("tax.py", "amount // 5", "amount * 2 // 10")
    assert "red anyway: test_shop.py::test_label" in "".join((*said, red.run()))
    red.run("git checkout -- .")
    assert red.grades() == []


def test_a_stash_is_evidence_against_an_edit_that_is_then_given_up(green):
    green.edit(*BREAK)
    green.run("pytest -q; git stash; pytest -q; git stash pop")
    assert green.grades() == []
    green.run("git checkout shop.py")
    assert green.grades() == [("shop.py", "dead_end")]


def test_a_reset_by_someone_else_is_not_giving_up(green):
    green.run()
    green.edit(*BREAK)
    green.run()
    write(green.root, {"shop.py": SHOP})
    assert green.grades() == [("shop.py", "doubtful")]
    assert green.other().edit(*BREAK) is None


@pytest.mark.parametrize(
    "command, output",
    [
        ("./gradlew test", "ERROR: JAVA_HOME is not set and no 'java' command could be found in your PATH."),
        (
            "tox -e py37",
            "py37: skipped because could not find python interpreter with spec(s): py37\n  py37: SKIP",
        ),
        (
            "pytest -q",
            "ImportError while loading conftest 'conftest.py'.\nconftest.py:1: in <module>\n    import tokenize_rt\n"
            "E   ModuleNotFoundError: No module named 'tokenize_rt'",
        ),
        (
            "pytest -q",
            'ERROR test_shop.py::test_total - psycopg2.OperationalError: connection to server at "localhost", '
            "port 5432 failed: Connection refused\n=== 1 error in 0.1s ===",
        ),
    ],
)
def test_the_environment_is_not_the_edit_s_fault(green, command, output):
    green.bash(command, "=== 3 passed in 0.01s ===")
    green.edit(*HARMLESS)
    green.bash(command, output, 1)
    green.undo(*HARMLESS)
    assert green.grades() == []


def test_a_missing_module_that_the_edit_imports_is_its_fault(green):
    green.run()
    green.tries("shop.py", "return sum(prices)", "import not_here\n    return not_here.add(prices)")
    assert green.grades() == [("shop.py", "dead_end")]


def test_the_right_edit_with_its_import_forgotten_goes_through_with_the_import(green):
    green.run()
    green.edit("shop.py", "sum(prices)", "math.fsum(prices)")
    green.run()
    green.edit("shop.py", "math.fsum(prices)", "sum(list(prices))")
    green.run()
    green.edit("shop.py", "def total", "import math\n\n\ndef total")
    assert green.edit("shop.py", "sum(list(prices))", "math.fsum(prices)") is None


def test_a_slip_that_was_undone_gets_a_note_only_as_it_was(green):
    slip = ("shop.py", "sum(prices)", "math.fsum(prices)")
    green.run()
    green.tries(*slip)
    assert green.edit(*slip) is None
    assert "NameError" in green.note
    green.undo(*slip)
    green = green.other()
    green.edit("shop.py", "def total", "import math\n\n\ndef total")
    assert (green.edit(*slip), green.note) == (None, "")


@pytest.mark.parametrize(
    ("then", "grade"),
    [("max(prices) * len(prices) - 1", "doubtful"), ("max(prices) + min(prices)", "dead_end")],
)
def test_an_edit_that_is_built_on_was_not_given_up(green, then, grade):
    green.run()
    green.edit(*BREAK)
    green.run()
    green.edit("shop.py", BREAK[2], then)
    green.run()
    assert green.grades() == [("shop.py", grade)]


def test_a_failure_is_not_tied_to_another_agent_s_edit(green):
    second = green.other()
    green.run()
    second.edit(*HARMLESS)
    green.edit(*BREAK_TAX)
    green.run()
    second.run("pytest -q -k shipping")
    green.undo(*BREAK_TAX)
    second.undo(*HARMLESS)
    assert green.grades() == [("tax.py", "dead_end")]


def test_an_edit_made_while_the_check_ran_is_not_blamed(green):
    green.run()
    green.edit(*BREAK_TAX)
    green.run(meanwhile=lambda: green.edit(*HARMLESS))
    green.undo(*HARMLESS)
    green.undo(*BREAK_TAX)
    assert green.grades() == [("tax.py", "dead_end")]


def test_a_new_test_that_fails_does_not_blame_the_edit_made_with_it(green):
    green.run()
    green.edit("test_shop.py", "== 20\n", "== 20\n" + RED)
    green.tries(*HARMLESS)
    assert green.other().edit(*HARMLESS) is None


def test_a_build_that_passes_leaves_a_failed_test_standing(green):
    green.bash("go test ./...", "ok  \tshop\t0.002s")
    green.edit(*BREAK)
    green.bash(
        "go test ./...", "--- FAIL: TestTotal (0.00s)\n    a_test.go:9: got 4\nFAIL\nFAIL\tshop\t0.002s", 1
    )
    green.bash("go build ./cmd/inspect")
    green.undo(*BREAK)
    assert green.grades() == [("shop.py", "dead_end")]


def test_a_script_is_a_check_when_it_dies_in_the_edited_file(green):
    green.write("repro.py", "import shop\nprint(shop.total([]))\n")
    green.run("python repro.py")
    green.tries(*HARMLESS, check="python repro.py")
    assert green.grades() == []
    green.tries(*BREAK, check="python repro.py")
    assert green.grades() == [("shop.py", "dead_end")]


def test_a_dead_end_that_passes_later_is_cleared(green):
    green.run()
    green.tries(*BREAK_TAX)
    green.edit("test_shop.py", "== 20", "== 7")
    assert green.edit(*BREAK_TAX)
    assert green.edit(*BREAK_TAX) is None
    green.run()
    assert green.grades() == []


def test_an_edit_that_resembles_a_dead_end_gets_a_note(green):
    green.run()
    green.tries("shop.py", "return sum(prices)", "return None")
    assert green.edit("shop.py", "return sum(prices)", "return") is None
    assert "resembles" in green.note


def test_a_third_version_against_one_error_is_named_once(red):
    red.run()
    said, old = [], "name.strip()"
    for new in ("name.lstrip()", "name.strip().lower()", "name[1:]", "name.replace(' ', '')"):
        red.edit("shop.py", old, new)
        said.append("versions of the code" in (text := red.run()) and text)
        old = new
    assert [bool(each) for each in said] == [False, False, True, False]
    assert "lstrip" in said[2]


def test_the_same_failing_command_is_named_once_and_polling_never(red):
    assert ["nothing was changed" in red.run() for _ in range(3)] == [False, True, False]
    assert [red.bash("sleep 5; gh pr checks 7", "build\tpending", 8) for _ in range(3)] == [""] * 3


def test_a_trial_about_something_else_adopts_nothing(green):
    green.run()
    green.tries(*BREAK)
    green.log("Switch to a FIFO queue", "failure")
    green.log("Switch to a FIFO queue", "success")
    assert len(green.trials()) == 3
    assert "max(prices)" in green.other().edit(*BREAK)


def test_an_adopted_attempt_keeps_its_quote_and_its_files_private(green):
    green.run()
    for edit in (BREAK, BREAK_TAX):
        green.edit(*edit)
    green.run()
    green.run("git checkout -- .")
    trial = green.log("Estimate the total from the highest of the prices", "reverted")
    assert green.trials() == [trial]
    assert (list(trial.files), set(trial.fingerprint)) == (["tax.py"], {"shop.py", "tax.py"})
    assert "max(prices)" in green.other().edit(*BREAK)
    shared = "".join(
        file.read_text(encoding="utf-8") for file in (green.root / ".claude").rglob("*") if file.is_file()
    )
    assert "highest of the prices" in shared
    assert "max(prices)" not in shared


def test_an_edit_that_passed_and_is_logged_as_reverted_is_denied(green):
    slower = ("shop.py", "sum(prices)", "sum(sorted(prices))")
    green.tries(*slower)
    green.log("Sort before summing, which is slower", "reverted")
    assert "slower" in green.other().edit(*slower)


def test_an_attempt_belongs_to_the_session_that_was_active(green):
    green.ask("start_session", name="Faster totals")
    green.run()
    green.edit(*BREAK)
    green.run()
    green.ask("start_session", name="Something else")
    green.undo(*BREAK)
    first, _ = (each.id for each in green.service.records() if each.kind == "session")
    assert [each.session_id for each in green.trials()] == [first]


def test_a_rejected_dead_end_stays_rejected(green):
    green.run()
    green.tries(*BREAK)
    green.ask("memory_update", id=green.trials()[0].id, confirm=False)
    green.other().tries(*BREAK)
    assert green.trials()[0].is_rejected


def test_a_test_that_was_written_wrong_and_taken_out_is_no_dead_end(green):
    green.run()
    green.tries("test_shop.py", "== 20\n", "== 20\n" + RED)
    assert green.grades() == []


def test_a_test_that_was_just_written_is_not_called_red_anyway(green):
    green.edit("test_shop.py", "== 20\n", "== 20\n" + RED)
    green.run()
    assert green.tries(*HARMLESS) == ""


def test_an_attempt_is_not_described_as_replacing_one_that_was_undone_before_it(green):
    green.run()
    for line in ("prices = list(prices)", "prices = prices[:1]"):
        green.tries("shop.py", "    return sum", f"    {line}\n    return sum")
    assert [each.change_description for each in green.trials()] == ["Add `prices = prices[:1]`"]


PASSES = "=== 3 passed in 0.1s ==="


def _fails(test, error="assert 4 < 1"):
    return f"FAILED test_shop.py::{test} - {error}\n=== 1 failed, 2 passed in 0.1s ==="


@pytest.mark.parametrize(
    "cause",
    [
        lambda agent: agent.other().edit(*BREAK_TAX),
        lambda agent: agent.bash("rm rates.csv", really=True),
        lambda agent: agent.edit("tax.py", "def tax", "from rates import *\n\n\ndef tax"),
        lambda agent: agent.write("conftest.py", "import tax\n\ntax.tax = abs\n"),
        lambda agent: agent.bash("pip install -U numpy", "Successfully installed numpy-2.0"),
        lambda agent: [agent.bash("pytest -q", *run) for run in ((_fails("test_tax", "Late"), 1), (PASSES,))],
    ],
    ids=["another agent", "a deletion", "an import", "a fixture", "an install", "a flaky test"],
)
def test_an_edit_is_only_doubtful_if_something_else_can_explain_the_failure(green, cause):
    write(green.root, {"rates.csv": "5\n"})
    commit(green.root)
    green.passes()
    cause(green)
    green.edit(*HARMLESS)
    green.bash("pytest -q", _fails("test_tax"), 1)
    green.undo(*HARMLESS)
    assert green.grades() == [("shop.py", "doubtful")]


def test_runs_with_other_variables_prove_nothing(green):
    green.passes()
    green.edit(*HARMLESS)
    green.bash("DB=mysql pytest -q", _fails("test_tax"), 1)
    green.undo(*HARMLESS)
    assert green.grades() == [("shop.py", "doubtful")]


@pytest.mark.parametrize("fix_first", [True, False])
def test_a_run_that_passed_by_a_fix_elsewhere_proves_nothing(red, fix_first):
    for edit in (MEND, HARMLESS) if fix_first else (HARMLESS, MEND):
        red.tries(*edit)
    assert red.grades() == [("shop.py", "doubtful")]


def test_a_whole_run_is_evidence_for_one_that_picks_tests_by_name(green):
    green.run()
    green.tries(*BREAK, check="pytest test_shop.py -k total")
    assert green.grades() == [("shop.py", "dead_end")]


def test_a_dead_end_outlasts_the_checks_that_are_kept(green, monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_CHECKS", 3)
    green.run()
    green.tries(*BREAK)
    for _ in range(8):
        green.bash("mypy", "Success: no issues found in 3 source files")
    assert green.other().edit(*BREAK)
    assert len(green.service.app.capture._trees[str(green.root)].checks) == 5


def test_a_dead_end_stands_when_someone_else_brings_it_back_for_a_while(green):
    green.run()
    green.tries(*BREAK)
    for text in (SHOP.replace(*BREAK[1:]), SHOP):
        write(green.root, {"shop.py": text})
        assert green.grades() == [("shop.py", "dead_end")]


def test_a_conversation_gives_up_its_subagent_s_edit(green):
    subagent = green.other("one")
    subagent.send = partial(subagent.send, agent_id="helper")
    green.run()
    subagent.edit(*BREAK)
    green.run()
    green.undo(*BREAK)
    assert green.grades() == [("shop.py", "dead_end")]


def test_a_forgotten_dead_end_leaves_none_of_its_words(green):
    def holders():
        files = (each for each in Path(green.service.project.store).rglob("*") if each.is_file())
        return [each for each in files if b"zebrafish" in each.read_bytes()]

    green.run()
    green.tries("shop.py", "sum(prices)", "prices.zebrafish")
    [trial] = green.trials()
    assert holders()
    green.ask("memory_forget", id=trial.id)
    assert holders() == []


def test_a_syntax_error_that_stops_pytest_s_collection_is_a_slip(green):
    green.run()
    green.tries("shop.py", "sum(prices)", "sum(prices) +* 2")
    [trial] = green.trials()
    assert (trial.grade, "SyntaxError" in trial.error_summary) == ("doubtful", True)


def test_a_test_that_was_red_before_and_another_edit_mends_is_no_proof(red):
    red.run()
    red.edit("shop.py", "name.strip()", "name[1:] + '!'")
    red.run()
    red.edit("shop.py", "name[1:] + '!'", MEND[2])
    red.run()
    assert red.grades() == [("shop.py", "doubtful")]


def test_removing_a_script_does_not_turn_a_mended_edit_into_a_dead_end(green):
    green.write("repro.py", "import shop\nprint(shop.total([]))\n")
    green.run("python repro.py")
    green.edit(*BREAK)
    green.run("python repro.py")
    green.edit("shop.py", BREAK[2], f"{BREAK[2]} if prices else 0")
    green.run("rm repro.py")
    assert green.grades() == [("shop.py", "doubtful")]
