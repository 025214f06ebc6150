"""Turns a source file's bytes into text whose lines are numbered as an editor numbers them."""

import math
import re

# With more code pages to choose from, Western text is often taken for a neighbour of Windows-1252.
_ENCODINGS = "ascii utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1251 cp932 gb18030"
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_SAMPLE = 8192


def decode(data: bytes) -> str | None:
    """Return the text with `\\n` ending its lines, or None for a binary file."""
    from charset_normalizer import from_bytes  # Slow to import, and most commands read no source.

    matches = from_bytes(
        data,
        cp_isolation=_ENCODINGS.split(),
        threshold=math.inf,  # Code is full of punctuation, which the library would reject as a mess.
        steps=1,
        chunk_size=len(data),  # Samples would miss the one comment that is not ASCII.
        preemptive_behaviour=False,  # A `coding:` line often outlives the file's conversion to UTF-8.
        language_threshold=1,  # Otherwise a few accents can pass for Russian, and Windows-1252 is not tried.
    )
    # Valid UTF-8 wins however messy it looks, and Windows-1252 wins a tie, since stored fingerprints were
    # made from those readings. The library's own order gives a tie to Chinese or Japanese: "J黵gen".
    utf8 = [each for each in matches if "utf_8" in each.could_be_from_charset and b"\0" not in data]
    match = min(
        utf8 or matches,
        key=lambda each: (each.chaos, "cp1252" not in each.could_be_from_charset),
        default=None,
    )
    if match is None or _is_binary((text := str(match))[:_SAMPLE]):
        return None
    if "\r" in text:
        # A lone CR ends a line only in a file that has no other line ends.
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return text


def _is_binary(sample: str) -> bool:
    return "\0" in sample or len(_CONTROL.findall(sample)) > max(2, len(sample) // 20)
