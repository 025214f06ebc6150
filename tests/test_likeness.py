"""The rules that rank failures against a proposed change, and how the searches follow the store."""

from contextlib import closing

import numpy as np
import pytest

from labbook.base.urgency import Urgency
from labbook.notebook import words
from labbook.notebook.memory import Memory
from labbook.notebook.records import Trial, make
from labbook.search.likeness import Evidence, judge, shortlist
from labbook.search.searches import Searches
from labbook.store.follower import Change
from tests.driver import eventually


def trial(number, change, outcome="failure", component="db.py", **more):
    stamp = {
        "id": number,
        "tick": number,
        "at": "2026-01-01T00:00:00.000Z",
        "clone": "0" * 8,
        "branch": "main",
    }
    told = {"component": component, "change_description": change, "outcome": outcome}
    return make(Trial, {**stamp, "session_id": 1, **told, **more})


@pytest.fixture
def searches(tmp_path):
    """Without a model: the folder that is named holds none."""
    with closing(Searches(tmp_path, str(tmp_path), Urgency())) as searches:
        yield searches


@pytest.fixture
def by_keyword(searches):
    def matches(proposal, *added, removed=()):
        searches.follow(Change(added, removed, frozenset()))
        return searches.failures.matches(proposal, ["db.py"], [], by_meaning=False)

    return matches


def test_terms_ignore_case_inflection_separators_and_filler():
    assert words.terms("Tried raising the poolSize") == words.terms("increase POOL_SIZE")
    assert words.terms("pin urllib3 to 1.26.18") >= {"pin", "1.26.18"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Raise the timeout", "Lower the timeout"),
        ("Enable the query cache", "Turn off the query cache"),
        ("Add a retry loop", "Remove the retry loop"),
        ("Timeout from 5 to 60", "Timeout from 60 to 5"),
        ("Timeout from 5 to 60", "Set the timeout to 2"),
        ("Timeout from 2 s to 500 ms", "Raise the timeout"),
        ("Replace requests with httpx", "Use requests instead of httpx"),
        ("Remove the cache and add retries", "Add a cache"),
        ("Enable keep-alive and disable compression", "Disable keep-alive and enable compression"),
        ("Raise the timeout. The pool timeout was hit", "Lower the pool timeout"),
    ],
)
def test_opposites_are_told_in_either_order(first, second):
    assert words.opposed(first, second)
    assert words.opposed(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Raise the timeout", "Bump the timeout"),
        ("Raise the pool size to reduce waiting", "Increase the pool size"),
        ("Timeout from 5 to 60", "Set the timeout to 90"),
        ("Replace requests with httpx", "Use httpx instead of requests"),
        ("Raise the timeout", "Rename the module"),
        ("Remove the cache and add retries", "Add retries"),
        ("Lower the pool size, then raise the timeout", "Increase the timeout"),
    ],
)
def test_changes_that_go_one_way_are_not_opposites(first, second):
    assert not words.opposed(first, second)
    assert not words.opposed(second, first)


@pytest.mark.parametrize(
    ("failed", "proposal", "verdict", "remark"),
    [
        ("Raise the pool timeout", "Raising the pool timeout", "REPEAT", ""),
        ("Raise the pool timeout", "Lower the pool timeout", "RELATED", "this went the other way"),
        ("Set pool_size to 50", "Set pool_size to 20", "RELATED", "this had another value"),
        ("Set the timeout to 2 min", "Set the timeout to 120 s", "REPEAT", ""),
        ("Raise pool_size to 50", "Raise pool_size to 60", "REPEAT", ""),
    ],
)
def test_direction_and_value_decide_between_texts_that_look_alike(failed, proposal, verdict, remark):
    (match,) = judge(proposal, [Evidence(trial(1, failed), 0.9, 0.9, 0.8, 0.8, 1.0)])
    assert (match.verdict, match.remark) == (verdict, remark)


def test_however_alike_they_look_a_lesson_and_a_foreign_opposite_are_no_repeats():
    for failure, proposal, remark in (
        (trial(1, "Cache the prefix", key_learning="Precompute it"), "Precompute the prefix", "its lesson"),
        (trial(1, "Cache aktivieren"), "Cache deaktivieren", "the same way"),
    ):
        (match,) = judge(proposal, [Evidence(failure, 0.99, 0.99, 0.9, 0.9, 1.0)])
        assert match.verdict == "RELATED" and match.remark.endswith(remark)


