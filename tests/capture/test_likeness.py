"""Which edits repeat a failed one, which only resemble it, and which have nothing to do with it."""

import pytest

from labbook.edits.changes import MOST_ADDED, changes_in
from labbook.edits.fingerprint import Hunk
from labbook.edits.likeness import compare

CODE = """\
LIMIT = 3
NAME = "scores"
SIZE = 5


def weigh(rows, w):
    total = start(rows)
    try:
        check(rows, re.compile(r"^\\d+$"))
    except KeyError:
        raise Missing(rows)
    score = 1 / w
    total.add(score)
    return total


def rank(rows, w):
    score = 1 / w
    return sorted(rows, reverse=True)
"""
RAISE, SCORE, ADD = "raise Missing(rows)", "score = 1 / w", "total.add(score)"
PLUS_ONE = (SCORE, "score = 1 / w + 1")
RETRY = """for row in rows:
        if row.stale and not row.locked:
            row.refresh(timeout=30, retries=2)
            total.count(row.name, row.size)
    """
LOOP = (ADD, RETRY + ADD)


def edited(*changes, text=CODE):
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def grade(failed, after, before=CODE, *, with_text=True, start=CODE):
    changes = changes_in("a.py", start, failed, None, [])
    assert changes
    added = "\n".join(each.added for each in changes) if with_text else ""
    return compare([Hunk.decode(each.hunk) for each in changes], "a.py", before, after, added)


# The failed edit's changes, the proposed edit's, and the grade.
GRADES = {
    "exact": ([PLUS_ONE], [PLUS_ONE], "same"),
    "with a comment, a print and an import": (
        [PLUS_ONE],
        [(SCORE, "score = 1/w+1  # never 0\n    print(score)"), ("LIMIT", "import re\nLIMIT")],
        "same",
    ),
    "with its local renamed": ([PLUS_ONE], [(SCORE, "part = 1 / w + 1"), (ADD, "total.add(part)")], "same"),
    "with another function changed": ([PLUS_ONE], [PLUS_ONE, ("True", "False")], "same and more"),
    "with another constant changed": ([("= 3", "= 4")], [("= 3", "= 4"), ("= 5", "= 6")], "same and more"),
    "mended further up": ([PLUS_ONE], [PLUS_ONE, ("start(rows)", "start(rows, w)")], "resembles"),
    "mended by the next line": ([PLUS_ONE], [PLUS_ONE, (ADD, "total.add(score - 1)")], "resembles"),
    "mended by a deletion": ([PLUS_ONE], [PLUS_ONE, (f"    {ADD}\n", "")], "resembles"),
    "mended with another local": ([PLUS_ONE], [PLUS_ONE, (ADD, "total.add(w)")], "resembles"),
    "a small hunk of it": ([LOOP, ("start(rows)", "start()")], [("start(rows)", "start()")], "resembles"),
    "its first lines": ([LOOP], [(ADD, "for row in rows:\n        row.drop()\n    " + ADD)], "resembles"),
    "a bare return": ([(RAISE, "return None")], [(RAISE, "return")], "resembles"),
    "a pass": ([(RAISE, "return None")], [(RAISE, "pass")], "resembles"),
    "another number": ([PLUS_ONE], [(SCORE, "score = 1 / w + 10")], "resembles"),
    "a pattern tweaked": ([("\\d+$", "\\d*$")], [("\\d+$", "[\\d.]*$")], "resembles"),
    "a block tweaked": ([LOOP], [LOOP, ("timeout=30", "timeout=60")], "resembles"),
    "another approach in its place": (
        [PLUS_ONE],
        [(SCORE, "score = normalise(rows, by=max(w, EPSILON))")],
        "",
    ),
    "an import": ([PLUS_ONE], [("LIMIT", "import re\nLIMIT")], ""),
    "the next line": ([PLUS_ONE], [(ADD, "total.add(score + 1)")], ""),
    "the same line in another function": ([PLUS_ONE], [("w\n    return", "w + 1\n    return")], ""),
}


@pytest.mark.parametrize("with_text", [True, False])
@pytest.mark.parametrize("name", GRADES)
def test_grades(name, with_text):
    failed, proposed, expected = GRADES[name]
    assert grade(edited(*failed), edited(*proposed), with_text=with_text) == expected


@pytest.mark.parametrize("change", [PLUS_ONE, LOOP, (RAISE, "return None"), (f"    {ADD}\n", "")])
def test_the_undo_is_nothing(change):
    assert grade(edited(change), CODE, before=edited(change)) == ""


def test_a_variant_made_straight_from_the_failed_edit():
    assert (
        grade(edited(PLUS_ONE), edited((SCORE, "score = 1 / w + 2")), before=edited(PLUS_ONE)) == "resembles"
    )


def test_a_repeat_that_replaces_a_later_attempt_is_the_same():
    later = edited((ADD, "rows.sort()\n    rows.trim(LIMIT)\n    " + ADD))
    failed = edited((ADD, "rows.reverse()\n    " + ADD))
    assert grade(failed, failed, before=later) == "same"


def test_known_text_finds_a_variant_elsewhere_in_the_function():
    moved = edited(("try:", RETRY.replace("retries=2", "retries=4, wait=True") + "try:"))
    assert grade(edited(LOOP), moved) == "resembles"
    assert grade(edited(LOOP), moved, with_text=False) == ""


def test_a_large_file_is_judged_around_the_change():
    filler = "".join(f"def step{n}(rows):\n    return rows.get({n})\n\n" for n in range(2000))
    start = filler + CODE
    failed = filler + edited(PLUS_ONE)
    assert grade(failed, failed, start, start=start) == "same"
    assert grade(failed, filler + edited((SCORE, "score = 1 / w + 2")), start, start=start) == "resembles"
    assert grade(failed, start.replace("get(7)", "get(8)"), start, start=start) == ""


def test_the_added_text_is_bounded():
    (change,) = changes_in("a.py", "", "".join(f"step({n})\n" for n in range(1000)), None, [])
    assert change.added.startswith("step(0)\nstep(1)\n")
    assert len(change.added) == MOST_ADDED


def test_an_exact_repeat_is_the_same_however_its_lines_fall_into_statements():
    before = "def run(env)\n  rows = [\n    1,\n  ]\n  env.update(\n    A => 1\n  )\n  env\nend\n"
    for at in range(1, 9):
        lines = before.splitlines(True)
        failed = "".join([*lines[:at], "  env.update(\n    B => 2\n  )\n", *lines[at:]])
        hunks = [Hunk.decode(each.hunk) for each in changes_in("a.rb", before, failed, None, [])]
        assert compare(hunks, "a.rb", before, failed) == "same"
