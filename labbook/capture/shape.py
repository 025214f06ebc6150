"""A source file reduced to hashes of its lines that matter, without layout, comments or local names."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field
from functools import lru_cache

from labbook.redact import redact

LARGEST = 400_000


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SLASHES = _set(
    "c cc cjs cpp cs css cts cxx dart go gradle h hh hpp java js json jsonc jsx kt kts m mjs mts proto rs "
    "scala scss svelte swift ts tsx vue zig"
)
_PROSE = _set("html md mdx rst txt xml")
# In settings and prose a name is a key, so none is local, and no line is a mere import.
_DATA = _PROSE | _set("cfg conf css env ini json jsonc properties scss sql tf toml yaml yml")
_TYPE_FIRST = _set("c cc cpp cs cxx dart h hh hpp java m php")
_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
_COMMENTS = {
    **dict.fromkeys(_SLASHES, rf"//[^\n]*|{_BLOCK_COMMENT}"),
    **dict.fromkeys(("css", "scss"), rf"(?<!\S)//[^\n]*|{_BLOCK_COMMENT}"),
    **dict.fromkeys(("lua", "sql", "hs"), r"--[^\n]*"),
    **dict.fromkeys(_PROSE, r"<!--(?s:.*?)(?:-->|\Z)"),
    **dict.fromkeys(("php", "tf"), rf"//[^\n]*|#(?!\[)[^\n]*|{_BLOCK_COMMENT}"),
    "py": r"#[^\n]*",
}
_HASH_COMMENT = r"(?<!\S)#[^\n]*"
# An unclosed string runs to the end of its line, which keeps the scan linear.
_STRING = r'"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"?|`[^`]{0,2000}+`'
_QUOTED = r"'''(?s:.*?)'''|'(?:[^'\\\n]|\\.)*+'?"
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"  # In Rust a lone apostrophe starts a lifetime.
_TRIVIAL = re.compile(
    r"(?:import|package|using|use|pub use|require|require_relative|include|extern crate) [\w\"{*\\]|import \("
    r"|from [\w. ]+ import |# include |(?:const|let|var) .{1,200} = require \(|} from \"|pass$|[ {}()\[\];,]*+$|end$"
    r"|(?:print|println|eprintln|puts|pp|breakpoint|debugger|var_dump|dbg|console \. \w+|fmt \. Print\w*"
    r"|System \. out \. \w+)(?: [(!\"]|$)"
)
_PUNCTUATION = re.compile(r"[ {}()\[\];,]*+$")
_INTERPOLATED = re.compile(r"\{[^{}]*+|\$\w+")
_WORD = re.compile(r"(?<![.\w])\$?\w+")
_NAME = re.compile(r"\$?[a-z_]\w*").fullmatch
_OPENERS, _CLOSERS = _set("( [ {"), _set(") ] }")
_ENDS_OPEN, _CARRIES_ON = _set("\\ && || + = . ? =>"), _set(". && || ? ->")
_TYPES = _set("class interface struct impl module trait")
_FUNCTIONS = _set("def fn function fun sub func")
_CONTROL = _set(
    "if for foreach while switch catch else return with elif match case throw new await yield unless elsif "
    "do try when until assert delete go defer raise"
)
_DECLARES = _set("let const var val auto local my for lambda as catch")
_AFTER_PATTERN = _set("= := in of ; =>")
_NOT_NAMES = _CONTROL | _DECLARES | _FUNCTIONS
_NOT_NAMES |= _set(
    "self cls this $this true false nil null none undefined mut ref int float double bool char string void long "
    "str unsigned async move in of not and or _"
)
# A longer statement is a table or a list, whose lines are edited one by one.
_LONGEST_STATEMENT = 120

_Row = tuple[int, int, list[str]]  # a line's number, indentation and tokens


@dataclass(frozen=True, slots=True, eq=False)
class Statements:
    """Parallel lists, with an entry for each statement, however it is wrapped."""

    literal: list[int] = field(default_factory=list)
    renamed: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    scope: list[int] = field(default_factory=list)  # the definition or the key that it comes under


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """Parallel lists, with an entry for each line that matters."""

    literal: list[int] = field(default_factory=list)
    # The same, with each local known by how it was bound instead of by its name.
    renamed: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # where the line is in the file, from 0
    owner: list[int] = field(default_factory=list)  # the statement that it is part of
    statements: Statements = field(default_factory=Statements)


def _hash(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


@lru_cache(maxsize=48)
def shape_of(path: str, text: str) -> Shape:
    extension = path.rpartition(".")[2].lower().replace("pyi", "py")
    shape = Shape()
    whole, is_data = shape.statements, extension in _DATA
    names = _Keys(extension) if is_data else _Locals(extension)
    trivial = _PUNCTUATION if is_data else _TRIVIAL
    # Hashes are shared, and one of a line with a short password could be guessed at.
    for rows in _statements(redact(text[:LARGEST]), extension):
        tokens = rows[0][2] if len(rows) == 1 else [token for row in rows for token in row[2]]
        line = " ".join(tokens)
        if trivial.match(line):
            continue
        renamed = names.read(tokens, rows[0][1])
        literal = _hash(line)
        unnamed = literal if renamed is tokens else _hash(" ".join(renamed))
        if len(rows) == 1:
            parts = [(rows[0][0], literal, unnamed)]
        else:
            parts, at = [], 0
            for number, _, own in rows:
                if not _CLOSERS.issuperset(own):
                    parts.append((number, _hash(" ".join(own)), _hash(" ".join(renamed[at : at + len(own)]))))
                at += len(own)
        for number, as_written, without_names in parts:
            shape.numbers.append(number)
            shape.literal.append(as_written)
            shape.renamed.append(without_names)
            shape.owner.append(len(whole.literal))
        whole.literal.append(literal)
        whole.renamed.append(unnamed)
        whole.tokens.append(len(tokens))
        whole.scope.append(names.scope)
    return shape


@lru_cache(maxsize=32)
def _scanner(extension: str) -> re.Pattern[str]:
    strings = "" if extension in _PROSE else f"{_STRING}|{_CHARACTER if extension == 'rs' else _QUOTED}|"
    comment = _COMMENTS.get(extension, _HASH_COMMENT)
    return re.compile(rf" *+(?:({comment})|(\n[ \t]*|[\w$]+|{strings}:[:=]|[=-]>|[=!<>]=+|&&|\|\||\S))| +")


def _statements(text: str, extension: str) -> list[list[_Row]]:
    """The lines that hold tokens, grouped so that wrapping a statement changes nothing."""
    groups: list[list[_Row]] = []
    is_code, is_python = extension not in _DATA, extension == "py"
    has_braces = is_code and (extension in _SLASHES or extension == "php")
    brackets: list[str] = []
    tokens: list[str] = []
    last: list[str] = []
    number = first = -1
    indent, is_open, has_docstring = 0, False, False
    for comment, token in _scanner(extension).findall(f"\n{text}\n"):
        if not token:
            number += comment.count("\n")
        elif token[0] == "\n":
            if tokens and tokens[-1] == ";" and not (brackets and brackets[-1] == "("):
                tokens.pop()
            is_docstring = has_docstring and not is_open and tokens[:-1] in ([], ["r"])
            if tokens and not is_docstring:
                if is_code and groups and (is_open or tokens[0] in _CARRIES_ON):
                    groups[-1].append((first, indent, tokens))
                else:
                    groups.append([(first, indent, tokens)])
                is_open = tokens[-1] in _ENDS_OPEN or bool(brackets and (is_python or brackets[-1] != "{"))
                if tokens[-1] == "\\" or (tokens[-1] == "," and not is_code):
                    tokens.pop()
                last = tokens
            number += 1
            # Where braces give the structure, indentation is only layout.
            indent = len(brackets) if has_braces else len(token[1:].expandtabs(4))
            first, tokens, has_docstring = number, [], False
        elif token in _OPENERS:
            brackets.append(token)
            tokens.append(token)
        elif token in _CLOSERS:
            if (previous := tokens or last) and previous[-1] == ",":
                previous.pop()
            # A stray bracket, as in a regular expression, holds no further than its block.
            while brackets and (token == "}" or brackets[-1] != "{"):
                if brackets.pop() == "{" or token != "}":
                    break
            tokens.append(token)
        elif token[0] in "\"'`" and len(token) > 1:
            body = token[1:].removesuffix(token[0])
            has_docstring = is_python and token[:3] in ('"""', "'''")
            if "\n" in token:
                number += token.count("\n")
                body = " ".join(body.split())
            tokens.append(f'"{body}"')
        else:
            tokens.append(token)
    found = []
    for rows in groups:
        if len(rows) > 1 and sum(len(row[2]) for row in rows) > _LONGEST_STATEMENT:
            if rows[0][2][:1] not in (["import"], ["from"]):
                found += [[row] for row in rows]
        else:
            found.append(rows)
    return _without_import_lists(found) if is_code else found


