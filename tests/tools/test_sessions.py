"""Sessions, facts and chains, and what travels to another clone."""

from tests.driver import commit, git
from tests.tools.notes import Notes, log_of


def test_a_trial_finds_its_session(repo, direct):
    lab = direct(repo)

    def session_of_next(caller=lab, **more):
        return caller.log_trial(component="a.py", change_description="x", outcome="failure", **more)[
            "session_id"
        ]

    first = session_of_next()
    assert session_of_next() == first
    assert session_of_next(direct(repo)) != first
    lab.resolve_session(session_id=first, resolution="Waiting", status="paused")
    second = session_of_next()
    assert second != first
    assert session_of_next(session_id=first) == first
    assert session_of_next() == second, "a late note on a closed session must not end the current one"
    lab.resolve_session(session_id=first, resolution="", status="active")
    assert session_of_next() == first
    assert first in [each["id"] for each in lab.list_sessions()]


def test_a_fresh_clone_has_what_is_not_private(repo, direct, tmp_path):
    lab = direct(repo)
    trial = lab.trial("src/db.py", "Raise the pool size to 50")
    lab.log_env_fact(key="port", value="3000", category="ports")
    assert "3000" in lab.log_env_fact(key="port", value="4000", category="ports")["message"]
    lab.log_env_fact(key="stale", value="gone soon")
    lab.log_env_fact(key="stale", remove=True)
    lab.log_env_fact(key="data", value="/mnt/embargoed", category="paths")
    lab.start_session(name="An embargoed fix", private=True)
    lab.trial("src/db.py", "An embargoed change")
    assert [fact["value"] for fact in lab.get_env_facts()] == ["4000", "/mnt/embargoed"]
    assert [fact["key"] for fact in lab.get_env_facts(category="ports")] == ["port"]
    commit(repo)
    assert "embargoed" not in git(repo, "log", "-p")

    git(tmp_path, "clone", "-q", repo, "clone")
    clone = direct(tmp_path / "clone")
    assert f"#{trial}" in clone.get_briefing()
    assert clone.check("src/db.py", "Raise the pool size to 50").startswith("REPEAT")
    assert [(fact["value"], fact["from_another_clone"]) for fact in clone.get_env_facts()] == [("4000", True)]
    assert git(tmp_path / "clone", "status", "--porcelain") == ""
    clone.log_decision(decision="Keep the pool small", rationale="A shared server")
    assert set(log_of(repo).splitlines()) < set(log_of(tmp_path / "clone").splitlines())

    worked = clone.trial("src/db.py", "Raise the pool size to 50", "success")
    answer = clone.check("src/db.py", "Raise the pool size to 50")
    assert answer.startswith("CLEAR")
    assert answer.index(f"#{worked}") < answer.index(f"#{trial}") < answer.index("overturned")


def test_long_answers_are_whole_or_say_what_they_left_out(repo, direct):
    notes, chains = Notes(), {}
    for length in (35, 2000):
        session, chain = notes.session(), chains.setdefault(length, [])
        for at in range(length):
            earlier = chain[-1] if chain else 0
            chain.append(
                notes.trial(session, f"Step {at}", component=f"c{length}.py", related_trial_id=earlier)
            )
    for at in range(400):
        notes.session(f"Session {at} " + "word " * 30)
    notes.share(repo)
    lab = direct(repo)

    def ids(trial, **more):
        return [link["id"] for link in lab.get_trial_chain(trial_id=trial, **more)]

    short, long = chains.values()
    assert ids(short[0]) == ids(short[-1]) == short
    assert ids(short[10], direction="forward") == short[10:]
    assert ids(short[10], direction="backward") == short[:11]
    cut = lab.get_trial_chain(trial_id=long[1000])
    assert long[1000] in [link["id"] for link in cut]
    assert cut[-1]["more"].startswith(f"{2000 - len(cut)} more of 2000")

    for full, most in ((False, 4_500), (True, 41_000)):
        answer = lab.check("c2000.py", full_history=full)
        assert len(answer) < most
        assert f"({2000 - answer.count('❌'):,} more" in answer

    page = lab.list_sessions()
    assert f"offset={len(page)}" in page[-1]["more"]
    assert lab.list_sessions(offset=len(page))[0]["id"] == page[-1]["id"] - 1


def test_a_success_that_negates_a_failure_in_another_language_does_not_overturn_it(repo, direct):
    lab, told = direct(repo), "Verbindungen nach jeder Anfrage im Pool {}wiederverwenden"
    lab.trial("src/db.py", told.format(""))
    lab.trial("src/db.py", told.format("niemals "), "success")
    assert "overturned" not in lab.check("src/db.py")
    lab.trial("src/db.py", told.format(""), "success")
    assert "overturned" in lab.check("src/db.py")
