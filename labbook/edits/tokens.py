"""Cuts source text into statements of tokens, without comments or layout, and finds how deep each lies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


JAVASCRIPT = words("cjs cts js jsx mjs mts svelte ts tsx vue")
TYPE_FIRST = words("c cc cpp cs cxx dart h hh hpp java m")
BRACES = JAVASCRIPT | TYPE_FIRST | words("go gradle kt kts php proto rs scala swift zig")
PROSE = words("html md mdx rst txt xml")
SETTINGS = words("cfg conf env ini json jsonc properties tf toml yaml yml")
# These files have no locals to rename and no imports to skip: every name is a key.
DATA = PROSE | SETTINGS | words("css mod scss sql")
OPENERS, CLOSERS = words("( [ {"), words(") ] }")
# A longer statement is a table or a list, whose lines are edited one by one.
LONGEST_STATEMENT = 120

_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
_COMMENTS = {
    **dict.fromkeys(BRACES | {"json", "jsonc", "mod"}, rf"//[^\n]*|{_BLOCK_COMMENT}"),
    **dict.fromkeys(("css", "scss"), rf"(?<!\S)//[^\n]*|{_BLOCK_COMMENT}"),
    **dict.fromkeys(("lua", "sql", "hs"), r"--[^\n]*"),
    **dict.fromkeys(PROSE, r"<!--(?s:.*?)(?:-->|\Z)"),
    **dict.fromkeys(("php", "tf"), rf"//[^\n]*|#(?!\[)[^\n]*|{_BLOCK_COMMENT}"),
    **dict.fromkeys(("cfg", "conf", "ini", "properties"), r"(?<!\S)(?<![=:] )[#;][^\n]*"),
    "py": r"#[^\n]*",
    "rb": r"(?<!\S)#(?!\{)[^\n]*",
    "txt": r"(?<!\S)# [^\n]*",  # as in requirements.txt
}
_HASH_COMMENT = r"(?<!\S)#[^\n]*"
# An unclosed string runs to the end of its line, which keeps the scan linear.
_STRING = r'"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"?|`[^`]{0,2000}+`'
_QUOTED = r"'''(?s:.*?)'''|'(?:[^'\\\n]|\\.)*+'?"
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"  # In Rust a lone apostrophe starts a lifetime.
# A slash where no operand has ended starts a regular expression.
_PATTERN = (
    r"(?:(?<=[(,=:~!&|?\[])|(?<=[(,=:~&|?] )|(?<=return )|(?<=\s\s)|(?<=\t))"
    r"/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,100}+\]){1,200}+/"
)
_ENDS_OPEN, _CARRIES_ON = words("\\ && || + = . ? =>"), words(". && || ? ->")
_BEFORE_A_VALUE = words("return yield in is not and or if else for assert case let match mut")
# In these languages single and double quotes mean different things.
_TWO_QUOTES = (TYPE_FIRST - {"dart"}) | words("go kt kts rs scala sql zig")
_IMPORT_LIST = re.compile(r"(?:import|use|pub use) [^(=:<]")
_RUBY_OPENS = words("def class module if unless while until case begin for")
_RUBY_GOES_ON = words("else elsif when in rescue ensure")

Row = tuple[int, int, list[str]]  # a line's number, indentation and tokens


def extension_of(path: str) -> str:
    """A notebook counts as Python, since it is read as the code of its cells."""
    return path.rpartition(".")[2].lower().replace("pyi", "py").replace("ipynb", "py")


def blocks(text: str, extension: str) -> Iterator[tuple[list[Row], list[str], int, bool]]:
    """Each statement's lines and tokens, how many blocks it lies in, and whether it opens one."""
    headers: list[int] = []
    level = 0
    for rows in _statements(text, extension):
        _, depth, tokens = rows[0]
        if len(rows) > 1:
            tokens = [token for row in rows for token in row[2]]
        if not tokens:
            continue
        if extension in BRACES:
            if len(rows) == 1 and (body := _body_on_the_line(tokens)):
                yield [(rows[0][0], depth, tokens[:body])], tokens[:body], depth, True
                tokens, depth = tokens[body:], depth + 1
                if tokens[0] == "{":
                    tokens = tokens[1 : -2 if tokens[-2] == ";" else -1]
                rows = [(rows[0][0], depth, tokens)]
            opens = tokens[-1:] == ["{"] or tokens[-2:] == ["{", "}"]
        elif extension == "rb":
            opens = tokens[0] in _RUBY_GOES_ON
            depth = max(0, level - (opens or tokens[0] in ("end", "}")))
            change = _ruby_blocks(tokens)
            level, opens = max(0, level + change), opens or change > 0
        else:
            while headers and headers[-1] >= depth:
                headers.pop()
            opens = extension == "py" and tokens[-1] == ":"
            indent, depth = depth, len(headers)
            if opens or extension != "py":
                headers.append(indent)
        if tokens:
            yield rows, tokens, depth, opens


