"""The names that a file defines, and where."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol
from weakref import WeakValueDictionary

from labbook.base.jupyter import Cell, cells_of, is_notebook
from labbook.base.text import decode
from labbook.syntax.grammars import GRAMMARS, Definition, parse
from labbook.syntax.languages import LANGUAGES, language_named, language_of
from labbook.syntax.outline import outline
from labbook.syntax.scripts import script_of


class Parsed(Protocol):
    @property
    def definitions(self) -> Sequence[Definition]: ...


_PREAMBLES = ("//", "/*", "*", "# ", "#[", "##", "--", "@", "[", ";;")
# What any index holds, by content key, so that asking for its names costs no second parse.
INDEXED: WeakValueDictionary[str, Parsed] = WeakValueDictionary()


def defined_names(path: str, data: bytes) -> frozenset[str]:
    """The names that a file defines, both as `method` and as `Class.method`."""
    if is_notebook(path):
        cells = cells_of(data) or ()
        return names_of(
            found for cell in cells for found in find_definitions(cell.source, cell_grammar(cell))
        )
    text = decode(data)
    if not text:
        return frozenset()
    known = INDEXED.get(content_key(path, data, text))
    return names_of(known.definitions if known else find_definitions(text, grammar_of(path, text)))


def content_key(path: str, data: bytes, text: str) -> str:
    return f"{hashlib.sha256(data).hexdigest()}:{grammar_of(path, text)}"


def names_of(definitions: Iterable[Definition]) -> frozenset[str]:
    return frozenset(
        name for found in definitions if found.kind != "section" for name in (found.name, found.symbol)
    )


def grammar_of(path: str, text: str = "") -> str:
    return "tsx" if path.lower().endswith(".tsx") else language_of(path, text)


def cell_grammar(cell: Cell) -> str:
    """A notebook may call its language anything, and only a known name is passed on."""
    return name if (name := language_named(cell.language)) in LANGUAGES else "text"


def find_definitions(text: str, grammar: str, pause: Callable[[], None] = lambda: None) -> list[Definition]:
    """Definitions in reading order, outer before inner, each with the comments above it."""
    text, grammar = script_of(text, grammar)
    lines = text.split("\n")
    found, unparsed = parse(text, grammar, pause) if grammar in GRAMMARS else (outline(lines, grammar), [])
    if unparsed and grammar not in ("c", "cpp"):  # In those, `struct x` may as well be a use.
        lost = set().union(*unparsed) - {definition.line for definition in found}
        found += [guess for guess in outline(lines, grammar) if guess.line in lost]
    starts = {definition.line for definition in found} | {definition.last for definition in found}
    widened = []
    for definition in found:
        first = definition.first
        while definition.kind != "section" and first > 1 and first - 1 not in starts:
            above = lines[first - 2].strip()
            if not (above.startswith(_PREAMBLES) or above == "#"):
                break
            first -= 1
        widened.append(definition._replace(first=first, last=min(definition.last, len(lines))))
    return sorted(widened, key=lambda definition: (definition.first, -definition.last))
