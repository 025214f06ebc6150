"""Packs a week of simulated readings, prints the size and the time, and fails if a reading is lost."""

import random
import sys
import timeit

import codec

weather = random.Random(1)
rows, temperature, pressure = [], 1500, 101_325
for minute in range(7 * 24 * 60):
    temperature += int(weather.random() * 8 - 4)
    pressure += int(weather.random() * 6 - 3)
    rows.append([1_700_000_000 + 60 * minute, temperature, pressure])

packed = codec.pack(rows)
seconds = min(timeit.repeat(lambda: codec.pack(rows), number=1, repeat=5))
print(f"{len(packed):,} bytes, packed in {seconds * 1000:.1f} ms")
changed = sum(old != new for old, new in zip(rows, codec.unpack(packed), strict=True))
if changed:
    sys.exit(f"{changed:,} of {len(rows):,} readings came back changed")
