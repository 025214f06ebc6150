"""A source file reduced to hashes of its lines that matter, without layout, comments or local names."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from labbook.redact import redact

LARGEST = 400_000

_SLASHES = """c cc cjs cpp cs css cxx dart go gradle h hpp java js json jsonc jsx kt kts m mjs proto rs scala scss
    svelte swift ts tsx vue zig"""
_COMMENTS = {
    **dict.fromkeys(_SLASHES.split(), r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"),
    **dict.fromkeys(("lua", "sql", "hs"), r"--[^\n]*"),
    **dict.fromkeys(("html", "xml", "md", "txt", "rst"), r"<!--(?s:.*?)(?:-->|\Z)"),
    **dict.fromkeys(("php", "tf"), r"//[^\n]*|#(?!\[)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"),
    "py": r"#[^\n]*|(?:(?<=\n)|(?<=\s\s)|(?<=\t)|\A)r?(?:\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)''')(?=[ \t]*\r?$)",
}
_HASH_COMMENT = r"(?<!\S)#[^\n]*"
# In settings and prose a name is a key, so none is local.
_NO_LOCALS = frozenset(
    [
        "cfg",
        "conf",
        "css",
        "env",
        "html",
        "ini",
        "json",
        "jsonc",
        "md",
        "properties",
        "rst",
        "scss",
        "sql",
        "tf",
        "toml",
        "txt",
        "xml",
        "yaml",
        "yml",
    ]
)
_STRING = r"\"\"\"(?s:.*?)\"\"\"|\"(?:[^\"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.)*+'|`[^`]{0,2000}`"
_TRIVIAL = re.compile(
    r"(?:import|package|using|use|pub use|require|require_relative|include|extern crate) [\w\"{*]"
    r"|from [\w. ]+ import |# include |(?:const|let|var) .{1,200} = require \(|} from \"|pass$|[ {}()\[\];,]*$|end$"
    r"|(?:print|println|puts|pp|breakpoint|debugger|var_dump|dbg|console \. \w+|fmt \. Print\w*|System \. out \. \w+)"
    r"(?: [(!\"]|$)"
)
_DEFINITION = re.compile(
    r"\b(?:def|class|fn|function|interface|struct|impl|module|fun|sub) (\w+)|^func (?:\( [^)]* \) )?(\w+)"
    r"|^(?!(?:if|for|while|switch|catch|else|return|with|elif)\b)[\w <>\[\]*&:,.]*?(\w+) \([^=]*\)[\w :<>\[\]|,.]* \{$"
    r"|^\[ ([\w .-]+) \]$"
)
_NAMES = r"\$?[a-z_]\w*(?: , \$?[a-z_]\w*)*"
_BINDING = re.compile(
    rf"^({_NAMES})(?: : [^=]+)? = |({_NAMES}) := |\b(?:let mut|let|const|var|val|auto|local|my|as) (?:[(\[{{] )?({_NAMES})"
    rf"|\bfor (?:\( )?(?:(?:let|const|var) )?({_NAMES})(?: \))? (?:in|of) |\blambda ({_NAMES}) :|({_NAMES})(?: \))? => "
    rf"|\| ({_NAMES}) \||(?:^|\( )(?!return |else )[\w.]+ (?:[\w<>\[\]*&:,.]+ )*?([a-z_]\w*) (?:= |: \w)|\bcatch \( (\w+) \)"
)
_PARAMETER = re.compile(r"[(,] (?:[*&.]+ |mut )*(\$?[a-z_]\w*)(?= [,:=)]| [\w*\[])|(\$?[a-z_]\w*)(?= [,)])")
_NOT_NAMES = frozenset(
    "self cls this true false nil null none undefined mut const int float bool char string void long str".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Shape:
    """Parallel lists, with an entry for each line that matters."""

    literal: list[int]
    renamed: list[int]  # the same, with each local known by how it was bound instead of by its name
    tokens: list[int]
    scope: list[int]  # the definition that the line comes under
    numbers: list[int]  # where the line is in the file, from 0


def _hash(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


@lru_cache(maxsize=48)
def shape_of(path: str, text: str) -> Shape:
    extension = path.rpartition(".")[2].lower().replace("pyi", "py")
    shape = Shape([], [], [], [], [])
    scope, in_imports = 0, False
    locals_: dict[str, str] = {}
    bound: Counter[str] = Counter()
    # Hashes are shared, and one of a line with a short password could be guessed at.
    for number, indented, tokens in _lines(redact(text[:LARGEST]), extension):
        line = " ".join(tokens)
        if in_imports or _TRIVIAL.match(line):
            in_imports = (
                tokens[-1] not in ")}" and tokens[0] not in ")}" if in_imports else _opens_imports(tokens)
            )
            continue
        defines = len(line) < 400 and _DEFINITION.search(line)
        if defines:
            scope = _hash(next(filter(None, defines.groups())))
            bound.clear()
            locals_ = {} if not indented else locals_
        if extension not in _NO_LOCALS and (indented or defines) and len(line) < 400:
            _bind(line, tokens, bool(defines), locals_, bound)
        shape.literal.append(_hash(line))
        shape.renamed.append(_hash(" ".join(_without_names(tokens, locals_, extension))))
        shape.tokens.append(len(tokens))
        shape.scope.append(scope)
        shape.numbers.append(number)
    return shape


def _opens_imports(tokens: list[str]) -> bool:
    return tokens[0] in ("import", "from", "use") and tokens[-1] in "({"


@lru_cache(maxsize=8)
def _scanner(comment: str) -> re.Pattern[str]:
    return re.compile(rf"(?m)({comment})|(\n[ \t]*|{_STRING}|[\w$]+|:=|=>|[=!<>]=+|[^\s\w])")


def _lines(text: str, extension: str) -> Iterator[tuple[int, bool, list[str]]]:
    """Each line's number, whether it is indented, and its tokens."""
    comment = _COMMENTS.get(extension, _HASH_COMMENT)
    number = first = 0
    indented = text[:1] in " \t"
    tokens: list[str] = []
    for skipped, token in _scanner(comment).findall(text + "\n"):
        if not token:
            number += skipped.count("\n")
        elif token[0] == "\n":
            if tokens and tokens[-1] == ";":
                tokens.pop()
            if tokens:
                yield first, indented, tokens
            number += 1
            first, indented, tokens = number, len(token) > 1, []
        elif len(token) > 1 and token[0] in "\"'`":
            number += token.count("\n")
            tokens.append('"' + (" ".join(token[1:-1].split()) if "\n" in token else token[1:-1]) + '"')
        else:
            tokens.append(token)


