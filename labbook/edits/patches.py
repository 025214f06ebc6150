"""Gets a file's whole text before and after an edit, from the edit's few lines and the file as it is now."""

from __future__ import annotations

import re
from collections.abc import Sequence

Patch = Sequence[Sequence[str]]  # hunks of lines that start with " ", "-" or "+"; a first "@N" gives the line

_HUNK_HEAD = re.compile(r"@@ -(\d+)")


def versions(patch: Patch, *texts: str | None) -> tuple[str, str] | None:
    """The file before and after the patch, from the first of `texts` that is either. Else None."""
    for text in texts:
        if text is not None:
            options = [(text, _apply(patch, text, "-")), (_apply(patch, text, "+"), text)]
            # An insertion with no context fits anywhere, so the side with more lines is tried first.
            if len(_side(patch, "+")) > len(_side(patch, "-")):
                options.reverse()
            for before, after in options:
                if before is not None and after is not None:
                    return before, after
    return None


def apply(patch: Patch, text: str) -> tuple[str, str]:
    """The text before and after a patch not yet made, or the patch's own two sides if it does not fit."""
    after = _apply(patch, text, "-")
    return ("\n".join(_side(patch, "-")), "\n".join(_side(patch, "+"))) if after is None else (text, after)


def parse_diff(diff: str) -> dict[str, list[list[str]]]:
    """The hunks of a unified diff by file. Without file headers they come under ""."""
    patches: dict[str, list[list[str]]] = {}
    lines = diff.replace("\r\n", "\n").rstrip("\n").split("\n")
    path = ""
    hunk: list[str] | None = None
    for at, line in enumerate(lines):
        if line.startswith("--- ") and lines[at + 1 : at + 2] and lines[at + 1].startswith("+++ "):
            continue
        if line.startswith("+++ ") and at and lines[at - 1].startswith("--- "):
            path, hunk = line[4:].split("\t")[0].strip('" ').removeprefix("b/"), None
        elif line.startswith("@@"):
            start = _HUNK_HEAD.match(line)
            patches.setdefault(path, []).append(hunk := [f"@{start[1][:9]}"] if start else [])
        elif line[:1] in " +-":
            if hunk is None:
                patches.setdefault(path, []).append(hunk := [])
            hunk.append(line or " ")
    return {
        name: patch for name, patch in patches.items() if any(x[0] in "+-" for each in patch for x in each)
    }


def _side(patch: Patch, sign: str) -> list[str]:
    return [line[1:] for hunk in patch for line in hunk if line[:1] in (" ", sign)]


def _apply(patch: Patch, text: str, taken_out: str) -> str | None:
    lines = text.split("\n")
    stripped = [line.strip() for line in lines]
    for hunk in reversed(patch):
        old = [line.strip() for line in _side([hunk], taken_out)]
        new = _side([hunk], "+" if taken_out == "-" else "-")
        near = int(hunk[0][1:]) - 1 if hunk and hunk[0][:1] == "@" else 0
        near = max(0, min(near, len(lines)))
        # Nearest first, so that a patch of many hunks does not read the whole file for each.
        starts = (
            at for away in range(len(lines) + 1) for at in (near - away, near + away) if 0 <= at < len(lines)
        )
        fits = (at for at in starts if stripped[at] == old[0] and stripped[at : at + len(old)] == old)
        if (at := next(fits, None) if old else near) is None:
            return None
        lines[at : at + len(old)] = new
        stripped[at : at + len(old)] = [line.strip() for line in new]
    return "\n".join(lines)