def _body_on_the_line(tokens: list[str]) -> int:
    """Where the body of `if (a) b` or `if (a) { b }` starts, else 0."""
    if tokens[0] not in ("if", "for", "while") or tokens[1:2] != ["("] or tokens[-1] == "{":
        return 0
    depth = 0
    for at in range(1, len(tokens) - 1):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if not depth:
            return at + 1 if tokens[at + 1] != "{" or tokens[-1] == "}" else 0
    return 0


def _ruby_blocks(tokens: list[str]) -> int:
    """How many more blocks a statement opens than it ends."""
    change = 0
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ("{", "}"):
            change += 1 if token == "{" else -1
        elif before not in (".", ":") and after != ":":
            opens = token == "do" or (token in _RUBY_OPENS and before in ("", "=", "(", "<", "private"))
            change += opens - (token == "end")
    return change - (tokens[0] in ("while", "until", "for") and tokens[-1] == "do")


def long_texts(text: str, extension: str) -> Iterator[tuple[int, int]]:
    """Where the comments and strings of several lines start and end."""
    for found in re.finditer(f"{comment_pattern(extension)}|{string_pattern(extension)}", text):
        if "\n" in found[0]:
            yield found.span()


def comment_pattern(extension: str) -> str:
    return _COMMENTS.get(extension, _HASH_COMMENT)


def string_pattern(extension: str) -> str:
    if extension in PROSE:
        return "(?!)"
    pattern = f"|{_PATTERN}" if extension in JAVASCRIPT or extension == "rb" else ""
    return f"{_STRING}|{_CHARACTER if extension == 'rs' else _QUOTED}{pattern}"


@lru_cache(maxsize=32)
def _scanner(extension: str) -> re.Pattern[str]:
    comment, strings = comment_pattern(extension), string_pattern(extension)
    return re.compile(rf" *+(?:({comment})|(\n[ \t]*|[\w$]+|{strings}|:[:=]|[=-]>|[=!<>]=+|&&|\|\||\S))| +")


