"""Finds what a statement defines and which locals it binds, from its tokens alone."""

from __future__ import annotations

import re
from functools import lru_cache

from labbook.edits.tokens import BRACES, CLOSERS, JAVASCRIPT, OPENERS, TYPE_FIRST, words

is_name = re.compile(r"\$?[a-z_]\w*").fullmatch

_TYPES = words("class interface struct impl module trait enum")
_CONTROL = words(
    "if for foreach while switch catch else return with elif match case throw new await yield unless elsif "
    "do try when until assert delete go defer raise goto using typedef"
)
# One language's keyword is another's variable, as `fn` and `val` are.
_KEYWORDS = {
    **dict.fromkeys(JAVASCRIPT, (words("function"), words("let const var catch"))),
    **dict.fromkeys(TYPE_FIRST, (words(""), words("auto var for catch"))),
    "py": (words("def"), words("for lambda as")),
    "rb": (words("def"), words("for")),
    "go": (words("func"), words("var const")),
    "rs": (words("fn"), words("let for")),
    "php": (words("function fn"), words("as catch")),
}
_ANY_KEYWORDS = words("def fn function fun sub func"), words("let const var val local my for catch")
_AFTER_PATTERN = words("= := in of ; =>")
_NOT_NAMES = words("self cls $this true false nil null undefined mut async in of not and or if else return _")
_BUILT_IN_TYPES = words("int float double bool char string void long unsigned const error any")

Tokens = tuple[str, ...]  # with two empty ones at the end


@lru_cache(maxsize=1 << 15)
def declared(statement: Tokens, extension: str, in_function: bool) -> tuple[str, str, list[int]]:
    """What kind of definition a statement is, its name, and where it binds locals."""
    tokens = (*statement, "", "")
    kind, name, start = _definition(tokens, extension, in_function)
    places = _parameters(tokens, start, extension) if start else []
    if kind == "function" and extension == "go" and tokens[1] == "(":
        places = [2, *places]
    if in_function and not name:
        places += _variables(tokens, extension)
    if kind == "function" or in_function:
        places += _closure_parameters(tokens, extension)
    wanted = {at for at in places if is_name(tokens[at]) and tokens[at] not in _NOT_NAMES}
    if wanted and (extension in JAVASCRIPT or extension in ("py", "rs")):
        wanted -= _types_and_fields(tokens, wanted, extension)
    if extension == "php":
        wanted = {at for at in wanted if tokens[at][0] == "$"}
    elif extension == "go" or extension in TYPE_FIRST:
        wanted = {at for at in wanted if tokens[at] not in _BUILT_IN_TYPES}
    return kind, name, sorted(wanted)


def _types_and_fields(tokens: Tokens, names: set[int], extension: str) -> set[int]:
    """Which of `names` are not locals: types, as in `a: dict[str, int]`, and fields, as in `{ id }`."""
    found = set()
    inside: list[str] = []  # the open brackets
    annotated = -1  # in a type annotation, how many brackets were open at its start
    for at, token in enumerate(tokens):
        before = tokens[at - 1]
        is_field = extension != "py" and inside[-1:] == ["{"] and before in ("{", ",")
        if at in names and (annotated >= 0 or is_field):
            found.add(at)
        if token in OPENERS or (token == "<" and annotated >= 0):
            inside.append(token)
        elif inside and (token in CLOSERS or (token == ">" and inside[-1] == "<")):
            inside.pop()
        if len(inside) < annotated or (len(inside) == annotated and token in (",", "=", "|", "=>", ";")):
            annotated = -1
        elif token == ":" and annotated < 0 and at - 1 in names and inside[-1:] != ["{"]:
            # Elsewhere in Python, a colon after a local starts the body of a lambda or a block.
            annotated = len(inside) if extension != "py" or "def" in tokens[:2] else -1
    return found


