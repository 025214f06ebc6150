"""Fills the small file system at the given folder under a service. test_processes.py mounts it."""

import sys
from contextlib import closing, suppress
from pathlib import Path

from labbook import client
from labbook.base.project import find_project
from labbook.errors import StoreError
from tests.driver import Direct, new_repository
from tests.durability.rig import published_ids


def main(disk):
    root = new_repository(disk / "project")
    project = find_project(str(root))
    with closing(Direct(client.Client(lambda: project))) as lab:
        try:
            stored, refusal = [lab.trial("src/db.py", "Before")], ""
            with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(1 << 16))
            try:
                for number in range(100):
                    stored.append(lab.trial("src/db.py", f"Idea {number}", rationale="word " * 100))
            except StoreError as error:
                refusal = str(error)
            assert "No space left" in refusal
            assert "Nothing was stored" in refusal
            for _ in ("running", "restarted"):
                answer = lab.check("src/db.py", full_history=True)
                assert all(f"#{each}" in answer for each in stored)
                client.stop(project.store)
            (disk / "filler").unlink()
            stored.append(lab.trial("src/db.py", "After"))
            assert published_ids(root) >= set(stored)
            assert lab.status()["graph"]["Trial"] == len(stored)
        finally:
            client.stop(project.store)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