def _without_import_lists(statements: list[list[_Row]]) -> list[list[_Row]]:
    kept, inside = [], False
    for rows in statements:
        tokens = rows[0][2]
        if inside:
            inside = "}" not in tokens
        elif tokens[-1:] == ["{"] and (tokens[0] in ("import", "use") or tokens[:2] == ["pub", "use"]):
            inside = True
        else:
            kept.append(rows)
    return kept


class _Keys:
    """Follows the heading, table or parent key that a line of settings or prose comes under."""

    def __init__(self, extension: str) -> None:
        self.scope = 0
        self._is_prose = extension in _PROSE
        self._parents: list[tuple[int, int]] = []
        self._heading = 0

    def read(self, tokens: list[str], indent: int) -> list[str]:
        if tokens[0] == "#" or (not self._is_prose and tokens[0] == "[" and tokens[-1] == "]"):
            self._heading = _hash(" ".join(tokens))
        while self._parents and self._parents[-1][0] >= indent:
            self._parents.pop()
        self.scope = self._parents[-1][1] if self._parents else self._heading
        if not self._is_prose and (tokens[-1] in ":{[" or tokens[0] == "-"):
            self._parents.append((indent, _hash(f"{self.scope} {tokens}")))
        return tokens


class _Locals:
    """Names each local after the statement that binds it, so that two locals never pass for each other."""

    def __init__(self, extension: str) -> None:
        self.scope = 0
        self._extension = extension
        self._type = self._outer = ""
        self._function_indent = self._scope_indent = 0
        self._in_function = False
        self._known: dict[str, str] = {}
        self._bound: dict[str, int] = {}

    def read(self, tokens: list[str], indent: int) -> list[str]:
        """The tokens without the locals' names."""
        fresh: dict[int, str] = {}
        if len(tokens) <= _LONGEST_STATEMENT:
            kind, name, places = _declared(tuple(tokens), self._extension)
            if name:
                if kind == "type" or not self._in_function or indent <= self._function_indent:
                    self._known, self._bound, self._function_indent = {}, {}, indent
                    self._outer = name
                self._in_function = kind != "type"
                self._type = name if kind == "type" else self._type if indent else ""
                self.scope = _hash(f"{self._type} {self._outer} {name}")
                self._scope_indent = indent
            elif self._function_indent < indent <= self._scope_indent and self._in_function:
                self.scope = _hash(f"{self._type} {self._outer} {self._outer}")  # An inner function ended.
            if indent or name or kind or "=>" in tokens:
                fresh = {at: tokens[at] for at in places}
                self._bind(tokens, fresh, "parameter" if name else "")
        known = self._known
        if not known:
            return tokens
        renamed = tokens.copy()
        for at, token in enumerate(tokens):
            if token in known:
                if at in fresh or not self._is_label(tokens, at):
                    renamed[at] = known[token]
            elif token[0] == '"' and ("{" in token or "$" in token):
                renamed[at] = _INTERPOLATED.sub(
                    lambda part: _WORD.sub(lambda word: known.get(word[0], word[0]), part[0]), token
                )
        return renamed

    def _bind(self, tokens: list[str], fresh: dict[int, str], form: str) -> None:
        names = [name for name in dict.fromkeys(fresh.values()) if name not in self._known]
        if names and not form:
            form = " ".join(
                "_"
                if each[0] in '"0123456789'
                or (
                    (each in names or each in self._known) and (at in fresh or not self._is_label(tokens, at))
                )
                else each
                for at, each in enumerate(tokens)
            )
        for name in names:
            self._bound[form] = self._bound.get(form, 0) + 1
            self._known[name] = f"<{_hash(form)}#{self._bound[form]}>"

    def _is_label(self, tokens: list[str], at: int) -> bool:
        """Whether a name is a member, a key or a keyword argument, which keep their spelling."""
        before, after = tokens[at - 1] if at else "", tokens[at + 1] if at + 1 < len(tokens) else ""
        if tokens[at][0] == "$":
            return False
        if before in ("->", "::", "@") or after == "::" or (before == "." and tokens[at - 2] != "."):
            return True
        if self._extension == "py":
            return after == "=" and ((before in ("(", ",") and "(" in tokens[:at]) or tokens[-1] == ",")
        is_symbol = self._extension == "rb" and before == ":" and (at < 2 or not _NAME(tokens[at - 2]))
        return is_symbol or (after == ":" and before in ("", "{", ",", "("))