def _definition(tokens: Tokens, extension: str, in_function: bool) -> tuple[str, str, int]:
    """The kind, the name if it has one, and where a function's parameters start."""
    functions = _KEYWORDS.get(extension, _ANY_KEYWORDS)[0]
    for at, token in enumerate(tokens[:-2]):
        if (token not in _TYPES and token not in functions) or tokens[at - 1] in (".", "->", "::"):
            continue
        if token in _TYPES:
            if extension == "go" and tokens[0] == "type":
                return "type", tokens[1], 0
            is_parameter = tokens[at - 1] in ("<", ",") or "(" in tokens[:at]
            is_variable = "=" in tokens[at:] and token != "impl" and "<" not in tokens
            if (tokens[at + 1].isidentifier() or token == "impl") and not (is_parameter or is_variable):
                return "type", " ".join(tokens[at:-2]).rstrip(" {") if token == "impl" else tokens[at + 1], 0
            continue
        if extension == "go" and at == 0 and tokens[1] == "(" and ")" in tokens:
            end = tokens.index(")")
            return "function", f"{tokens[end - 1]}.{tokens[end + 1]}", end + 2
        at += 2 * (tokens[at + 2 : at + 3] == (".",)) + (tokens[at + 1] == "*")
        if tokens[at + 1].isidentifier():
            return "function", tokens[at + 1], at + 2
        if tokens[at + 1] == "(":
            return "function", _title(tokens), at + 1
    if extension in JAVASCRIPT and "=>" in tokens:
        return "function", _title(tokens) or _arrow_name(tokens), 0
    if extension == "rb" and "do" in tokens:
        return "function", _title(tokens), 0
    if extension in TYPE_FIRST and not in_function and "operator" in tokens and "(" in tokens:
        at = tokens.index("operator")
        return "function", " ".join(tokens[at : at + 2]), at
    if tokens[0] in _CONTROL or "(" not in tokens or not tokens[0].isidentifier():
        return "", "", 0
    at = tokens.index("(")
    if extension in ("py", "rb", "go", "rs", "php") or {"=", ".", "->"} & set(tokens[:at]):
        return "", "", 0
    if extension in TYPE_FIRST:
        # In a function, `Lock held(mutex)` is a variable.
        has_type = at > 1 and (tokens[at - 2].isidentifier() or tokens[at - 2] in (">", "&", "*", "::"))
        is_function = not in_function and (has_type or tokens[-3] == "{")
    else:
        is_function = tokens[-3] == "{" and tokens[-4] not in ("(", ",")
    return ("function", tokens[at - 1], at) if is_function and tokens[at - 1].isidentifier() else ("", "", 0)


def _title(tokens: Tokens) -> str:
    """The string that names a callback, as in `it("works", () => {` or `get "/" do`."""
    at = next((at for at, token in enumerate(tokens[:6]) if token[:1] == '"'), 0)
    is_call = at and tokens[0] not in _CONTROL and "=" not in tokens[:at] and tokens[at + 1] in (",", "do")
    return tokens[at] if is_call and (tokens[-3] == "{" or "do" in tokens) else ""


def _arrow_name(tokens: Tokens) -> str:
    if tokens[-4:-2] != ("=>", "{"):
        return ""
    at = next((at for at, token in enumerate(tokens) if token in ("=", ":")), 0)
    value = tokens.index("=") + 1 if "=" in tokens else at + 1
    is_arrow = tokens[value] in ("(", "<", "async") or tokens[value + 1] == "=>"
    return (
        tokens[at - 1] if at and is_arrow and tokens[at - 1].isidentifier() and "(" not in tokens[:at] else ""
    )


def _parameters(tokens: Tokens, start: int, extension: str) -> list[int]:
    places, depth = [], 0
    for at in range(start, len(tokens) - 1):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if tokens[at] == ")" and depth <= 0:
            break
        if depth != 1 or tokens[at - 1] == "=":
            continue
        if extension in TYPE_FIRST or extension == "php":
            if tokens[at + 1] in (",", ")", "=", "[") and tokens[at - 1] != "::":
                places.append(at)
        elif tokens[at + 1] not in (".", "(", "::"):
            lead = at - 1
            while lead > start and tokens[lead] in ("*", "&", ".", "mut", "{", "["):
                lead -= 1
            if tokens[lead] in ("(", ","):
                places.append(at)
    return places


