"""One work tree as the service sees it: its git state, its shared files and its source files."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from labbook.code.refuse import is_refused
from labbook.notebook.components import parse
from labbook.project import Project
from labbook.store.files import Signature, read_inside, signature
from labbook.store.git import Checkout
from labbook.store.records import Trial
from labbook.store.shared import SharedFiles

_LARGEST_SOURCE = 2 << 20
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
    def __init__(self, project: Project) -> None:
        self.project = project
        self.root = Path(project.root)
        self.git = Checkout(project)
        self.shared = SharedFiles(self.root)
        self._renames: frozenset[tuple[str, str]] = frozenset()
        self._renamed: defaultdict[str, set[str]] = defaultdict(set)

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

    def follow_renames(self) -> None:
        if (renames := self.git.renames()) is not self._renames:
            self._renames, self._renamed = renames, defaultdict(set)
            for old, new in renames:
                self._renamed[old].add(new)
                self._renamed[new].add(old)

    def other_names(self, path: str) -> set[str]:
        """The file's earlier and later paths, as of the last `follow_renames`."""
        found, queue = {path}, [path]
        while queue:
            fresh = self._renamed.get(queue.pop(), set()) - found
            found |= fresh
            queue += fresh
        return found - {path}

    def drift(self, trial: Trial) -> str:
        """Says so if most of the file that a trial was about has since been rewritten."""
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


@lru_cache(maxsize=50_000)
def _mentions(root: Path, path: str, seen: Signature, word: str) -> bool:
    return word.encode() in (read_inside(root, path, _LARGEST_SOURCE) or b"")


@lru_cache(maxsize=4096)
def _symbols(root: Path, path: str, seen: Signature) -> frozenset[str]:
    from labbook.code.chunk import defined_names

    return defined_names(path, read_inside(root, path, _LARGEST_SOURCE) or b"")
