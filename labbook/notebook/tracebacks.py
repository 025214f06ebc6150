"""Shortens a long error without losing its exception."""

from __future__ import annotations

import re

# Python's exception is the first line after the last frame that is indented less than the frame.
_LAST_FRAME = re.compile(r'.*^([ \t]*)File "[^\n]*", line \d+', re.DOTALL | re.MULTILINE)
_EXCEPTION = re.compile(
    r"^[ \t]*(?:E +|Caused by: |Uncaught |Exception in thread \S+ )?"
    r"(?:[\w.$]*(?:Error|Exception)(?::|$)|(?:panic|error|fatal)(?:\[\w+\])?:|thread .{1,200} panicked)",
    re.MULTILINE,
)


def short_error(error: str, most: int) -> str:
    """The error if it fits in `most` characters, else the part that starts at its exception."""
    if len(error) <= most or "\n" not in (error := error.strip()):
        return error
    if (start := _exception_at(error)) is None:
        flat, half = " ".join(error.split()), (most - 3) // 2
        return flat if len(flat) <= most else f"{flat[:half]} … {flat[-half:]}"
    return f"… {error[start:].lstrip()}" if start else error


def _exception_at(error: str) -> int | None:
    if frame := _LAST_FRAME.match(error):
        outdented = re.compile(rf"^[ \t]{{0,{max(len(frame[1]) - 1, 0)}}}\S", re.MULTILINE)
        if found := outdented.search(error, frame.end()):
            return found.start()
    # Other languages print the exception above its frames.
    return found.start() if (found := _EXCEPTION.search(error)) else None
