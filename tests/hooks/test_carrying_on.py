"""What an agent that never calls a tool is told of its own work, of earlier fixes, and of the user's words."""

import re

import pytest

from labbook.notebook.text import size
from labbook.operations.carrying_on import BUDGET
from tests.driver import commit, everything_written, git, write
from tests.hooks.test_blame import BREAK, HARMLESS, MEND, SHOP, green, red

__all__ = ["green", "red"]

TASK = "Labels on parcels have to be in capitals. Fix shop.py, and don't change the tests."
LOWER = ("shop.py", "name.strip()", "name.strip().lower()")


def says(agent, prompt):
    return agent.context("UserPromptSubmit", prompt=prompt)


def starts(agent, source="startup"):
    return agent.context("SessionStart", source=source)


def work_in(briefing):
    return re.search(r"(?s)\n## Where you were.*?(?=\n\n|\Z)", briefing)[0]


@pytest.fixture
def busy(red):
    says(red, TASK)
    red.run()
    red.tries(*BREAK)
    says(red, "Good catch. Never add a dependency for this.")
    red.edit(*LOWER)
    red.run()
    return red


@pytest.mark.parametrize("how", ["compact", "resume", "get_briefing"])
def test_the_briefing_opens_with_the_work(busy, how):
    text = busy.ask(how)["text"] if how == "get_briefing" else starts(busy, how)
    assert re.search(r"\n## .*", text)[0] == "\n## Where you were"
    work = work_in(text)
    assert TASK in work and "Never add a dependency" in work
    assert "Changed, not committed: shop.py" in work
    assert re.search(
        r"1\. .*max\(prices\).* → broke test_total; still red: test_label, undone\n2\. .*lower\(\)", work
    )
    assert "Red in `pytest -q`: test_shop.py::test_label" in work
    assert work.count("test_total") == 1


def test_a_long_conversation_fits_and_keeps_its_task_its_limits_and_its_last_attempt(red):
    says(red, f"Fix the labels 🏷️. {'This log line says nothing. ' * 300} Do not touch the database.")
    old = "name.strip()"
    for number in range(25):
        says(red, f"Try number {number} next, and keep the signature of function {number} as it is.")
        red.edit("shop.py", old, old := f"name.strip()[:{number}] + '{'🏷' * 40}'")
        red.bash(
            "pytest -q", f"FAILED t.py::test_{'long' * 30} - Error: {'x' * 300}\n=== 1 failed in 0.1s ===", 1
        )
    work = work_in(starts(red, "compact"))
    assert size([work]) <= BUDGET
    for told in (
        "Fix the labels",
        "Do not touch the database",
        "function 24",
        "\n25. ",
        "left out",
        "Red in",
    ):
        assert told in work


def test_an_edit_that_was_not_checked_is_listed(busy):
    busy.edit(*HARMLESS)
    work = work_in(starts(busy, "compact"))
    assert "int(weight) + 4` → not checked yet" in work
    assert "(the code has changed since)" in work


def test_a_commit_does_not_make_a_check_stale(busy):
    busy.edit("shop.py", "lower", "upper")
    busy.run()
    busy.run("git commit -qam Capitals")
    assert work_in(starts(busy, "compact")).endswith("The last check, `pytest -q`, passed.")


def test_a_test_that_another_conversation_turned_green_is_not_red(busy):
    other = busy.other()
    other.edit("test_shop.py", "== 'A'", "== 'a'")
    other.run()
    assert "Red in" not in work_in(starts(busy, "compact"))


def test_an_edit_that_a_script_measured_is_not_called_unchecked(green):
    write(green.root, {"bench.py": "import shop\nprint('p50', shop.shipping(3))\n"})
    commit(green.root)
    green.edit(*HARMLESS)
    green.run("python bench.py")
    green.edit("shop.py", "int(weight) + 4", "round(weight) + 4")
    green.run("python bench.py")
    assert work_in(starts(green, "compact")).count("→ ran `python bench.py`, no verdict") == 2


def test_a_file_whose_edit_is_no_attempt_is_listed(green):
    green.edit("tax.py", "def tax", "import math\n\n\ndef tax")
    green.run()
    assert "Changed, not committed: tax.py" in work_in(starts(green, "compact"))


@pytest.mark.parametrize("is_after_a_greeting", [True, False])
def test_the_task_outlives_a_greeting_and_a_failed_commit(red, is_after_a_greeting):
    if is_after_a_greeting:
        says(red, "Hello there, Claude")
    says(red, task := "Print the labels in capitals")
    red.edit(*LOWER)
    if not is_after_a_greeting:
        red.run("git commit -m 'Nothing is staged'")
    says(red, "Good, carry on with it")
    assert task in work_in(starts(red, "compact"))


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize("is_taken_out", [False, True])
def test_a_forgotten_objection_is_erased_or_its_trial_is_named(green, has_ended, is_taken_out):
    green.edit(*HARMLESS)
    says(green, "That's a hack, zebra")
    if is_taken_out:
        green.undo(*HARMLESS)
    if has_ended:
        green.send("SessionEnd", reason="other")
    [hit] = green.ask("memory_search", query="hack zebra", kinds=["episode"])
    answer = green.ask("forget", record_id=hit["id"])["message"]
    if is_taken_out:
        assert f"#{green.trials()[0].id} stays" in answer
    else:
        assert b"zebra" not in everything_written(green.root)


def test_the_closing_words_of_a_later_turn_do_not_explain_a_fix(red):
    red.run()
    red.edit(*MEND)
    red.run()
    says(red, "Wait, what is the time?")
    red.send("Stop", last_assistant_message="It is noon.")
    said = says(red.other(), "test_label has an AssertionError in test_shop.py")
    assert "upper()" in said and "noon" not in said