def _closure_parameters(tokens: Tokens, extension: str) -> list[int]:
    """Where a closure's parameters are, and the names in a pattern before `=>`."""
    places: list[int] = []
    bar = -1
    for at, token in enumerate(tokens):
        if token == "|" and extension in ("rb", "rs"):
            if bar >= 0:
                places += [each for each in range(bar + 1, at) if tokens[each - 1] not in (":", "<", "::")]
            bar = at if bar < 0 and tokens[at - 1] in ("do", "{", "(", ",", "move", "=") else -1
        elif token != "=>" or extension == "php":
            continue
        elif extension == "rb":
            places += [at + 1] if tokens[0] == "rescue" else []
        elif extension == "rs":
            end = min(tokens.index(each) for each in ("=>", "if") if each in tokens)
            places += [
                each
                for each in range(end if "match" not in tokens[:end] else 0)
                if tokens[each + 1] in (",", ")", "]", "}", "@", "if", "=>") and tokens[each - 1] != "::"
            ]
        else:
            # A return type may stand between the parameters and the arrow.
            typed = (
                each for each in range(at - 2, max(0, at - 12), -1) if tokens[each : each + 2] == (")", ":")
            )
            end = at - 1 if tokens[at - 1] == ")" else next(typed, 0)
            if end and "=>" not in tokens[end:at]:
                places += _parameters(tokens, _opener(tokens, end), extension)
            else:
                places.append(at - 1)
    return places


def _opener(tokens: Tokens, end: int) -> int:
    depth = 0
    for at in range(end, -1, -1):
        depth += (tokens[at] == ")") - (tokens[at] == "(")
        if not depth:
            return at
    return end


def _variables(tokens: Tokens, extension: str) -> list[int]:
    declares = _KEYWORDS.get(extension, _ANY_KEYWORDS)[1]
    places = _constructed(tokens) if extension in TYPE_FIRST else []
    for at, token in enumerate(tokens):
        if token in ("=", ":=") and at:
            places += _assigned(tokens, at, extension)
        elif token not in declares or tokens[at - 1] == ".":
            continue
        elif token == "as" or (token == "var" and extension == "go"):
            places.append(at := at + 1)
            while tokens[at + 1] == ("=>" if token == "as" else ","):
                places.append(at := at + 2)
        else:
            places += _pattern(tokens, at + 1)
    return places


def _pattern(tokens: Tokens, start: int) -> list[int]:
    """The names that follow a word such as `let`, including destructured ones."""
    places, depth = [], 0
    for at in range(start, len(tokens) - 2):
        token, after = tokens[at : at + 2]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if not depth and (token in _AFTER_PATTERN or token == ":"):
            break
        ends = (
            after in _AFTER_PATTERN or after in (",", ")", "]", "}", "{", "") or (after == ":" and not depth)
        )
        if ends and tokens[at - 1] != "=" and (tokens[at - 1] != "." or tokens[at - 2] == "."):
            places.append(at)
    return places


def _constructed(tokens: Tokens) -> list[int]:
    """The name in `Type name`, `Type name(…)` or `Type name{…}`."""
    end = next(at for at, token in enumerate(tokens) if token in ("(", "{", "[", "=", ""))
    if end < 2 or tokens[0] in _CONTROL or {".", "->"} & set(tokens[:end]):
        return []
    is_typed = tokens[end - 2].isidentifier() or (tokens[end - 2] in (">", "*", "&") and end > 2)
    return [end - 1] if is_typed and tokens[end - 3 : end - 1] != (">", ">") else []


def _assigned(tokens: Tokens, sign: int, extension: str) -> list[int]:
    """The plain names on the left of an assignment."""
    if extension in ("py", "rb", "php") and tokens[-3] != "," and _is_unpacking(tokens[:sign]):
        return list(range(sign))
    if extension == "py" and tokens[sign] == "=" and (tokens[-3] == "," or "(" in tokens[1:sign]):
        return []  # A keyword argument.
    if extension == "py" and tokens[1] == ":":
        return [0]
    if extension in TYPE_FIRST:
        kind = tokens[sign - 2] if sign > 1 else ""
        is_declared = (kind.isidentifier() and kind not in _CONTROL) or kind in (">", "*", "&", "]")
        return [sign - 1] if is_declared else []
    # Where variables are declared, a bare assignment may be to a global, whose name matters.
    if tokens[sign] == "=" and extension in BRACES and extension != "php":
        return []
    places, at = [], sign - 1
    while at >= 0 and tokens[at - 1] not in (".", "->", "::", "@", ":") and is_name(tokens[at]):
        places.append(at)
        at -= 2 if tokens[at - 1] == "," else at + 1
    return places


def _is_unpacking(left: Tokens) -> bool:
    return "," in left and all(
        token in ("(", ")", "[", "]", ",", "*", "list") or (is_name(token) and after not in ("(", "["))
        for token, after in zip(left, (*left[1:], ""), strict=True)
    )
