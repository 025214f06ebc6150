"""Takes the script out of a Svelte, Vue or Astro component."""

from __future__ import annotations

import re

_TAG = r"""<!--.*?(?:-->|\Z)|<script\b(?:[^<>"']|"[^"]*"|'[^']*')*+>(?P<script>.*?)(?:</script>|\Z)"""
_SCRIPTS = {
    "svelte": re.compile(_TAG, re.DOTALL),
    "vue": re.compile(_TAG, re.DOTALL),
    "astro": re.compile(rf"\A\s*---(?P<front>\n.*?\n)---|{_TAG}", re.DOTALL),
}
_HAS_JSX = re.compile(r"""\blang=["'][jt]sx["']""")


def script_of(text: str, grammar: str) -> tuple[str, str]:
    """A component's scripts, each line where it was, and their grammar. Other text is returned as it is."""
    if grammar not in _SCRIPTS:
        return text, grammar
    parts, done = [], 0
    for found in _SCRIPTS[grammar].finditer(text):
        if found.lastgroup:
            start, end = found.span(found.lastgroup)
            parts += ["\n" * text.count("\n", done, start), text[start:end]]
            done = end
    return "".join(parts), "tsx" if _HAS_JSX.search(text) else "typescript"