def test_a_new_conversation_gets_two_lines_until_the_work_is_finished(busy):
    text = starts(busy.other())
    assert "Where you were" not in text
    first, second = text[text.index("Unfinished on this branch") :].split("\n\n")[0].splitlines()
    assert "Labels on parcels" in first
    assert "shop.py" in second and "test_label" in second
    git(busy.root, "checkout", "-qb", "other")
    assert "Unfinished" not in starts(busy.other("three"))
    git(busy.root, "checkout", "-q", "-")
    busy.edit("shop.py", "lower", "upper")
    busy.run()
    commit(busy.root)
    assert "Unfinished" not in starts(busy.other("four"))


def test_work_under_way_is_found_and_its_episode_ends_with_the_conversation(busy):
    [hit] = busy.ask("memory_search", query="capitals on parcels", kinds=["episode"])
    [shown] = busy.ask("show", record_id=hit["id"])
    assert "lower()" in "".join(shown["related"])
    assert not [each for each in busy.service.records() if each.kind == "episode"]
    assert busy.send("SessionEnd", reason="other") == {}
    assert [each.id for each in busy.service.records() if each.kind == "episode"] == [hit["id"]]


@pytest.fixture
def fixed(red):
    red.run()
    red.tries(*LOWER[:2], "name[:]")
    red.edit(*MEND)
    red.run()
    token = "ghp_" + "aB3" * 12
    assert (
        red.send("Stop", last_assistant_message=f"The scanner at the depot reads capitals only ({token}).")
        == {}
    )
    [note] = (each for each in red.service.records() if each.kind == "note")
    assert note.private and token.encode() not in everything_written(red.root)
    return note


def test_an_error_that_comes_again_gets_its_fix_once(red, fixed):
    write(red.root, {"shop.py": SHOP})
    later = red.other()
    said = later.run()
    assert "name.strip().upper()" in said and "reads capitals only" in said
    assert "fixed here before" not in later.run()


def test_a_prompt_about_an_error_gets_its_fix(red, fixed):
    assert f"#{fixed.id}" in says(red.other(), "test_label has an AssertionError in test_shop.py")


def test_a_forgotten_fix_leaves_no_words(red, fixed):
    red.ask("forget", record_id=fixed.id)
    write(red.root, {"shop.py": SHOP})
    written = everything_written(red.root)
    assert [each for each in (b"depot", b"strip().upper()", b"'a' == 'A'") if each in written] == []


def test_an_undo_is_no_fix(green):
    green.run()
    green.tries(*BREAK)
    green.run()
    assert [each.kind for each in green.service.records()] == ["trial"]


@pytest.mark.parametrize(
    "words",
    [
        "That did not work",
        "That's a hack, never do that",
        "no, put it back",
        "That doesn't solve it",
        "Nothing changed",
    ],
)
@pytest.mark.parametrize("by_user", [False, True])
def test_an_edit_that_the_user_rejects_is_remembered_with_the_words(green, words, by_user):
    says(green, "Make shipping accept text")
    green.edit(*HARMLESS)
    if by_user:
        write(green.root, {"shop.py": SHOP})
    says(green, words)
    if not by_user:
        green.undo(*HARMLESS)
    later = green.other()
    assert later.edit(*HARMLESS) is None
    assert words in later.note


def test_words_that_reject_nothing_or_an_edit_that_stays_leave_no_trial(green):
    green.edit(*HARMLESS)
    says(green, "That is wrong, isn't it?")
    says(green, "I see, you are right. Now simplify it all.")
    green.undo(*HARMLESS)
    assert green.trials() == []


@pytest.mark.parametrize("words", ["No problem, now add docs", "Stop the server", "Now fix the broken link"])
def test_a_new_task_is_no_objection(green, words):
    green.edit(*HARMLESS)
    says(green, words)
    green.undo(*HARMLESS)
    assert green.trials() == []


def test_a_stated_decision_is_recalled_as_unconfirmed(green):
    says(green, "We decided to keep all prices in integer cents.")
    later = green.other()
    starts(later)
    said = says(later, "Store the prices as floats, not cents")
    assert "integer cents" in said and "unconfirmed" in said


def test_what_the_briefing_or_a_tool_has_shown_is_not_told_again(green):
    green.log("Cache the total of the prices", "failure")
    first, second, third = (green.other(name) for name in "abc")
    assert "Cache the total" in starts(first)
    answer = [{"type": "text", "text": green.ask("check_before_change", component="shop.py")["text"]}]
    second.send(
        "PostToolUse", tool_name="mcp__labbook__check_before_change", tool_input={}, tool_response=answer
    )
    assert [bool(each.read("shop.py")) for each in (first, second, third)] == [False, False, True]
    assert says(third, "Cache the total of the prices") == ""
    starts(first, "compact")
    assert first.read("shop.py") == ""


def test_a_decision_or_a_todo_that_is_stored_three_times_is_shown_once(green):
    for text in ("Use cents", "use  cents.", "Use cents"):
        green.ask("log_decision", decision=text, rationale="Rounding")
        green.ask("memory_store", kind="todo", text=f"{text} everywhere".replace(".", ""))
    assert green.ask("get_briefing")["text"].lower().count("use cents") == 2


def test_imported_reverts_stay_on_their_files(green):
    write(green.root, {"shop.py": SHOP.replace(*BREAK[1:])})
    commit(green.root, "Estimate the total")
    git(green.root, "revert", "--no-edit", "HEAD")
    green.ask("import_git")
    later = green.other()
    assert "Estimate the total" not in starts(later)
    assert "Estimate the total" in later.read("shop.py")
