"""A source file reduced to hashes of its lines that matter, without layout, comments or local names."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from operator import ne

from labbook.base.redact import MARK, redact
from labbook.edits.raw_text import RAW, mistaken_for_comments
from labbook.edits.scopes import Keys, Locals, hash_of
from labbook.edits.tokens import BRACES, CLOSERS, DATA, SETTINGS, Row, blocks, extension_of

LARGEST = 400_000
# Marks the hashes of raw text, so that they match no code, also for a version that does not read raw text.
RAW_MARK = hash_of("raw text")

_TRIVIAL = re.compile(
    r"(?:import|package|using(?! \w+ =)|use|pub use|require|require_relative|include|extern crate) [\w\"{*\\]|import \("
    r"|from [\w. ]+ import |# include "
    r"|(?:const|let|var) .{1,200} = require \("
    r"|} from \"|pass$|[ {}()\[\];,]*+$|end$"
    r"|(?:print|println|eprintln|puts|pp|breakpoint|debugger|var_dump|error_log|dbg"
    r"|console \. \w+|(?:fmt|log) \. Print\w*"
    r"|(?:\$?(?:self|this) (?:\.|->) )?\$?(?i:_?log(?:ger|ging)?|tracing) (?:\.|->|::) (?i:debug|trace)f?"
    r"|System \. out \. \w+)(?: [(!\"]|$)"
)
_PUNCTUATION = re.compile(r"[ {}()\[\];,]*+$")
_TOKEN = re.compile(r"\w+|\S")
# The file types whose nesting counts. In the others, indentation is only layout.
_NESTED = BRACES | SETTINGS | {"py", "rb"}


@dataclass(frozen=True, slots=True, eq=False)
class Statements:
    """Parallel lists, with an entry for each statement, however it is wrapped."""

    literal: list[int] = field(default_factory=list)
    renamed: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    locals: list[int] = field(default_factory=list)  # how many of its tokens are locals
    scope: list[int] = field(default_factory=list)  # the definition or the key that it comes under
    depth: list[int] = field(default_factory=list)  # how many blocks it lies in
    unordered: list[bool] = field(default_factory=list)  # whether its order is irrelevant, as for keys


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """Parallel lists, with an entry for each line that matters: first the code, then any raw text."""

    literal: list[int] = field(default_factory=list)
    # The same, with each local known by how it was bound instead of by its name.
    renamed: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # where the line is in the file, from 0
    owner: list[int] = field(default_factory=list)  # the statement that it is part of
    texts: list[str] = field(default_factory=list)  # its tokens, with a space between them
    locals: set[str] = field(default_factory=set)  # the names of all the file's locals
    statements: Statements = field(default_factory=Statements)
    secrets: int = 0  # how many values were redacted


@lru_cache(maxsize=48)
def shape_of(path: str, text: str) -> Shape:
    extension = extension_of(path)
    # Hashes are shared, and a short password could be recovered from the hash of its line.
    safe = redact(text[:LARGEST].removeprefix("\ufeff"))
    shape = Shape(secrets=safe.count(MARK))
    is_data, is_nested, has_braces = extension in DATA, extension in _NESTED, extension in BRACES
    names = Keys(extension) if is_data else Locals(extension)
    trivial = _PUNCTUATION if is_data else _TRIVIAL
    whole = shape.statements

    def add(rows: list[Row], tokens: list[str], renamed: list[str], depth: int) -> None:
        literal, unnamed = _hashes(tokens, renamed, has_braces)
        at = 0
        for number, _, own in rows:
            if len(rows) == 1 or not CLOSERS.issuperset(own):
                line = (
                    (literal, unnamed)
                    if len(rows) == 1
                    else _hashes(own, renamed[at : at + len(own)], has_braces)
                )
                shape.numbers.append(number)
                shape.literal.append(line[0])
                shape.renamed.append(line[1])
                shape.owner.append(len(whole.literal))
                shape.texts.append(" ".join(own))
            at += len(own)
        whole.literal.append(literal)
        whole.renamed.append(unnamed)
        whole.tokens.append(len(tokens))
        local = [] if renamed is tokens else list(compress(tokens, map(ne, tokens, renamed)))
        shape.locals.update(local)
        whole.locals.append(len(local))
        whole.scope.append(names.scope)
        whole.depth.append(depth if is_nested else 0)
        whole.unordered.append(names.is_unordered)

    # An empty block gets a `pass`, so that an edit which swallows an error differs from one that handles it.
    empty: Row | None = None
    for rows, tokens, depth, opens in blocks(safe, extension):
        if empty and depth < empty[1]:
            add([empty], empty[2], empty[2], empty[1])
            empty = None
        if not trivial.match(" ".join(tokens)):
            add(rows, tokens, names.read(tokens, depth), depth)
            empty = None
        elif is_data:
            names.read(tokens, depth)
        elif empty:
            empty = rows[0][0], *empty[1:]
        if opens:
            empty = rows[-1][0], depth + 1, ["pass"]
    if empty:
        add([empty], empty[2], empty[2], empty[1])
    if extension in RAW:
        _add_raw_text(shape, list(mistaken_for_comments(safe, extension)))
    return shape


def _add_raw_text(shape: Shape, lines: list[tuple[int, str]]) -> None:
    """Raw text that was taken for comments goes after the code, so that no statement gets a new neighbour."""
    whole = shape.statements
    # A hash of 0 is what the last statement has below it. The mark keeps raw text from lying next to that.
    entries = [(0, "", 0, RAW_MARK), (0, "", RAW_MARK, RAW_MARK)]
    for number, text in lines:
        above = bisect_right(shape.numbers, number) - 1
        scope = (whole.scope[shape.owner[above]] if above >= 0 else 0) ^ RAW_MARK
        entries.append((number, text, hash_of(f"{scope}\n{text}"), scope))
    for number, text, literal, scope in entries:
        shape.numbers.append(number)
        shape.owner.append(len(whole.literal))
        shape.texts.append(text)
        for hashes in (shape.literal, shape.renamed, whole.literal, whole.renamed):
            hashes.append(literal)
        whole.tokens.append(len(_TOKEN.findall(text)))
        whole.locals.append(0)
        whole.scope.append(scope)
        whole.depth.append(0)
        whole.unordered.append(False)


def _hashes(tokens: list[str], renamed: list[str], has_braces: bool) -> tuple[int, int]:
    """The literal and the renamed hash. A block's braces are left out, since styles place them differently."""
    start, end = 0, len(tokens)
    if has_braces and tokens:
        start = tokens[0] == "}"
        end -= 1 if tokens[-1] == "{" else 2 * (tokens[-2:] == ["{", "}"])
    literal = hash_of(" ".join(tokens[start:end]))
    return literal, literal if renamed is tokens else hash_of(" ".join(renamed[start:end]))