@lru_cache(maxsize=1 << 15)
def _declared(tokens: tuple[str, ...], extension: str) -> tuple[str, str, list[int]]:
    """What kind of definition a statement is, its name, and where it binds locals."""
    padded = (*tokens, "", "")
    kind, name, start = _definition(padded, extension)
    places = _parameters(padded, start, extension) if kind == "function" else []
    if kind == "function" and extension == "go" and padded[1] == "(":
        places = [2, *places]
    if not name:
        places += _variables(padded, extension)
    wanted = (at for at in places if _NAME(padded[at]) and padded[at] not in _NOT_NAMES)
    return kind, name, sorted({at for at in wanted if extension != "php" or padded[at][0] == "$"})


def _definition(tokens: tuple[str, ...], extension: str) -> tuple[str, str, int]:
    """The kind, the name if it has one, and where a function's parameters start."""
    for at, token in enumerate(tokens[:-2]):
        if (token not in _TYPES and token not in _FUNCTIONS) or tokens[at - 1] in (".", "->", "::"):
            continue
        if token in _TYPES:
            if (tokens[at + 1].isidentifier() or token == "impl") and "(" not in tokens[:at]:
                return "type", " ".join(tokens[at:-2]) if token == "impl" else tokens[at + 1], 0
            continue
        if extension == "go" and at == 0 and tokens[1] == "(" and ")" in tokens:
            end = tokens.index(")")
            return "function", f"{tokens[end - 1]}.{tokens[end + 1]}", end + 2
        at += 2 * (tokens[at + 2 : at + 3] == (".",))
        if tokens[at + 1].isidentifier():
            return "function", tokens[at + 1], at + 2
        if tokens[at + 1] == "(" and token in ("func", "function"):
            return "function", "", at + 1
    if tokens[0] in _CONTROL or "(" not in tokens or not tokens[0].isidentifier():
        return "", "", 0
    at = tokens.index("(")
    if tokens[-4:-2] == ("=>", "{") and tokens[0] in ("const", "export") and tokens[at - 1] in ("=", "async"):
        return "function", tokens[1 + (tokens[0] == "export")], at
    head = set(tokens[:at])
    if extension in ("py", "rb", "go", "rs", "php") or head & {"=", ".", "->"} or "=>" in tokens[-4:]:
        return "", "", 0
    has_type = at > 1 and (tokens[at - 2].isidentifier() or tokens[at - 2] in ">&*")
    if tokens[at - 1].isidentifier() and (tokens[-3] == "{" or (has_type and extension in _TYPE_FIRST)):
        return "function", tokens[at - 1], at
    return "", "", 0


