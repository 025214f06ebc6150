"""A component is one thing however it is spelled. This module says which spellings meet."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Protocol

_POSITION = re.compile(r"(?::\d+(?:[-:]\d+)?|#L\d+(?:-L?\d+)?| \(?lines? \d+(?:-\d+)?\)?)$")
_FILE_AND_SYMBOL = re.compile(r"(\S.*?\.[A-Za-z]\w{0,9})(?:::|:|#| ?> ?| \()([A-Za-z_$][\w$.:#\[\]-]*)\)?$")
_EXTENSIONS = frozenset(
    """bash c cc cfg cjs conf cpp cs css csv cxx dart erl ex exs go gradle h hpp hs html ini java js json jsx
    kt kts lock lua m md mjs ml php pl proto py pyi r rb rs rst scala scss sh sql svelte swift tf toml ts tsx
    txt vue xml yaml yml zig""".split()  # noqa: SIM905
)
_CALL = re.compile(r"(?<=\w)\([^()]*\)$")
_WORD = re.compile(r"[^\s,;()`'\"]+")
_PACKAGE_FILES = ("__init__", "index", "mod")


class Files(Protocol):
    """What the rules need to know about a work tree."""

    def exists(self, path: str) -> bool: ...
    def symbols(self, path: str, mentioning: str = "") -> frozenset[str]: ...
    def other_names(self, path: str) -> set[str]: ...
    def ending_in(self, path: str) -> list[str]: ...


@dataclass(frozen=True, slots=True)
class Name:
    path: str  # the part before any symbol, as written
    parts: tuple[str, ...]  # folders and file stem, or the pieces of a dotted name
    extension: str
    symbol: str
    is_path: bool


def normalize(spelling: str, roots: Sequence[str]) -> str:
    """The stored form: relative, with forward slashes, no line number, and `::` before a symbol.

    >>> normalize("/repo/src/db.py:connect()", ["/repo"])
    'src/db.py::connect'
    """
    text = " ".join(spelling.split()).strip("`'\"").replace("\\", "/").removeprefix("file://")
    text = _CALL.sub("", _POSITION.sub("", text))
    for root in sorted((root.replace("\\", "/") for root in roots), key=len, reverse=True):
        if f"{text}/".startswith(f"{root}/"):
            text = text[len(root) + 1 :] or "."
            break
    found = _FILE_AND_SYMBOL.match(text)
    path, symbol = found.groups() if found else (text, "")
    if "/" in path and "://" not in path:
        path = posixpath.normpath(path)
    return (f"{path}::{symbol}" if symbol else path) or spelling.strip()


@lru_cache(maxsize=65_536)
def parse(name: str) -> Name:
    path, _, symbol = name.partition("::")
    folder, _, last = path.lower().rpartition("/")
    stem, _, extension = last.rpartition(".")
    if folder or (stem and extension in _EXTENSIONS):
        stem, extension = (stem, extension) if stem else (last, "")
        parts = (*filter(None, folder.split("/")), stem)
        return Name(path, parts, extension, ".".join(re.split(r"::|[.#]", symbol)), True)
    return Name(name, tuple(re.split(r"::|(?<=\w)[.#:](?=\w)", name.lower())), "", "", False)


def file_of(name: str, files: Files) -> str:
    """The file that a name spells out in full, directly or as a dotted module; else ""."""
    parsed = parse(name)
    if files.exists(parsed.path):
        return parsed.path
    if "/" in name:
        return f"{name}.py" if files.exists(f"{name}.py") else ""
    if "." not in name:
        return ""
    base = name.replace(".", "/")
    return next((path for path in (f"{base}.py", f"{base}/__init__.py") if files.exists(path)), "")


def _files_named_in(name: str) -> list[str]:
    """The files in a list or a phrase, such as `a.py, b.py` or `connect in db.py`."""
    pieces = _WORD.findall(name)
    if len(pieces) < 2:
        return []
    named = (normalize(piece.rstrip(":."), ()) for piece in pieces if "." in piece)
    return [each for each in named if parse(each).extension in _EXTENSIONS]


class Components:
    """Names, indexed so that those which another spelling may mean are found quickly."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: Counter[str] = Counter()  # by how many records use each
        self._indexed: set[str] = set()
        self._has_bare_names = False
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        self._by_folder: defaultdict[str, list[str]] = defaultdict(list)
        self._by_path: defaultdict[str, list[str]] = defaultdict(list)
        self._phrases: defaultdict[str, list[str]] = defaultdict(list)  # by the files that they name
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self.names[name] += 1
        if name not in self._indexed:
            for file in _files_named_in(name):
                self._index(file)
                self._phrases[file].append(name)
            self._index(name)

    def remove(self, name: str) -> None:
        """The indexes keep the name, since every answer is filtered by `names`."""
        self.names[name] -= 1
        if not self.names[name]:
            del self.names[name]

    def _index(self, name: str) -> None:
        if name in self._indexed:
            return
        self._indexed.add(name)
        parsed = parse(name)
        for word in _words(parsed):
            self._by_word[word].append(name)
        if parsed.is_path:
            self._by_path[parsed.path].append(name)
            self._by_folder[posixpath.dirname(parsed.path)].append(name)
        else:
            self._has_bare_names = True

    def neighbours(self, name: str) -> list[str]:
        """The names in the same folder."""
        parsed = parse(name)
        near = self._by_folder.get(posixpath.dirname(parsed.path), []) if "/" in parsed.path else []
        return [each for each in near if each in self.names]

    def meaning(self, name: str, files: Files, *, guess: bool = True) -> list[str]:
        """Every name held that may be the same thing as `name`, or a part of it, the closest first.

        With `guess`, a bare symbol also means the files that define it, and a folder its files.
        """
        path = parse(name).path
        spellings = [name] if files.exists(path) else [name, *_files_named_in(name)]
        found = {each for spelling in spellings for each in self._meaning(spelling, files, guess)}
        phrases = {phrase for each in found for phrase in self._phrases.get(each, ())}
        # What reads like a phrase may be one file with a space in its name.
        found |= {each for each in phrases if not files.exists(parse(each).path)}
        return sorted(
            found & self.names.keys(), key=lambda each: (each != name, parse(each).path != path, each)
        )

    def _meaning(self, name: str, files: Files, guess: bool) -> Iterable[str]:
        asked = parse(name)
        found = dict.fromkeys(self._alike(asked, files))
        if guess and not files.exists(asked.path):
            word = "" if asked.is_path or " " in name else re.split(r"::|[.#:]", name)[-1]
            for path, names in self._by_path.items():
                others = files.other_names(path)
                if word and "/" not in path:
                    others = others | set(files.ending_in(path))
                defines = word and any(
                    word in files.symbols(each, mentioning=word) for each in (path, *others)
                )
                if defines or any(_fits(asked, parse(other), files) for other in others):
                    found.update(dict.fromkeys(names))
        if guess and not asked.extension:
            for folder, names in self._by_folder.items():
                if f"{folder}/".startswith(f"{asked.path}/"):
                    found.update(dict.fromkeys(names))
        if guess and asked.extension:
            # What was tried on a whole folder was tried on its files.
            folders = accumulate(asked.path.split("/")[:-1], "{}/{}".format)
            found.update(dict.fromkeys(folder for folder in folders if "/" in folder))
        paths = {asked.path, *(parse(each).path for each in found if parse(each).is_path)}
        for path in paths:
            for other in files.other_names(path):
                found.update(dict.fromkeys(self._by_path.get(other, (other,))))
        if self._has_bare_names:
            if guess and asked.is_path and not files.exists(asked.path):
                paths.update(files.ending_in(asked.path))
            found.update(dict.fromkeys(self._defined_in(paths if len(paths) < 10 else {asked.path}, files)))
        return found

    def _alike(self, asked: Name, files: Files) -> Iterator[str]:
        for word in _words(asked):
            yield from (held for held in self._by_word.get(word, ()) if _fits(asked, parse(held), files))

    def _defined_in(self, paths: set[str], files: Files) -> Iterator[str]:
        """Bare symbols, logged without their file, that one of these files defines."""
        for path in paths:
            for symbol in files.symbols(path):
                parts = tuple(symbol.lower().split("."))
                held = self._by_word.get(parts[-1], ())
                yield from (name for name in held if not parse(name).is_path and parse(name).parts == parts)


