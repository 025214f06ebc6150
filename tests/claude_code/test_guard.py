"""An agent that never calls our tools is stopped from repeating a failure that it has forgotten."""

import json
import subprocess
import sys

from tests.claude_code.mock_api import call, say
from tests.driver import commit, write

SOURCE = "def total(prices):\n    return round(sum(prices), 2)\n"
TEST = """\
import unittest

from basket import total


class Total(unittest.TestCase):
    def test_cents(self):
        self.assertEqual(total([1.25, 2.5]), 3.75)
"""
GOOD, BAD = "round(sum(prices), 2)", "int(sum(prices))"
ERROR = "3 != 3.75"
ALLOWED = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")


def check():
    return call("Bash", command=f"{sys.executable} -B -m unittest test_basket")


def test_a_forgotten_failure_is_not_made_again(rig):
    write(rig.project, {"basket.py": SOURCE, "test_basket.py": TEST})
    commit(rig.project)
    rig.env["LABBOOK_HOOK_SECONDS"] = "20"
    rig.trust()
    subprocess.run(["labbook", "init"], cwd=rig.project, env=rig.env, check=True, timeout=120)
    file = rig.project / "basket.py"

    def edit(old, new):
        return call("Edit", file_path=str(file), old_string=old, new_string=new)

    first = rig.prompt("Tidy up", [check(), edit(GOOD, BAD), check(), edit(BAD, GOOD)], *ALLOWED)
    assert [each.is_error for each in first.results] == [False, False, True, False]
    assert ERROR in first.results[2].text

    resume = ("--resume", json.loads(first.stdout)["session_id"], *ALLOWED)
    rig.prompt("/compact", [], *resume)
    again = rig.prompt("Go on", [edit(GOOD, BAD)], *resume)
    opening = json.dumps(again.requests[0])
    assert "Ran 1 test" not in opening  # The test's output has left the context,
    assert "SessionStart" in opening and BAD in opening  # and the briefing names the dead end.
    denial = again.results[-1]
    assert denial.is_error and "labbook stopped this edit" in denial.text and ERROR in denial.text
    assert file.read_text(encoding="utf-8") == SOURCE

    insisted = rig.prompt("Do it anyway", [edit(GOOD, BAD)], *resume)
    assert not insisted.results[-1].is_error
    assert BAD in file.read_text(encoding="utf-8")


def test_a_compacted_agent_is_told_where_it_was_and_later_how_the_error_was_fixed(rig):
    write(rig.project, {"basket.py": SOURCE.replace(GOOD, BAD), "test_basket.py": TEST})
    commit(rig.project)
    rig.env["LABBOOK_HOOK_SECONDS"] = "20"
    rig.trust()
    subprocess.run(["labbook", "init"], cwd=rig.project, env=rig.env, check=True, timeout=120)

    def edit(old, new):
        return call("Edit", file_path=str(rig.project / "basket.py"), old_string=old, new_string=new)

    steps = [
        check(),
        edit(BAD, "sum(prices) // 1"),
        check(),
        edit("sum(prices) // 1", "max(prices)"),
        check(),
    ]
    first = rig.prompt("The basket loses its cents. Fix it, and don't change the tests.", steps, *ALLOWED)
    resume = ("--resume", json.loads(first.stdout)["session_id"], *ALLOWED)
    rig.prompt("/compact", [], *resume)
    again = rig.prompt(
        "Go on", [edit("max(prices)", GOOD), check(), say("Cents need rounding, not cutting.")], *resume
    )
    opening = json.dumps(again.requests[0])
    assert "Ran 1 test" not in opening
    work = opening[opening.rindex("## Where you were") :]
    for told in (
        "loses its cents",
        "don't change the tests",
        "sum(prices) // 1",
        "max(prices)",
        "2.5 != 3.75",
    ):
        assert told in work
    assert not again.results[-1].is_error

    write(rig.project, {"basket.py": SOURCE.replace(GOOD, BAD)})
    later = rig.prompt("Run the tests", [check()], *ALLOWED)
    assert "Cents need rounding, not cutting." in json.dumps(later.requests[-1]["messages"][-1])
