"""memory_search: what its confidence is worth, and its speed over 10,000 records of every kind."""

import json
from bisect import bisect

from labbook.notebook.records import Decision, Episode, Fact, Note, Trial, make
from tests.benchmarks.harness import report, scratch_repository, share, start, timed, wait_for_embeddings
from tests.benchmarks.speed import Trials
from tests.driver import write

_BANDS = (0.0, 0.3, 0.6, 0.8)


def calibration(data):
    """The recall probes as queries. A first hit is right only if it is the very trial that a probe repeats."""
    for path in sorted((data / "recall").glob("*.json")):
        right = [[] for _ in _BANDS]
        for project in json.loads(path.read_bytes())["projects"]:
            with scratch_repository() as root:
                fields = ({k: v for k, v in each.items() if k != "key"} for each in project["trials"])
                _share(root, [(Trial, each) for each in fields])
                with start(root, None) as agent:
                    wait_for_embeddings(root, None)
                    for probe in project["probes"]:
                        [hit] = agent.memory_search(query=probe["proposed_change"], limit=1, min_confidence=0)
                        found = project["trials"][hit["id"] - 1]["key"] == probe["repeats"]
                        right[bisect(_BANDS, hit["confidence"]) - 1].append(found)
        for lowest, flags in zip(_BANDS, right, strict=True):
            report(f"{path.stem}: first hit is the repeated trial, confidence from {lowest}", share(flags))


def _share(root, records):
    stamp = {"at": "2026-01-01T00:00:00.000Z", "clone": "0" * 8}
    made = (
        make(kind, {**stamp, "id": at, "tick": at, **values}) for at, (kind, values) in enumerate(records, 1)
    )
    write(root, {".claude/experiment_log.jsonl": b"".join(record.line + b"\n" for record in made)})


def _mixed(trials, at):
    trial = trials.next()
    text = trial["change_description"]
    return (
        (Trial, trial),
        (Decision, {"decision": text, "rationale": trial["key_learning"]}),
        (Note, {"note_kind": "knowledge", "text": text, "components": [trial["component"]]}),
        (Episode, {"summary": text, "files": [trial["component"]]}),
        (Fact, {"name": f"fact {at}", "value": text}),
    )[at % 5]


def run(options):
    calibration(options.data)
    trials = Trials(options.data)
    with scratch_repository() as root:
        _share(root, [_mixed(trials, at) for at in range(10_000)])
        with start(root, None) as agent:
            wait_for_embeddings(root, None)
            queries = [trials.next()["change_description"] for _ in range(100)]
            report(
                "memory_search, 10,000 mixed records",
                timed(root, lambda each: agent.memory_search(query=each), queries),
            )
