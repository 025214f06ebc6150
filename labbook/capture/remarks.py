"""What is worth saying after a failure: that a test is red anyway, or that the agent is going round in a loop."""

from __future__ import annotations

from labbook.agents.events import Command
from labbook.capture.attempts import Check, digest_of, is_named, name_of
from labbook.capture.evidence import Evidence
from labbook.edits.changes import describe
from labbook.notebook.text import FRAME, count, plain
from labbook.shell.results import same_error, shows_passing

Remark = tuple[str, str]  # a key by which it is told once in a context, and its text

_VERSIONS = 3
_MOST_NAMED = 3
# After one of these, the same command still finds the same world.
_ONLY_LOOKS = frozenset(
    ("cd", "ls", "cat", "head", "tail", "grep", "rg", "find", "git status", "git diff", "git log")
)


def red_anyway(evidence: Evidence, check: Check) -> list[Remark]:
    """The failures of a check after an edit that also occur without any edit."""
    if check.is_bare or check.run.kind == "script":
        return []
    bare = [each for each in evidence.checks if each.is_bare]
    # A test that was written just now is meant to be red until the fix is made.
    written = [path for path in check.files if evidence.is_aid(path, check.run)]
    old = [
        name for name in check.run.failures if name and not any(is_named(path, [name]) for path in written)
    ]
    red = {name: seen for name in old if (seen := _last_red(bare, check, name))}
    if not red:
        return []
    names = ", ".join(plain(name, 120) for name in list(red)[:_MOST_NAMED])
    names += f" and {len(red) - _MOST_NAMED} more" if len(red) > _MOST_NAMED else ""
    commits = {each.commit for each in red.values()} - {check.commit}
    text = f"labbook: red anyway: {names} failed in the same way without the uncommitted edits"
    text += f", at commit {min(commits)}." if commits else "."
    if others := len(check.run.failures) - len(red):
        text += f" That is not known of {count(others, 'other failure')} here."
    return [(f"red {digest_of(repr(sorted(red)))}", text)]


def _last_red(bare: list[Check], check: Check, name: str) -> Check | None:
    for each in reversed(bare):
        if name in each.run.failures:
            return each if same_error(each.run.failures[name], check.run.failures[name]) else None
        if shows_passing(each.run, check.run, name):
            break
    return None


def unchanged_error(evidence: Evidence, check: Check) -> list[Remark]:
    """A third version of the code that fails just as the two before it did."""
    if not check.run.failures:
        return []
    versions: list[set[str]] = []
    for each in reversed([each for each in evidence.checks if each.author == check.author]):
        if _fails_alike(each, check):
            if (code := evidence.own_code(each.present)) and code not in versions:
                versions.insert(0, code)
        elif any(
            shows_passing(each.run, check.run, name) or name in each.run.failures
            for name in check.run.failures
        ):
            break
    if len(versions) < _VERSIONS:
        return []
    changes = {name_of(change): change for each in evidence.attempts for change in each.changes}
    steps = (now - before for before, now in zip([set(), *versions], versions, strict=False))
    tried = [describe([each for name, each in changes.items() if name in step]) for step in steps if step]
    lines = [
        f"labbook: {len(versions)} versions of the code have failed with the same error, so its cause may lie "
        f"elsewhere: {plain(check.run.error, 200)}. {FRAME} What was tried:",
        *(f"- {plain(each, 240)}" for each in tried[-_VERSIONS - 1 :]),
    ]
    return [(f"loop {digest_of(repr(sorted(check.run.failures)))}", "\n".join(lines))]


def _fails_alike(first: Check, second: Check) -> bool:
    ours, theirs = first.run.failures, second.run.failures
    return ours.keys() == theirs.keys() and all(same_error(ours[name], theirs[name]) for name in ours)


class Reruns:
    """Notices a failing command that is run again with nothing changed."""

    def __init__(self) -> None:
        self._last: dict[str, object] = {}  # by context

    def something_changed(self) -> None:
        self._last.clear()

    def ran(self, event: Command, check: Check | None) -> list[Remark]:
        error = check.run.error if check and check.run.failures else ""
        if not event.digest or not (error or event.failure):
            if not event.digest or not _ONLY_LOOKS.issuperset(event.programs):
                self._last.clear()
            return []
        state = (event.digest, error or event.failure, check and check.files)
        is_again, self._last = self._last.get(event.context) == state, {event.context: state}
        if not is_again:
            return []
        text = "labbook: this command has just failed in the same way, and nothing was changed in between"
        return [(f"again {event.digest}", f"{text}: {plain(error, 200)}" if error else f"{text}.")]