def _statements(text: str, extension: str) -> list[list[Row]]:
    """The lines that hold tokens, grouped so that wrapping a statement changes nothing."""
    groups: list[list[Row]] = []
    is_code, is_python = extension not in DATA, extension == "py"
    has_braces, is_javascript = extension in BRACES, extension in JAVASCRIPT
    carries_on = _CARRIES_ON | {":"} if has_braces else _CARRIES_ON
    brackets: list[str] = []
    commas: list[int] = []  # a count per open bracket; starts at 1 where a trailing comma is only layout
    tokens: list[str] = []
    last: list[str] = []
    number = first = -1
    indent, braces, is_open, has_docstring = 0, 0, False, False
    for comment, token in _scanner(extension).findall(f"\n{text}\n"):
        if not token:
            number += comment.count("\n")
        elif token[0] == "\n":
            if tokens and tokens[-1] == ";" and not (brackets and brackets[-1] == "("):
                tokens.pop()
            is_docstring = has_docstring and not is_open and tokens[:-1] in ([], ["r"])
            if tokens and not is_docstring:
                if is_code and groups and (is_open or tokens[0] in carries_on):
                    groups[-1].append((first, indent, tokens))
                else:
                    groups.append([(first, indent, tokens)])
                is_open = tokens[-1] in _ENDS_OPEN or bool(brackets and (is_python or brackets[-1] != "{"))
                if tokens[-1] == "\\" or (tokens[-1] == "," and not is_code):
                    tokens.pop()
                last = tokens
            number += 1
            # Where braces give the structure, indentation is only layout.
            indent = braces if has_braces else len(token[1:].expandtabs(4))
            first, tokens, has_docstring = number, [], False
        elif token in OPENERS:
            brackets.append(token)
            commas.append(not (token == "(" and extension in ("py", "rs") and _starts_value(tokens)))
            braces += token == "{"
            tokens.append(token)
        elif token in CLOSERS:
            # The comma in `(a,)` is what makes it a tuple.
            if (previous := tokens or last) and previous[-1] == "," and commas[-1:] != [1]:
                previous.pop()
            # A stray bracket, as in a regular expression, is dropped at the end of its block.
            while brackets and (token == "}" or brackets[-1] != "{"):
                closed = brackets.pop()
                commas.pop()
                braces -= closed == "{"
                if closed == "{" or token != "}":
                    break
            if has_braces and not tokens:
                indent = braces
            tokens.append(token)
        elif token[0] in "\"'`" and len(token) > 1:
            body = token[1:].removesuffix(token[0])
            has_docstring = is_python and token[:3] in ('"""', "'''")
            if "\n" in token:
                number += token.count("\n")
                body = " ".join(body.split())
            tokens.append(f'"{body}"' + (token[0] if _quotes_matter(token, extension) else ""))
        else:
            if token == "def" and not tokens and not has_braces:
                brackets.clear()  # A stray bracket, as in a heredoc, is dropped at the next function.
                braces, is_open, commas = 0, False, []
            elif token == "," and commas:
                commas[-1] += 1
            elif token == "->" and extension == "java":
                token = "=>"  # Java's arrow makes a lambda, whereas C's names a member.
            elif token == "=>" and is_javascript and tokens[-3::2] == ["(", ")"]:
                tokens[-3:] = [tokens[-2]]
            tokens.append(token)
    found = []
    for rows in groups:
        if len(rows) > 1 and sum(len(row[2]) for row in rows) > LONGEST_STATEMENT:
            if rows[0][2][:1] not in (["import"], ["from"]):
                found += [[row] for row in rows]
        else:
            found.append(rows)
    return _without_import_lists(found) if is_code else found


def _starts_value(before: list[str]) -> bool:
    """Whether a bracket after these tokens opens a value rather than a call."""
    return not before or before[-1] in _BEFORE_A_VALUE or not re.match(r"[\w)\]>!]", before[-1])


def _quotes_matter(string: str, extension: str) -> bool:
    """Whether the usual double quotes would read the string's escapes or variables in another way."""
    if string[0] == "`":
        return ("${" if extension in JAVASCRIPT else "\\") in string
    if extension in _TWO_QUOTES:
        return string[0] == "'"
    is_plain = string[0] == "'" and extension != "py" and extension not in JAVASCRIPT
    return is_plain and ("\\" in string or "$" in string or "#{" in string)


def _without_import_lists(statements: list[list[Row]]) -> list[list[Row]]:
    kept, inside = [], False
    for rows in statements:
        tokens = rows[0][2]
        if inside:
            inside = "}" not in tokens
        elif tokens[-1:] == ["{"] and _IMPORT_LIST.match(" ".join(tokens[:3])):
            inside = True
        else:
            kept.append(rows)
    return kept