def _bind(
    line: str, tokens: list[str], is_definition: bool, locals_: dict[str, str], bound: Counter[str]
) -> None:
    """Name each new local after the line that binds it, so that two locals never pass for each other."""
    if is_definition:
        found = _PARAMETER.findall(line[max(0, line.find("(")) :])
    elif line.endswith(",") and " = " in line:
        return  # A keyword argument on a line of its own.
    else:
        found = _BINDING.findall(line)
    names = [name for groups in found for group in groups if group for name in group.split(" , ")]
    names = [
        name
        for name in dict.fromkeys(names)
        if name not in _NOT_NAMES and (is_definition or name not in locals_)
    ]
    if names:
        blank = (
            "_" if each in names or each in locals_ or each[0] in '"0123456789' else each for each in tokens
        )
        form = "parameter" if is_definition else " ".join(blank)
        for name in names:
            bound[form] += 1
            locals_[name] = f"<{form}#{bound[form]}>"


def _without_names(tokens: list[str], locals_: dict[str, str], extension: str) -> Iterator[str]:
    depth = 0
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if token in locals_:
            before, after = tokens[at - 1] if at else "", tokens[at + 1 : at + 2]
            is_keyword = (
                extension == "py" and after == ["="] and (depth or tokens[-1] == ",") and "def" not in tokens
            )
            is_member = before == "." and tokens[at - 2] != "."
            yield token if is_member or is_keyword else locals_[token]
        elif token[0] == '"' and "{" in token:
            yield re.sub(r"(?<=\{)\w+", lambda name: locals_.get(name[0], name[0]), token)
        else:
            yield token
