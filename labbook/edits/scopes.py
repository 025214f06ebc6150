"""Tracks which definition or key each statement is under, and which locals it can see."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field

from labbook.edits.bindings import declared, is_name
from labbook.edits.tokens import LONGEST_STATEMENT, PROSE, SETTINGS

_INTERPOLATED = re.compile(r"\{[^{}]*+|\$\w+")
_WORD = re.compile(r"(?<![.\w])\$?\w+")


def hash_of(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


class Keys:
    """Tracks the heading, table or parent key that a line of settings or prose comes under."""

    def __init__(self, extension: str) -> None:
        self.scope = 0
        self.is_unordered = False  # whether the line means the same anywhere among its siblings
        self._extension = extension
        self._parents: list[tuple[int, int]] = []
        self._heading = 0
        self._is_unnamed = False

    def read(self, tokens: list[str], depth: int) -> list[str]:
        is_prose = self._extension in PROSE
        is_heading = tokens[0] == "#" or (
            not is_prose and not depth and (tokens[0], tokens[-1]) == ("[", "]")
        )
        if is_heading:
            self._heading = hash_of(" ".join(tokens))
        while self._parents and self._parents[-1][0] >= depth:
            self._parents.pop()
        self.scope = self._parents[-1][1] if self._parents else self._heading
        is_entry = self._extension == "toml" or ":" in tokens or "=" in tokens
        self.is_unordered = self._extension in SETTINGS and is_entry and tokens[0] != "-"
        own = hash_of(f"{self.scope} {tokens}")
        # An object or a table in a list has no key, so its first line identifies it.
        if self._is_unnamed:
            self.is_unordered = False
            if self._parents:
                self._parents[-1] = self._parents[-1][0], own
            else:
                self._heading = own
        self._is_unnamed = (tokens == ["{"] and depth > 0) or (is_heading and tokens[:2] == ["[", "["])
        if not is_prose and (tokens[-1] in (":", "{", "[", "|", ">") or tokens[0] == "-"):
            self._parents.append((depth, own))
        return tokens


@dataclass(slots=True)
class _Definition:
    depth: int
    in_function: bool
    names: tuple[str, ...]  # its own and those of the nearest enclosing definitions, outermost first
    scope: int
    inherited: int  # how many locals were known before it
    is_entered: bool = False
    bound: dict[str, int] = field(default_factory=dict)


class Locals:
    """Names each local after the statement that binds it, so that renaming it changes no hash."""

    is_unordered = False

    def __init__(self, extension: str) -> None:
        self.scope = 0
        self._extension = extension
        self._around = [_Definition(-1, False, (), 0, 0)]
        self._known: dict[str, str] = {}

    def read(self, tokens: list[str], depth: int) -> list[str]:
        """The tokens, with the name of each local replaced by a label for its binding."""
        around, known = self._around, self._known
        # A `where` clause or the like may stand between a definition and its body.
        goes_on = tokens[0] in ("}", "rescue", "ensure")
        while depth < around[-1].depth + (around[-1].is_entered and not goes_on):
            self._leave()
        around[-1].is_entered |= depth > around[-1].depth
        if self._extension == "py" and tokens[0] == "global":
            known.update((name, name) for name in tokens[1::2] if name not in known)
        fresh: dict[int, str] = {}
        if len(tokens) <= LONGEST_STATEMENT:
            outer = around[-1] if around[-1].is_entered else around[-2]
            kind, name, places = declared(tuple(tokens), self._extension, outer.in_function)
            if name or (kind and not outer.in_function):
                if outer is not around[-1]:
                    self._leave()
                names = (*outer.names[-2:], name) if name else outer.names
                scope = hash_of(" ".join(names))
                around.append(_Definition(depth, kind == "function", names, scope, len(known)))
            if places:
                fresh = {at: tokens[at] for at in places}
                self._bind(tokens, fresh, "parameter" if name else "")
        self.scope = around[-1].scope
        if not known:
            return tokens
        renamed = tokens.copy()
        for at, token in enumerate(tokens):
            if token in known:
                if at in fresh or not self._is_label(tokens, at):
                    renamed[at] = known[token]
            elif token[0] in '"/' and ("{" in token or "$" in token):
                renamed[at] = _INTERPOLATED.sub(
                    lambda part: _WORD.sub(lambda word: known.get(word[0], word[0]), part[0]), token
                )
        return renamed

    def _leave(self) -> None:
        inherited = self._around.pop().inherited
        while len(self._known) > inherited:
            self._known.popitem()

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
        bound, level = self._around[-1].bound, len(self._around)
        for name in names:
            bound[form] = bound.get(form, 0) + 1
            self._known[name] = f"<{hash_of(form)}#{bound[form]}@{level}>"

    def _is_label(self, tokens: list[str], at: int) -> bool:
        """Whether a name is a member, a key or a keyword argument, which keep their spelling."""
        before, after = tokens[at - 1] if at else "", tokens[at + 1] if at + 1 < len(tokens) else ""
        if tokens[at][0] == "$":
            return False
        is_path = after == "::" and self._extension != "java"
        if before in ("->", "::", "@") or is_path or (before == "." and tokens[at - 2] != "."):
            return True
        if self._extension == "py":
            may_be_argument = after == "=" and before in ("(", ",")
            in_call = may_be_argument and (at > LONGEST_STATEMENT or "(" in tokens[:at])
            return in_call or (after == "=" and tokens[-1] == ",")
        is_symbol = self._extension == "rb" and before == ":" and (at < 2 or not is_name(tokens[at - 2]))
        return is_symbol or (after == ":" and before in ("", "{", ",", "("))