def _words(name: Name) -> set[str]:
    if not name.is_path:
        return {*name.parts, name.path.lower(), name.path.lower().rpartition(".")[0]} - {""}
    return {module[-1] for module in _modules(name)} | set(filter(None, name.symbol.lower().split(".")))


def _modules(name: Name) -> list[tuple[str, ...]]:
    is_package = name.parts[-1] in _PACKAGE_FILES and len(name.parts) > 1
    return [name.parts, name.parts[:-1]] if is_package else [name.parts]


def _ends_with(whole: tuple[str, ...], end: tuple[str, ...]) -> bool:
    return whole[-len(end) :] == end


def _fits(asked: Name, held: Name, files: Files) -> bool:
    if asked.is_path and held.is_path:
        if asked.extension and held.extension and asked.extension != held.extension:
            return False
        if _ends_with(held.parts, asked.parts):
            return True
        if not _ends_with(asked.parts, held.parts):
            return False
        # A shorter spelling means the longer one, unless it is a file in its own right. Even then, the
        # longer may be the same file as seen from another folder or from inside a container.
        from_outside = len(held.parts) > 1 or asked.path.startswith(("/", "../", "~/"))
        return not files.exists(held.path) or (from_outside and not files.exists(asked.path))
    if not asked.is_path and not held.is_path:
        short, long = sorted((asked.parts, held.parts), key=len)
        return _ends_with(long, short) or long[: len(short)] == short
    path, dotted = (asked, held) if asked.is_path else (held, asked)
    if dotted.path.lower() in (path.parts[-1], f"{path.parts[-1]}.{path.extension}"):
        return True  # a file name with dots of its own, such as user.service
    symbol = tuple(path.symbol.lower().split("."))
    if _ends_with(symbol, dotted.parts) or _ends_with(dotted.parts, symbol) or symbol[:1] == dotted.parts:
        return True
    # A dotted name is a module, perhaps followed by a class and a method.
    return any(
        _ends_with(module, dotted.parts[:size]) or _ends_with(dotted.parts[:size], module)
        for module in _modules(path)
        for size in range(max(1, len(dotted.parts) - 2), len(dotted.parts) + 1)
    )
