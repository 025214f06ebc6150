"""Prints the release's fingerprints of edits around raw text, for data/fingerprints.json.

PYTHONPATH=RELEASE python tests/release/make_fingerprints.py, where RELEASE is a checkout of 6e41e03.
"""

import json
import runpy
from pathlib import Path

from labbook.capture.fingerprint import fingerprint, is_repeat
from labbook.capture.shape import shape_of

samples = runpy.run_path(str(Path(__file__).parents[1] / "capture" / "raw_texts.py"))


def known(path, before, after):
    hunks = fingerprint(shape_of(path, before), shape_of(path, after))
    return " ".join(hunk.encode() for hunk in hunks) if is_repeat(hunks, path, before, after) else ""


found = {
    path: [known(path, *edit) for edit in samples["edits_of_code"](text)]
    for path, text in samples["FILES"].items()
}
print(json.dumps(found, indent=0))
