"""Finds the changes that a repository took back, and whether they came back."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from labbook.base.test_files import is_test_file
from labbook.importers.git import messages
from labbook.importers.git.history import Commit, History, Touched
from labbook.importers.git.messages import Claim

_OUR_FILES = ".claude/experiment_log"
# Like tests, these files are rarely the point of a commit.
_INCIDENTAL = re.compile(
    r"(?:^|/)(?:docs?|vendor|dist)/|(?:^|/)change(?:log|s)|[._-](?:lock|min)\.|\.(?:md|rst|txt|lock|sum|snap)$",
    re.I,
)
# A change that comes back under another subject is looked for among this many commits to the same files.
_NEXT_COMMITS = 20
_MOST_FILES_COMPARED = 200


@dataclass(frozen=True)
class Turn:
    """A commit that took a change back, or landed it again."""

    commit: Commit
    reverted: bool
    reason: str = ""


@dataclass(eq=False)
class Change:
    hash: str  # of the reverted commit; of the revert, if the message only gives a title
    commit: Commit | None  # None if this history lacks it, as a shallow clone's may
    title: str
    rationale: str = ""
    files: list[str] = field(default_factory=list)  # under today's names, the main one first
    turns: list[Turn] = field(default_factory=list)  # reverts and re-lands, alternating

    def turn(self, turn: Turn) -> None:
        if not self.turns or self.turns[-1].reverted != turn.reverted:
            self.turns.append(turn)


@dataclass(frozen=True)
class Reverts:
    commits: int
    changes: list[Change]
    unclear: int  # commits that speak of reverting, but not of what


def find_reverts(root: str, tips: Sequence[str]) -> Reverts:
    history = History(root, tips)
    commits = history.commits()
    bodies = history.bodies_matching(messages.HINT)
    index = _Index(commits)
    claims: dict[Commit, tuple[Claim, list[Commit]]] = {}
    merge_subjects = {each.parents[1]: each.subject for each in commits if len(each.parents) > 1}
    reverts: dict[str, Commit] = {}  # by their own hash, and by that of the merge that brought them
    for commit in commits:
        claim = messages.read_claim(commit.subject, bodies[commit.hash]) if commit.hash in bodies else None
        # A merge only repeats what the commits that it brings have said.
        if claim and (claim.in_subject or len(commit.parents) < 2):
            claim.requests.extend(messages.reverted_request(merge_subjects.get(commit.hash, "")))
            claims[commit] = claim, [reverts.get(each.hash, each) for each in index.targets(commit, claim)]
            reverts[commit.hash] = commit
        elif len(commit.parents) > 1 and commit.hash in bodies and commit.parents[1] in reverts:
            reverts[commit.hash] = reverts[commit.parents[1]]
    if not claims:
        return Reverts(len(commits), [], 0)

    targets = {target for _, found in claims.values() for target in found}
    since = commits[min(each.position for each in (*targets, *claims)) :]
    # A commit without parents seems to add every file, as a shallow clone's oldest does.
    touched = history.touched(
        each for each in since if len(each.parents) == 1 or (each.parents and each in targets)
    )
    for each in touched.values():
        each.paths = [path for path in each.paths if not path.startswith(_OUR_FILES)]
    patches = history.patch_ids(_worth_comparing(since, claims, touched), _OUR_FILES)
    changes, unclear = _replay(since, claims, patches)
    _describe(history, changes, since, touched)
    return Reverts(len(commits), [change for change in changes if change.files], unclear)


class _Index:
    def __init__(self, commits: Sequence[Commit]) -> None:
        self._named: defaultdict[tuple[str, str], list[Commit]] = defaultdict(list)
        for commit in commits:
            self._named["hash", commit.hash[:7]].append(commit)
            self._named["title", commit.subject].append(commit)
            if request := messages.request_of(commit.subject):
                self._named["request", request].append(commit)
                self._named["title", messages.bare(commit.subject)].append(commit)

    def targets(self, revert: Commit, claim: Claim) -> list[Commit]:
        """The commits that a revert undoes. A rebase changes hashes, so numbers and titles are tried too."""
        by_hash = [
            each
            for name in claim.hashes
            for each in self._named.get(("hash", name[:7]), ())
            if each.hash.startswith(name) and each.position < revert.position
        ]
        by_request = [each for number in claim.requests for each in self._last("request", number, revert)]
        return by_hash or by_request or (self._last("title", claim.title, revert) if claim.title else [])

    def _last(self, way: str, name: str, before: Commit) -> list[Commit]:
        found = self._named.get((way, name), [])
        return found[: bisect.bisect_left(found, before.position, key=_position)][-1:]


def _worth_comparing(
    commits: Sequence[Commit], claims: dict[Commit, tuple[Claim, list[Commit]]], touched: dict[str, Touched]
) -> list[Commit]:
    """Reverted commits and their possible re-lands. Diffing the whole history would take minutes."""
    alike: defaultdict[object, list[Commit]] = defaultdict(list)

    def keys(commit: Commit) -> tuple[object, ...]:
        paths = tuple(touched[commit.hash].paths) if commit.hash in touched else ()
        return (
            (paths, (paths, messages.bare(commit.subject))) if 0 < len(paths) <= _MOST_FILES_COMPARED else ()
        )

    for commit in commits:
        for key in keys(commit):
            alike[key].append(commit)
    chosen: set[Commit] = set()
    for revert, (_, targets) in claims.items():
        for target in targets:
            for key in keys(target):
                start = bisect.bisect_right(alike[key], revert.position, key=_position)
                chosen.update((target, *alike[key][start : start + _NEXT_COMMITS]))
    return sorted(chosen, key=_position)


def _replay(
    commits: Sequence[Commit], claims: dict[Commit, tuple[Claim, list[Commit]]], patches: dict[str, str]
) -> tuple[list[Change], int]:
    changes: dict[str, Change] = {}
    effects_of: defaultdict[Commit, dict[Change, bool]] = defaultdict(dict)  # True if reverted
    by_patch: dict[str, Change] = {}
    by_title: dict[str, Change] = {}
    unclear = 0
    for commit in commits:
        claim, targets = claims.get(commit, (None, []))
        effects: dict[Change, bool] = {}
        for target in targets:
            undone = effects_of.get(target) or {
                changes.setdefault(target.hash, Change(target.hash, target, target.subject)): False
            }
            effects |= {change: not reverted for change, reverted in undone.items()}
        if not effects:
            title = messages.restored_title(commit.subject)
            if again := by_patch.get(patches.get(commit.hash, "")) or by_title.get(title):
                effects[again] = False
            elif claim and _describes_its_target(claim):
                name = next((each for each in claim.hashes if len(each) >= 40), commit.hash)
                effects[changes.setdefault(name, Change(name, None, claim.title))] = True
            elif claim:
                unclear += 1
        for change, reverted in effects.items():
            change.turn(Turn(commit, reverted, claim.reason if claim else ""))
            effects_of[commit][change] = reverted
            if title := messages.bare(change.title):
                by_title[title] = change
            if change.hash in patches:
                by_patch[patches[change.hash]] = change
    return list(changes.values()), unclear


def _describes_its_target(claim: Claim) -> bool:
    """Whether the revert's own title and files can stand in for a commit that is not in the history."""
    return claim.quoted and messages.read_claim(claim.title, "") is None