def _parameters(tokens: tuple[str, ...], start: int, extension: str) -> list[int]:
    places, depth = [], 0
    for at in range(start, len(tokens) - 1):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if tokens[at] == ")" and depth <= 0:
            break
        if depth != 1 or tokens[at - 1] == "=":
            continue
        if extension in _TYPE_FIRST:
            if tokens[at + 1] in (",", ")", "=", "[") and tokens[at - 1] != "::":
                places.append(at)
        elif tokens[at + 1] not in (".", "(", "::"):
            lead = at - 1
            while lead > start and tokens[lead] in ("*", "&", ".", "mut", "{", "["):
                lead -= 1
            if tokens[lead] in ("(", ","):
                places.append(at)
    return places


def _variables(tokens: tuple[str, ...], extension: str) -> list[int]:
    places: list[int] = []
    bar = taken = -1
    for at, token in enumerate(tokens):
        if token in _DECLARES and at > taken and (token != "as" or extension in ("py", "php")):
            taken = at + 1
            while tokens[taken] and tokens[taken] not in _AFTER_PATTERN and tokens[taken] != ":":
                taken += 1
            if token == "as" or (token == "var" and extension == "go"):
                places += [at + 1, *([taken + 1] if tokens[taken] == "=>" else [])]
            else:
                follows = (",", ")", "]", "}", "{", ":", "", *_AFTER_PATTERN)
                places += [each for each in range(at + 1, taken) if tokens[each + 1] in follows]
        elif token in ("=", ":=") and at:
            places += _assigned(tokens, at, extension)
        elif token == "=>" and extension != "php":
            if tokens[at - 1] != ")":
                places += [at + 1] if tokens[0] == "rescue" else [] if extension == "rb" else [at - 1]
            elif "(" in tokens[:at]:
                places += _parameters(tokens, at - 1 - tokens[at - 1 :: -1].index("("), extension)
        elif token == "|" and extension in ("rb", "rs"):
            if bar >= 0:
                places += [each for each in range(bar + 1, at) if tokens[each - 1] not in (":", "<", "::")]
            bar = at if bar < 0 and tokens[at - 1] in ("do", "{", "(", ",", "move", "=") else -1
    return places


def _assigned(tokens: tuple[str, ...], sign: int, extension: str) -> list[int]:
    """The plain names on the left of an assignment."""
    if extension == "py" and tokens[sign] == "=" and (tokens[-3] == "," or "(" in tokens[1:sign]):
        return []  # A keyword argument.
    if extension == "py" and tokens[1] == ":":
        return [0]
    if extension in _TYPE_FIRST and extension != "php":
        is_declared = sign > 1 and (tokens[sign - 2].isidentifier() or tokens[sign - 2] in (">", "*", "&"))
        return [sign - 1] if is_declared else []
    # Where variables are declared, a bare assignment may be to a global, whose name matters.
    if tokens[sign] == "=" and extension in _SLASHES:
        return []
    places, at = [], sign - 1
    while at >= 0 and tokens[at - 1] not in (".", "->", "::", "@", ":") and _NAME(tokens[at]):
        places.append(at)
        at -= 2 if tokens[at - 1] == "," else at + 1
    return places
