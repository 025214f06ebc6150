"""Packs a logger's readings for upload. A reading is (Unix time, hundredths of a degree, pascals)."""

import json
import zlib


def pack(rows):
    rows = [dict(zip(("time", "temperature", "pressure"), row, strict=True)) for row in rows]
    data = json.dumps(rows).encode()
    return zlib.compress(data)


def unpack(data):
    data = zlib.decompress(data)
    rows = json.loads(data)
    rows = (list(row.values()) for row in rows)
    return list(rows)
