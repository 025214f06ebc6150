"""Turns a file's bytes into text whose lines are numbered as an editor numbers them."""

import codecs

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TEXT_BYTES = bytes([7, 8, 9, 10, 11, 12, 13, 27, *range(32, 256)])
_SAMPLE = 8192


def decode(data: bytes) -> str | None:
    """Return the text with `\\n` ending its lines, or None for a binary file."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    sample = data[:_SAMPLE]
    if encoding is None and b"\0" in sample:
        encoding = _unmarked_utf16(sample)
        if encoding is None:
            return None
    if encoding:
        text = data.decode(encoding, "replace")
    elif _has_many_controls(sample):
        return None
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = _damaged_or_legacy(data)
    if "\0" in text[:_SAMPLE]:
        return None
    if "\r" in text:
        # A lone CR ends a line only in a file that has no other line ends.
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return text


def _has_many_controls(sample: bytes) -> bool:
    return len(sample.translate(None, _TEXT_BYTES)) > max(2, len(sample) // 20)


def _unmarked_utf16(sample: bytes) -> str | None:
    even, odd = sample[::2], sample[1::2]
    for name, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if len(high) >= 4 and high.count(0) > 0.7 * len(high) and not _has_many_controls(low):
            return name
    return None


def _damaged_or_legacy(data: bytes) -> str:
    text = data.decode(errors="replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return text if good > bad else data.decode("cp1252", "replace")
