"""Reads many commits from git at once: their subjects, messages, files and patches."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from labbook.base.git import git_result
from labbook.errors import StoreError

_SECONDS = 600
_LOG = ("log", "-z", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8")
_DIFF = ("diff-tree", "--stdin", "-r", "--root", "--no-ext-diff", "--no-textconv", "-l200")
_HASH = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True, slots=True, eq=False)
class Commit:
    position: int  # in the history, where each commit comes after its parents
    hash: str
    parents: Sequence[str]
    time: int
    subject: str


@dataclass(slots=True)
class Touched:
    paths: list[str] = field(default_factory=list)
    renames: list[tuple[str, str]] = field(default_factory=list)


class History:
    """The commits that `tips` lead to. A merge is compared with its first parent."""

    def __init__(self, root: str, tips: Sequence[str]) -> None:
        self._root, self._tips = root, tips

    def commits(self) -> list[Commit]:
        entries = self._text(*_LOG, "--date-order", "--reverse", "--format=%H %ct %P%n%s", *self._tips, "--")
        commits: list[Commit] = []
        for entry in filter(None, entries.split("\0")):
            head, _, subject = entry.partition("\n")
            name, time, *parents = head.split(" ")
            seconds = int(time) if time.isdigit() else 0
            commits.append(Commit(len(commits), name, tuple(filter(None, parents)), seconds, subject))
        return commits

    def bodies_matching(self, pattern: str) -> dict[str, str]:
        return self._bodies("-i", "-E", f"--grep={pattern}", *self._tips, "--")

    def bodies(self, commits: Iterable[Commit]) -> dict[str, str]:
        feed = "".join(f"{each.hash}\n" for each in commits).encode()
        return self._bodies("--no-walk=unsorted", "--stdin", feed=feed) if feed else {}

    def touched(self, commits: Iterable[Commit]) -> dict[str, Touched]:
        feed = _pairs(commits)
        try:
            output = self._text(*_DIFF, "-z", "--name-status", "-M", feed=feed)
        except StoreError:
            # A partial clone lacks old contents, but exact renames need none.
            output = self._text(*_DIFF, "-z", "--name-status", "-M100%", feed=feed)
        found: dict[str, Touched] = {}
        current, words = Touched(), iter(output.split("\0"))
        for word in filter(None, words):
            if _HASH.fullmatch(word):
                current = found[word] = Touched()
            elif word.startswith("R"):
                current.renames.append((next(words), next(words)))
                current.paths.append(current.renames[-1][1])
            else:
                current.paths.append(next(words))
        return found

    def changed_lines(self, commits: Iterable[Commit]) -> dict[tuple[str, str], int]:
        """How many lines changed, by commit and path. Empty in a partial clone."""
        try:
            output = self._text(*_DIFF, "-z", "--numstat", "-M", feed=_pairs(commits))
        except StoreError:
            return {}
        found: dict[tuple[str, str], int] = {}
        current, words = "", iter(output.split("\0"))
        for word in filter(None, words):
            if _HASH.fullmatch(word):
                current = word
            else:
                added, removed, path = word.split("\t", 2)
                path = path or (next(words), next(words))[1]
                found[current, path] = 0 if added == "-" else int(added) + int(removed)
        return found

    def patch_ids(self, commits: Sequence[Commit], leaving_out: str) -> dict[str, str]:
        """Equal for commits that change the same lines of the same files. Empty in a partial clone."""
        found: dict[str, str] = {}
        options = ("-p", "-U0", "--full-index", "--", ".", f":(exclude){leaving_out}*")
        try:
            for start in range(0, len(commits), 1000):
                patches = self._run(*_DIFF, *options, feed=_pairs(commits[start : start + 1000]))
                words = self._text("patch-id", "--stable", feed=patches).split()
                found.update(zip(words[1::2], words[::2], strict=True))
        except StoreError:
            return {}
        return found

    def _bodies(self, *arguments: str, feed: bytes = b"") -> dict[str, str]:
        entries = self._text(*_LOG, "--format=%H%n%b", *arguments, feed=feed).split("\0")
        return {name: body for name, _, body in (each.partition("\n") for each in entries if each)}

    def _text(self, *arguments: str, feed: bytes = b"") -> str:
        return self._run(*arguments, feed=feed).decode("utf-8", "replace")

    def _run(self, *arguments: str, feed: bytes = b"") -> bytes:
        """Unlike `run_git` this reports a failure, which would otherwise read as "no reverts"."""
        done = git_result(self._root, *arguments, feed=feed, timeout=_SECONDS)
        if done.returncode:
            said = " ".join(done.stderr.decode("utf-8", "replace").split())
            raise StoreError(f"git cannot read the history ({said:.300}). `git fsck` may say more.")
        return done.stdout


def _pairs(commits: Iterable[Commit]) -> bytes:
    return "".join(" ".join((each.hash, *each.parents[:1])) + "\n" for each in commits).encode()
