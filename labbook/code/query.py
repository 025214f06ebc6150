"""Reads a query: its weighted terms, the symbols it names, and what kind of file it asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from labbook.code import terms

_MOST_WORDS = 64
_NAME = re.compile(r"operator(?:\(\)|\[\]|[-+*/%<>=!&|^~]+)|[\w$]+[?!]?")
_SYMBOL = re.compile(rf"(?:[\w$]+(?:::|->|[.#:\\]))*(?:{_NAME.pattern})")
_DECLARES = re.compile(
    r"^(?:async )?(?:class|def|enum|fn|func|function|interface|struct|trait|type) (?=\S+$)"
)
_HCL_HEADER = re.compile(r'(?:resource|data|module|variable|output) (?:"([\w-]+)" )?"([\w-]+)"(?: ?\{)?')
_DASHED_NAME = re.compile(r"(?:([\w-]+)\.)*([\w-]+)")
_LOOKS_LIKE_CODE = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w_|_\w|\w(?:::|->|\.)\w")
_ASKS_FOR_TESTS = re.compile(
    r"(?i)\b(?:test|spec)s? (?:for|of|that|which|cases?|cover\w*)\b|^tests\b"
    r"|\b(?:unit|e2e|integration) tests?\b|\btest(?:s|ed)?\W*$|\btest_|(?-i:\b[Tt]est[A-Z])"
)
_ASKS_FOR_DOCUMENTS = re.compile(
    r"(?i)\b(?:docs|document(?:ation|ed)|readme|guide|tutorial|markdown|md|ya?ml|toml|ini|workflow|ci)\b"
)


@dataclass(frozen=True)
class Query:
    text: str
    stems: tuple[str, ...]
    compounds: tuple[str, ...]  # Identifiers whole, and neighbouring words as an identifier would join them.
    symbols: tuple[tuple[str, str], ...]  # (owner, name)
    is_symbol: bool  # Nothing but a symbol, so its definition is the answer.
    wants_tests: bool
    wants_documents: bool

    @classmethod
    def parse(cls, text: str) -> Query:
        if header := _HCL_HEADER.fullmatch(text.strip()):
            text = ".".join(filter(None, header.groups()))
        text = _DECLARES.sub("", text.strip()[:2000].strip("`'\""))
        tokens = terms.WORD.findall(text)[:_MOST_WORDS]
        is_symbol = _SYMBOL.fullmatch(text.removesuffix("()")) is not None
        meant = [token for token in tokens if token.lower() not in terms.STOP_WORDS] or tokens
        words = [
            part for token in meant for part in terms.parts(token) if len(part) > 1 or not part.isascii()
        ]
        stems = dict.fromkeys(map(terms.stem, words))
        joined = ["".join(terms.parts(token)) for token in meant] + [a + b for a, b in pairwise(words)]
        compounds = dict.fromkeys(stem for stem in map(terms.stem, joined) if stem not in stems)
        symbols = []
        for symbol in _SYMBOL.findall(text)[:_MOST_WORDS]:
            if is_symbol or _LOOKS_LIKE_CODE.search(symbol):
                *owners, name = _NAME.findall(symbol if is_symbol else symbol.rstrip("?!"))
                symbols.append((owners[-1] if owners else "", name))
        asks = (bool(pattern.search(text)) for pattern in (_ASKS_FOR_TESTS, _ASKS_FOR_DOCUMENTS))
        return cls(text, tuple(stems), tuple(compounds), tuple(symbols), is_symbol, *asks)

    def as_dashed_name(self) -> Query | None:
        """`app-logs` read as one symbol, which it is in Terraform or Lisp. Elsewhere it is two words."""
        found = _DASHED_NAME.fullmatch(self.text) if "-" in self.text else None
        return found and replace(self, symbols=((found[1] or "", found[2]),), is_symbol=True)
