"""How well check_before_change tells a repeat: log each project's trials, then send its probes."""

import json
import re
from dataclasses import dataclass
from statistics import mean, median
from unittest.mock import patch

from labbook.search import failures, likeness
from tests.benchmarks.harness import report, scratch_repository, share, start, wait_for_embeddings
from tests.benchmarks.in_process import service_in
from tests.driver import eventually

_MOST_FALSE = 0.03
_THRESHOLDS = [step / 200 for step in range(100, 221)]


@dataclass(frozen=True)
class Answer:
    kind: str
    is_repeat: bool
    verdict: str
    place: int | None  # of the repeated trial, among the failures listed
    length: int


def ask(project, peer):
    with scratch_repository() as root, start(root, peer) as agent:
        session = agent.start_session(name=project["name"])["session_id"]
        failures = {}
        for trial in project["trials"]:
            number = agent.log_trial(session_id=session, **{k: v for k, v in trial.items() if k != "key"})
            if trial["outcome"] in ("failure", "reverted"):
                failures[number["trial_id"]] = trial["key"]
        wait_for_embeddings(root, peer)
        for probe in project["probes"]:
            text = agent.check(probe["component"], probe["proposed_change"])
            numbers = map(int, re.findall(r"#(\d+)", text))
            listed = list(dict.fromkeys(failures[number] for number in numbers if number in failures))
            place = listed.index(probe["repeats"]) if probe["repeats"] in listed else None
            verdict = re.match(r"\w*", text)[0]
            yield Answer(probe["kind"], bool(probe["repeats"]), verdict, place, len(text))


@dataclass(frozen=True)
class Scored:
    """A probe's answer under any threshold."""

    kind: str
    is_repeat: bool
    candidates: list[tuple[float, bool]]  # likeliest first: sameness, and whether it is the repeated trial

    def verdicts(self, threshold):
        return [is_right for sameness, is_right in self.candidates if sameness >= threshold]


def score(project):
    """Runs the check in process with no threshold, and notes every failure that could be a REPEAT."""
    judged = []

    def judge(*arguments):
        judged[:] = likeness.judge(*arguments)
        return judged

    with (
        scratch_repository() as root,
        service_in(root) as service,
        patch.object(likeness, "REPEAT_FROM", 0),
        patch.object(failures, "judge", judge),
    ):

        def call(name, /, **arguments):
            return service.ask({"op": name, "root": str(root), "args": arguments})["result"]

        call("start_session", name=project["name"])
        keys = {
            call("log_trial", **{k: v for k, v in trial.items() if k != "key"})["trial_id"]: trial["key"]
            for trial in project["trials"]
        }
        assert service.app.searches.embedder.settle(300)
        eventually(lambda: not service.app.searches.pending(), 600)
        for probe in project["probes"]:
            call(
                "check_before_change", component=probe["component"], proposed_change=probe["proposed_change"]
            )
            standing = [each for each in judged if not service.app.store.memory.overturned_by(each.trial)]
            candidates = [(each.sameness, keys[each.trial.id] == probe["repeats"]) for each in standing]
            yield Scored(probe["kind"], bool(probe["repeats"]), candidates)


def false_repeats(probes, threshold):
    return [bool(each.verdicts(threshold)) for each in probes if not each.is_repeat]


def caught(probes, threshold):
    return [each.verdicts(threshold)[:1] == [True] for each in probes if each.is_repeat]


def choose(projects):
    """The lowest threshold at which each project, not just their sum, has few enough false REPEATs."""
    return next(
        threshold
        for threshold in _THRESHOLDS
        if all(mean(false_repeats(probes, threshold)) <= _MOST_FALSE for probes in projects)
    )


def leave_one_out(sets):
    """`sets` holds the scored probes by data set and project."""
    projects = {name: probes for each in sets.values() for name, probes in each.items()}
    for label, members in sets.items():
        false, found, reworded = [], [], []
        for name, probes in members.items():
            threshold = choose([each for other, each in projects.items() if other != name])
            wrong, right = false_repeats(probes, threshold), caught(probes, threshold)
            report(
                f"  {name} left out", f"threshold {threshold}, false {share(wrong)}, caught {share(right)}"
            )
            false += wrong
            found += right
            reworded += caught([each for each in probes if each.kind != "reland-same-words"], threshold)
        report(f"{label}, held out: REPEAT on a negative", share(false))
        report(f"{label}, held out: REPEAT, and first", share(found))
        report(f"{label}, held out: the same, reworded repeats only", share(reworded))
    report("threshold from all projects", f"{choose(projects.values())} (in use: {likeness.REPEAT_FROM})")


def summarize(label, answers):
    if repeats := [each for each in answers if each.is_repeat]:
        report(f"{label}: repeated trial first", share([each.place == 0 for each in repeats]))
        report(f"{label}: in the first three", share([each.place in (0, 1, 2) for each in repeats]))
        first = [each.place == 0 and each.verdict == "REPEAT" for each in repeats]
        report(f"{label}: REPEAT, and first", share(first))
        report(f"{label}: CLEAR on a repeat", share([each.verdict == "CLEAR" for each in repeats]))
    if others := [each for each in answers if not each.is_repeat]:
        report(f"{label}: REPEAT on a negative", share([each.verdict == "REPEAT" for each in others]))
        report(f"{label}: CLEAR on a negative", share([each.verdict == "CLEAR" for each in others]))


def run(options):
    paths = sorted((options.data / "recall").glob("*.json"))
    sets = {path.stem: json.loads(path.read_bytes())["projects"] for path in paths}
    if not options.peer:
        leave_one_out({label: {each["name"]: list(score(each)) for each in sets[label]} for label in sets})
    for label, projects in sets.items():
        answers = [answer for project in projects for answer in ask(project, options.peer)]
        summarize(label, answers)
        report(f"{label}: median characters", median(each.length for each in answers))
        for kind in sorted({each.kind for each in answers}):
            summarize(f"  {kind}", [each for each in answers if each.kind == kind])
