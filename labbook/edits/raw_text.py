"""Finds the text that tokens.py takes for comments although it lies in a raw string, a heredoc or markup.

Stored fingerprints depend on how tokens.py reads a file, so that reading stays, and this one adds to it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from labbook.edits.tokens import comment_pattern, string_pattern

# An unclosed text runs to the end of the file, which keeps the scan linear.
_DOUBLE, _SINGLE = (rf"{quote}(?:[^{quote}\\]|\\(?s:.))*+{quote}?" for quote in "\"'")
_BACKTICKS = r"`[^`]*+`"
# tokens.py misses a regular expression after an arrow, and a backtick in one would start a template.
_TEMPLATE = rf"(?<==> )/(?![/*])(?:[^/\\\n]|\\.){{1,200}}+/|{_BACKTICKS}"
_BODY = r"[^\n]*+(?s:.*?)(?:\n[ \t]*+(?P=end)\b|\Z)"
_HEREDOC = rf"""<<(?:[~-]?["'`]|[~-]|(?=[A-Z]))(?P<end>[A-Za-z_]\w*+){_BODY}"""
_SHELL_HEREDOC = rf"""(?<![<\d])<<-? *+["'\\]?(?P<end>[A-Za-z_]\w*+){_BODY}"""
_BRACKETED = "|".join(rf"\{a}(?:[^\{a}\{b}]|\{a}[^\{a}\{b}]*+\{b})*+\{b}" for a, b in ("()", "[]", "{}"))
_MARKUP = (
    r"""(?<![\w.])<(?!script|style)[A-Za-z](?:"[^"\n]*+"|[^<>/"]){0,500}+(?<!=)>[^<>{}]*+"""  # after a tag
    r"|(?<![=-])>[^<>{};]*+(?=</(?!script|style))"  # before a closing tag
    r"|(?<=\w)://"
)
_BLOCK_SCALAR = (
    r"[:-] ++[|>][-+\d]*+[ \r]*+\n(?:[ \r]*+\n)*+"
    r"(?P<end> ++)[^\n]*+(?:\n(?:(?P=end)[^\n]*+|[ \r]*+(?=\n)))*+"  # the lines indented as far as the first
)
_RAW_BY_LANGUAGE = {
    "rs": rf'\b[bc]?r(?P<end>#*+)"(?s:.*?)(?:"(?P=end)|\Z)|{_DOUBLE}',
    "c cc cpp cxx h hh hpp": r'R"(?P<end>[^\s()\\"]{0,16}+)\((?s:.*?)(?:\)(?P=end)"|\Z)',
    "cs": r'@\$?"(?:[^"]|"")*+"?',
    "swift": r'(?<!#)(?P<end>#++)"(?s:.*?)(?:"(?P=end)|\Z)',
    "go": _BACKTICKS,
    "ts cts mts": _TEMPLATE,
    "js cjs mjs jsx tsx svelte vue": f"{_TEMPLATE}|{_MARKUP}",
    "php": rf"""<<< *+["']?(?P<end>\w++){_BODY}|(?:\?>|\A(?!<\?|#!)(?=\s*+<))(?s:.*?)(?:<\?|\Z)|{_DOUBLE}|{_SINGLE}""",
    "rb rake": rf"{_HEREDOC}|(?<![\w)\]])%[qQwWr]?(?:{_BRACKETED})|{_DOUBLE}",
    "pl pm": rf"{_HEREDOC}|\bq[qwr]?(?:{_BRACKETED})",
    "tf hcl": _HEREDOC,
    "sh bash zsh dockerfile": rf"{_SHELL_HEREDOC}|\\.|{_DOUBLE}|'[^']*+'?",
    "lua": r"\[(?P<end>=*+)\[(?s:.*?)(?:\](?P=end)\]|\Z)",
    "yaml yml": _BLOCK_SCALAR,
}
RAW = {extension: raw for extensions, raw in _RAW_BY_LANGUAGE.items() for extension in extensions.split()}


def mistaken_for_comments(text: str, extension: str) -> Iterator[tuple[int, str]]:
    """Each such part of a line, with the line's number from 0."""
    real = _comments(text, extension, RAW[extension])
    real_start = real_end = number = counted = 0
    for start, end in _comments(text, extension, "(?!)"):
        while start < end:
            while real_end <= start:
                real_start, real_end = next(real, (len(text), len(text)))
            if start < real_start:
                number, counted = number + text.count("\n", counted, start), start
                lines = enumerate(text[start : min(end, real_start)].split("\n"), number)
                yield from ((at, " ".join(line.split())) for at, line in lines if line.strip())
            start = real_end


def _comments(text: str, extension: str, raw: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in _scanner(extension, raw).finditer(text) if found["comment"])


@lru_cache(maxsize=64)
def _scanner(extension: str, raw: str) -> re.Pattern[str]:
    return re.compile(f"{raw}|(?P<comment>{comment_pattern(extension)})|{string_pattern(extension)}")
