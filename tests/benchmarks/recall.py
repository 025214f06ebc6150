"""How well check_before_change tells a repeat: log each project's trials, then send its probes."""

import json
import re
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.harness import report, scratch_repository, share, start, wait_for_embeddings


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


def summarize(label, answers):
    if repeats := [each for each in answers if each.is_repeat]:
        report(f"{label}: repeated trial first", share([each.place == 0 for each in repeats]))
        report(f"{label}: in the first three", share([each.place in (0, 1, 2) for each in repeats]))
        caught = [each.place == 0 and each.verdict == "REPEAT" for each in repeats]
        report(f"{label}: REPEAT, and first", share(caught))
        report(f"{label}: CLEAR on a repeat", share([each.verdict == "CLEAR" for each in repeats]))
    if others := [each for each in answers if not each.is_repeat]:
        report(f"{label}: REPEAT on a negative", share([each.verdict == "REPEAT" for each in others]))
        report(f"{label}: CLEAR on a negative", share([each.verdict == "CLEAR" for each in others]))


def run(options):
    for path in sorted((options.data / "recall").glob("*.json")):
        projects = json.loads(path.read_bytes())["projects"]
        answers = [answer for project in projects for answer in ask(project, options.peer)]
        summarize(path.stem, answers)
        report(f"{path.stem}: median characters", median(each.length for each in answers))
        for kind in sorted({each.kind for each in answers}):
            summarize(f"  {kind}", [each for each in answers if each.kind == kind])
