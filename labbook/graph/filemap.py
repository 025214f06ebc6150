"""Which scanned files a component maps to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from labbook.graph.database import Edge
from labbook.graph.projection import Rows
from labbook.notebook.components import Components, parse
from labbook.store.worktree import WorkTree

if TYPE_CHECKING:
    from labbook.code.content import FileInfo

_MOST_FILES = 20  # a name that fits more says nothing about any of them


class FileMap:
    def __init__(self, files: Mapping[str, FileInfo], tree: WorkTree, last: FileMap | None) -> None:
        self._files, self._tree = files, tree
        # Most changes are edits, which leave every path where it was.
        self._renames = tree.git.renames()
        same_paths = last is not None and (last._files.keys(), last._renames) == (files.keys(), self._renames)
        self._by_spelling: dict[str, list[str]] = last._by_spelling if last and same_paths else {}
        self.nodes: Rows = {
            ("CodeFile", path): (file.language, file.sha256) for path, file in files.items() if _is_text(path)
        }

    def edges(self, components: Iterable[str]) -> set[Edge]:
        return {
            ("MAPS_TO", name, path) for name in components for path in self._files_of(name) if _is_text(path)
        }

    @cached_property
    def _paths(self) -> Components:
        return Components(self._files)

    def _files_of(self, name: str) -> list[str]:
        parsed = parse(name)
        if parsed.path in self._files:
            # A file that was renamed keeps its history, even if a new file has taken its old name.
            return [parsed.path, *self._files.keys() & self._tree.other_names(parsed.path)]
        if name not in self._by_spelling:
            self._by_spelling[name] = self._paths.meaning(name, self._tree, guess=False)
        found = self._by_spelling[name]
        if not found and not parsed.is_path:
            symbol = name.replace("::", ".")
            found = [path for path, file in self._files.items() if symbol in file.symbols]
        return found if len(found) <= _MOST_FILES else []


def _is_text(path: str) -> bool:
    """Kuzu cannot hold a file name whose bytes are not UTF-8."""
    return path.isascii() or not re.search("[\ud800-\udfff]", path)
