"""Finds the structure of text that has no grammar: headings, config sections, indented definitions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from labbook.syntax import hcl
from labbook.syntax.grammars import Definition, Kind
from labbook.syntax.languages import NOT_CODE

_HEADING = re.compile(r"#{1,6} +(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_UNDERLINE = re.compile(r"([=~^*#-])\1{2,} *$")
_TABLE = re.compile(r"\[+([^\[\]]+)\]+\s*(?:[#;].*)?$")
_SECTIONS = {
    "ini": _TABLE,
    "toml": _TABLE,
    "yaml": re.compile(r"[\"']?([\w./][\w./ -]{0,80})[\"']?:(?: |$)"),
    "json": re.compile(r'(?: {2}|\t)"([^"]{1,80})": *[\[{]$'),
    "make": re.compile(r"([\w./%-]{1,80}) *:(?!=)"),
}
_MODIFIERS = (
    r"(?:(?:pub|public|private|export|default|abstract|static|async|inline|cdef|create|or replace) )*"
)
_DEFINITION = re.compile(
    rf"(?i)\s*\(?{_MODIFIERS}(?:(?P<type>class|defmodule|defprotocol|struct|enum|interface|trait|contract"
    r"|message|service|newtype|data|type|table|view|object|protocol)|defp?|defn-?|defmacrop?|cpdef|fn|fun|func|function|proc|sub"
    r"|procedure|rpc) +(?:if not exists )?(?P<name>[a-z_][\w.?!-]*)"
    r"|\s*(?:pub )?const (?P<record>\w+) = (?:packed |extern )?(?:struct|enum|union)\b"
    r"|(?P<signature>[a-z_][\w']*) (?:::|<- function)"
)


def outline(lines: Sequence[str], language: str) -> list[Definition]:
    if language in ("markdown", "rst", "text"):
        return _sections(list(_headings(lines, language == "markdown")), len(lines))
    if language == "hcl":
        return list(hcl.blocks(lines))
    if pattern := _SECTIONS.get(language):
        titles = [(at, found[1]) for at, line in enumerate(lines, 1) if (found := pattern.match(line))]
        return _sections(titles, len(lines))
    return [] if language in NOT_CODE else list(_indented(lines))


def _sections(titles: list[tuple[int, str]], end: int) -> list[Definition]:
    ends = [line - 1 for line, _ in titles[1:]] + [end]
    return [
        Definition(title.strip("# ")[:80], "", "section", line, last, line)
        for (line, title), last in zip(titles, ends, strict=False)
    ]


def _headings(lines: Sequence[str], markdown: bool) -> Iterator[tuple[int, str]]:
    fence = ""
    for at, line in enumerate(lines, 1):
        if markdown and (found := _FENCE.match(line)):
            fence = found[1] if not fence else "" if found[1].startswith(fence) else fence
        elif fence:
            continue
        elif markdown and (found := _HEADING.match(line)):
            yield at, found[1]
        elif line[:1].isalnum() and at < len(lines) and _UNDERLINE.match(lines[at]):
            yield at, line


def _indented(lines: Sequence[str]) -> Iterator[Definition]:
    for at, line in enumerate(lines, 1):
        found = _DEFINITION.match(line[:200])
        if not found:
            continue
        owner, _, name = (found["name"] or found["record"] or found["signature"]).rstrip(".").rpartition(".")
        indent, last = len(line) - len(line.lstrip()), at
        for below in range(at, len(lines)):
            code = lines[below].lstrip()
            if not code:
                continue
            if len(lines[below]) - len(code) <= indent and not code.startswith((f"{name} ", "{", ")")):
                last = below + 1 if code.rstrip(";, ") in ("end", "}") else last
                break
            last = below + 1
        kind: Kind = "type" if found["type"] or found["record"] else "function"
        yield Definition(name, owner.rpartition(".")[2], kind, at, last, at)
