"""One work tree as the service sees it: its git state, its shared files and its source files."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from labbook.base import jupyter
from labbook.base.files import Signature, read_inside, signature
from labbook.base.git import run_git
from labbook.base.project import Project
from labbook.base.redact import redact
from labbook.base.secret_files import is_refused
from labbook.base.settings import Settings
from labbook.base.text import decode
from labbook.notebook.components import parse
from labbook.notebook.records import Trial
from labbook.store.checkout import Checkout
from labbook.store.shared import SharedFiles

_LARGEST_SOURCE = 2 << 20
_LARGEST_TEXT = 400_000  # the guard could not read more within its deadline
_SKETCH_LINES = 16


@dataclass(frozen=True)
class Source:
    sha256: str
    lines: frozenset[int]  # 16-bit hashes, too short to give a line away

    @property
    def sketch(self) -> str:
        return "".join(
            f"{line:04x}" for line in sorted(self.lines, key=lambda h: h * 40503 % 65536)[:_SKETCH_LINES]
        )


class WorkTree:
    def __init__(self, project: Project, settings_of: Callable[[Path], Settings]) -> None:
        self.project, self._settings_of = project, settings_of
        self.root = Path(project.root)
        self.git = Checkout(project)
        self.shared = SharedFiles(self.root)
        self._renames: frozenset[tuple[str, str]] = frozenset()
        self._renamed: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def settings(self) -> Settings:
        return self._settings_of(self.root)

    def exists(self, path: str) -> bool:
        return _is_inside(path) and os.path.isfile(f"{self.root}/{path}")

    def symbols(self, path: str, mentioning: str = "") -> frozenset[str]:
        """The names that a file defines. `mentioning` saves parsing a file that lacks the word."""
        seen = self._signature(path)
        if seen is None or (mentioning and not _mentions(self.root, path, seen, mentioning)):
            return frozenset()
        return _symbols(self.root, path, seen)

    def source(self, path: str) -> Source | None:
        seen = self._signature(path)
        return _source(self.root, path, seen) if seen else None

    def text(self, path: str, *, redacted: bool = True) -> str | None:
        """A file's text, or a notebook's code; None if it is missing, too large, not text, or may hold secrets."""
        seen = self._signature(path)
        return _text(self.root, path, seen, redacted) if seen else None

    def committed(self, path: str, commit: str = "") -> str | None:
        """The same, as of a commit; by default the current one."""
        commit = commit or self.git.head().commit
        return (
            _committed(self.root, commit, path)
            if commit and _is_inside(path) and not is_refused(path)
            else None
        )

    def dirty(self) -> list[str]:
        """The files that differ from the current commit, and new ones that git does not ignore."""
        if not self.project.git_dir:
            return []
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
        entries = os.fsdecode(run_git(self.root, "status", *options, timeout=5)).split("\0")
        return [entry[3:] for entry in entries if entry and not entry[3:].startswith(".claude/")]

    def deleted(self) -> list[str]:
        """Files that the last commit has and the work tree lacks."""
        return os.fsdecode(run_git(self.root, "ls-files", "-z", "--deleted")).split("\0")[:-1]

    def ending_in(self, path: str) -> list[str]:
        """The tracked files that a short spelling may mean."""
        ending = f"/{path.lower()}"
        tracked = (
            _tracked(self.root, signature(f"{self.project.git_dir}/index")) if self.project.git_dir else {}
        )
        return [each for each in tracked.get(ending.rpartition("/")[2], ()) if each.lower().endswith(ending)][
            :10
        ]

    def ignores(self, path: str) -> bool:
        return bool(self.project.git_dir) and _ignores(self.root, path, signature(self.root / ".gitignore"))

    def follow_renames(self) -> None:
        if (renames := self.git.renames()) is not self._renames:
            renamed = defaultdict(set)
            for old, new in renames:
                renamed[old].add(new)
                renamed[new].add(old)
            self._renames, self._renamed = renames, renamed

    def other_names(self, path: str) -> set[str]:
        """The file's earlier and later paths, as of the last `follow_renames`."""
        found, queue = {path}, [path]
        while queue:
            fresh = self._renamed.get(queue.pop(), set()) - found
            found |= fresh
            queue += fresh
        return found - {path}

    def drift(self, trial: Trial) -> str:
        """A remark if the trial's file is gone, or has mostly been rewritten since; else empty."""
        if not trial.file_sketch:
            return ""
        path = parse(trial.component).path
        now = next(filter(None, map(self.source, (path, *sorted(self.other_names(path))))), None)
        if now is None:
            return "its file is not in this work tree"
        then = [int(trial.file_sketch[at : at + 4], 16) for at in range(0, len(trial.file_sketch), 4)]
        kept = sum(line in now.lines for line in then)
        return "its code has changed much since" if 2 * kept < len(then) and len(then) > 2 else ""

    def _signature(self, path: str) -> Signature:
        return signature(f"{self.root}/{path}") if _is_inside(path) and not is_refused(path) else None


def _is_inside(path: str) -> bool:
    return not os.path.isabs(path) and ".." not in path.split("/")


@lru_cache(maxsize=256)
def _source(root: Path, path: str, seen: Signature) -> Source | None:
    data = read_inside(root, path, _LARGEST_SOURCE)
    if data is None:
        return None
    lines = {zlib.crc32(line) & 0xFFFF for line in map(bytes.strip, data.splitlines()) if len(line) > 3}
    return Source(hashlib.sha256(data).hexdigest(), frozenset(lines))


@lru_cache(maxsize=128)
def _text(root: Path, path: str, seen: Signature, redacted: bool) -> str | None:
    most = jupyter.LARGEST if jupyter.is_notebook(path) else _LARGEST_TEXT
    return _as_text(path, read_inside(root, path, most + 1), redacted)


@lru_cache(maxsize=128)
def _committed(root: Path, commit: str, path: str) -> str | None:
    return (
        _as_text(path, run_git(root, "cat-file", "blob", f"{commit}:{path}") or None, True)
        if "\0" not in path
        else None
    )


def _as_text(path: str, data: bytes | None, redacted: bool) -> str | None:
    if data and jupyter.is_notebook(path):
        code = jupyter.code_of(data)
        data = None if code is None else code.encode()
    text = decode(data) if data is not None and len(data) <= _LARGEST_TEXT else None
    if text is None:
        return None
    text = text.replace("\r\n", "\n")
    return redact(text) if redacted else text


@lru_cache(maxsize=4)
def _tracked(root: Path, index: Signature) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    for path in os.fsdecode(run_git(root, "ls-files", "-z")).split("\0"):
        by_name.setdefault(path.rpartition("/")[2].lower(), []).append(path)
    return by_name


@lru_cache(maxsize=1024)
def _ignores(root: Path, path: str, rules: Signature) -> bool:
    return bool(run_git(root, "check-ignore", "--", path))


@lru_cache(maxsize=50_000)
def _mentions(root: Path, path: str, seen: Signature, word: str) -> bool:
    return word.encode() in (read_inside(root, path, _LARGEST_SOURCE) or b"")


@lru_cache(maxsize=4096)
def _symbols(root: Path, path: str, seen: Signature) -> frozenset[str]:
    from labbook.syntax.definitions import defined_names

    return defined_names(path, read_inside(root, path, _LARGEST_SOURCE) or b"")
