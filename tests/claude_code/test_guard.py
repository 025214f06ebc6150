"""An agent that never calls our tools is stopped from repeating a failure that it has forgotten."""

import json
import subprocess
import sys

from tests.claude_code.mock_api import call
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


def test_a_forgotten_failure_is_not_made_again(rig):
    write(rig.project, {"basket.py": SOURCE, "test_basket.py": TEST})
    commit(rig.project)
    rig.env["LABBOOK_HOOK_SECONDS"] = "20"
    rig.trust()
    subprocess.run(["labbook", "init"], cwd=rig.project, env=rig.env, check=True, timeout=120)
    file = rig.project / "basket.py"

    def edit(old, new):
        return call("Edit", file_path=str(file), old_string=old, new_string=new)

    test = call("Bash", command=f"{sys.executable} -B -m unittest test_basket")
    first = rig.prompt("Tidy up", [edit(GOOD, BAD), test, edit(BAD, GOOD)], *ALLOWED)
    assert [each.is_error for each in first.results] == [False, True, False]
    assert ERROR in first.results[1].text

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
