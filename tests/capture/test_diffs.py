import os
import random
import subprocess
import time

from labbook.capture.diffs import CUT, KEPT_DAYS, MOST_BYTES, MOST_DIFFS, Diffs, unified
from labbook.store.follower import Change


def test_git_can_apply_a_diff(tmp_path):
    chance, diff, wanted = random.Random(1), "", {}
    for number in range(60):
        old = [f"line {chance.randrange(12)}\n" for _ in range(chance.randrange(40))]
        new = list(old)
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(3)] = ["new\n"] * chance.randrange(3)
        name = f"{number}.txt"
        (tmp_path / name).write_bytes("".join(old).encode())
        wanted[name] = "".join(new).encode()
        diff += unified(name, "".join(old), "".join(new))
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path, check=True, timeout=60)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted
    assert unified("a.py", "same\n", "same\n") == ""


def test_a_diff_is_private_bounded_and_erased_with_its_trial(tmp_path):
    diffs = Diffs(tmp_path / "capture" / "diffs")
    diffs.keep(1, "+größer\n" * 9000)
    diffs.keep(2, "+short\n")
    assert diffs.of(1).endswith(f"+größer\n{CUT}") and len(diffs.of(1).encode()) <= MOST_BYTES
    assert {file.stat().st_mode & 0o777 for file in diffs.folder.iterdir()} == {0o600}
    diffs.follow(Change((), (), frozenset({1, 3})))
    assert (diffs.of(1), diffs.of(2)) == ("", "+short\n")


def test_old_and_surplus_diffs_are_pruned(tmp_path):
    diffs = Diffs(tmp_path / "diffs")
    diffs.prune()

    def keep(number, days):
        diffs.keep(number, "+x\n")
        os.utime(diffs.folder / f"{number}.diff", (time.time() - days * 86_400,) * 2)

    keep(1, KEPT_DAYS + 1)
    keep(2, KEPT_DAYS - 1)
    diffs.prune()
    assert (diffs.of(1), diffs.of(2)) == ("", "+x\n")
    for number in range(3, MOST_DIFFS + 3):
        keep(number, 1)
    diffs.prune()
    assert (diffs.of(2), diffs.of(3)) == ("", "+x\n")