def _describe(
    history: History, changes: Sequence[Change], commits: Sequence[Commit], touched: dict[str, Touched]
) -> None:
    moves: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for commit in commits:
        if commit.hash in touched and len(commit.parents) == 1:
            for old, new in touched[commit.hash].renames:
                moves[old].append((commit.position, new))
    sources = [
        change.commit if change.commit and change.commit.parents else change.turns[0].commit
        for change in changes
    ]
    lines = history.changed_lines(each for each in sources if each.parents)
    bodies = history.bodies(change.commit for change in changes if change.commit)
    for change, source in zip(changes, sources, strict=True):
        paths = touched.get(source.hash, Touched()).paths
        ranked = sorted(
            (is_test_file(path) or bool(_INCIDENTAL.search(path)), -lines.get((source.hash, path), 0), path)
            for path in paths
        )
        change.files = list(dict.fromkeys(_latest_name(path, source.position, moves) for *_, path in ranked))
        body = bodies.get(change.hash, "").strip()
        if len(source.parents) > 1 and change.title.startswith("Merge ") and messages.prose(body):
            change.title, _, body = body.partition("\n")  # Hosts put the request's title there.
        change.rationale = messages.prose(body)


def _latest_name(path: str, position: int, moves: dict[str, list[tuple[int, str]]]) -> str:
    while later := next((move for move in moves.get(path, ()) if move[0] > position), None):
        position, path = later
    return path


def _position(commit: Commit) -> int:
    return commit.position