def test_an_error_finds_a_failure_but_does_not_make_it_a_repeat(by_keyword):
    failure = trial(1, "Raise pool_size", component="app.py", error_summary="FATAL: too many clients already")
    assert by_keyword("too many clients already", failure)[0].verdict == "RELATED"


def test_by_keyword_a_repeat_is_caught_and_the_components_failures_are_never_clear(by_keyword):
    matches = by_keyword(
        "Cache parsed templates",
        trial(1, "Vendor the icon font", component="style.css"),
        trial(2, "Cached the parsed templates", component="views.py"),
        trial(3, "Keep compiled pages in memory"),
    )
    assert [(each.trial.id, each.verdict) for each in matches] == [
        (2, "REPEAT"),
        (3, "RELATED"),
        (1, "CLEAR"),
    ]


def test_among_equals_the_same_component_leads_and_then_the_newest(by_keyword):
    same = "Cache parsed templates"
    matches = by_keyword(same, trial(1, same), trial(2, same), trial(3, same, component="views.py"))
    assert [each.trial.id for each in matches] == [2, 1, 3]


def test_a_removed_record_leaves_no_trace_in_the_scores(by_keyword):
    kept, gone = trial(1, "Cache parsed templates"), trial(2, "Cache the icon font")
    before = by_keyword("cache templates", kept)
    assert len(by_keyword("cache templates", gone)) == 2
    assert by_keyword("cache templates", removed=[gone]) == before


def test_a_failure_corrected_to_a_success_stops_warning_but_is_still_found(searches, by_keyword):
    old, new = trial(1, "Cache parsed templates"), trial(1, "Cache parsed templates", "success")
    assert by_keyword("cache templates", old)
    assert not by_keyword("cache templates", new, removed=[old])
    (hit,) = searches.records.find(Memory([new]), "cache templates", bool, 5, by_meaning=False)
    assert hit.record is new


def test_among_equal_hits_the_newest_leads_whichever_arrived_last(searches):
    older, newer = trial(1, "Cache parsed templates"), trial(2, "Cache parsed templates")
    searches.follow(Change([newer, older], [], frozenset()))
    hits = searches.records.find(Memory([older, newer]), "cache", bool, 5, by_meaning=False)
    assert [hit.record for hit in hits] == [newer, older]


def test_erasing_takes_the_vectors_of_earlier_wordings_off_the_disk_too(tmp_path):
    first, corrected, kept = trial(1, "Use the old key"), trial(1, "Use the new key"), trial(2, "Pin urllib3")

    def written():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

    with closing(Searches(tmp_path, "", Urgency())) as searches:
        assert searches.embedder.settle(300)
        gone, stays = (each.tobytes() for each in searches.embedder.embed(["Use the old key", "Pin urllib3"]))
        searches.follow(Change([first, kept], [], frozenset()))
        eventually(lambda: written().count(gone) == 2)
        searches.follow(Change([corrected], [first], frozenset()))
        searches.follow(Change([], [corrected], frozenset({1})))
        assert gone not in written()
        eventually(lambda: written().count(stays) == 2)
    assert gone not in written()


def test_the_components_own_failures_are_not_crowded_off_the_shortlist():
    rough = np.linspace(0, 1, 100, dtype=np.float32)
    place = (np.arange(100) == 0).astype(np.float32)
    assert {0, 99} <= set(shortlist(rough, place, np.ones(100, np.bool_)))
    assert shortlist(rough, place, place == 1) == [0]


@pytest.mark.parametrize(
    ("later", "component", "overturns"),
    [
        ("Raised pool_size to 50", "db.py", True),
        ("Raise pool_size to 50, now that sessions are closed", "db.py", True),
        ("Raise pool_size to 50", "cache.py", False),
        ("Raise pool_size to 20", "db.py", False),
        ("Lower pool_size to 50", "db.py", False),
        ("Raise pool_size to 50 and put pgbouncer in front", "db.py", False),
    ],
)
def test_only_the_same_change_working_later_overturns_a_failure(later, component, overturns):
    failure, success = trial(2, "Raise pool_size to 50"), trial(3, later, "success", component)
    earlier = trial(1, failure.change_description, "success")
    assert Memory([earlier, failure, success], {}).overturned_by(failure) == (success if overturns else None)
