"""Reading runs. Each file in outputs/ is a real run: its command, its exit status, then what it printed."""

import subprocess
import sys
from pathlib import Path

import pytest

from labbook.shell.outcomes import programs, read_chosen_check, read_run

OUTPUTS = Path(__file__).with_name("outputs")
ERRORS = {
    "both-failed": "test_bad.py::test_add: assert -1 == 5",
    "cargo-failed": "adds: assertion `left == right` failed, left: -1, right: 5",
    "cargo-failed-build": "src/lib.rs:1:21: error[E0308]: mismatched types",
    "go-failed": "TestAdd: a_test.go:3: got -1, want 5",
    "go-failed-build": "broken/a.go:2:23: undefined: x",
    "jest-failed": "adds: Expected: 5, Received: -1",
    "jest-failed-suite": "Cannot find module './gone'",
    "make-failed": "test_bad.py::test_add: assert -1 == 5",
    "make-failed-compile": "a.c:1:25: error: ",
    "mypy-failed": "typo.py:1: error: Incompatible types in assignment",
    "npm-failed": "adds: Expected: 5, Received: -1",
    "pytest-failed-colour": "test_bad.py::test_add: assert -1 == 5",
    "pytest-failed-cut": "TimeoutError: the pool gave no connection within 30 seconds",
    "pytest-failed-import": "test_broken.py: ImportError: cannot import name 'mul'",
    "pytest-failed-tail": "test_bad.py::test_add: assert -1 == 5",
    "script-failed": "error: wanted 5, got -1",
    "tsc-failed": "bad.ts(1,7): error TS2322: ",
    "tsc-failed-pretty": "bad.ts:1:7 - error TS2322: ",
    "unittest-failed": "test_add (ubad.T.test_add): AssertionError: -1 != 5",
    "vitest-failed": "v/bad.test.mjs > adds: AssertionError: expected -1 to be 5",
}


def recorded(name):
    command, status, output = (OUTPUTS / f"{name}.txt").read_text(encoding="utf-8").split("\n", 2)
    return command.removeprefix("$ "), output, int(status.removeprefix("exit "))


@pytest.mark.parametrize("name", sorted({*ERRORS, *(path.stem for path in OUTPUTS.glob("*.txt"))}))
def test_a_real_run(name):
    command, output, status = recorded(name)
    run = read_run(command, output, status)
    assert run.outcome == name.split("-")[1]
    assert bool(run.error) == (run.outcome == "failed") and ERRORS.get(name, "") in run.error
    assert read_run(command, output, None).outcome == "unknown"
    if run.outcome != "passed":
        for hiding in (" | tail -50", " || true", "; echo done"):
            assert read_run(command + hiding, output, 0).outcome in (run.outcome, "unknown")


def test_what_is_a_run():
    for command, runner, part in [
        ("cd x && K=v uv run --extra a pytest -k 'a b' 2>&1 | tail", "pytest", "uv run --extra a pytest -k 'a b'"),
        ("cat > t.py <<'EOF'\nmake test\nit's\nEOF\npython3 -u -m unittest", "unittest", "python3 -u -m unittest"),
        ("bash -lc 'echo hi; cargo +nightly t'", "cargo test", "cargo +nightly t"),
        ("(cd web && npm run test:unit) > log", "npm test:unit", "npm run test:unit"),
        ("mypy . && .venv/bin/pytest  # both", "mypy + pytest", "mypy . && .venv/bin/pytest"),
        ("make -C lib -j 4 CC=clang", "make", "make -C lib -j 4 CC=clang"),
        ("./gradlew :app:testDebug", "gradle", "./gradlew :app:testDebug"),
        ("bundle exec rspec", "rspec", "bundle exec rspec"),
        ("yarn jest", "jest", "yarn jest"),
        ("sh scripts/build.sh", "build.sh", "sh scripts/build.sh"),
        ("python manage.py test", "manage.py test", "python manage.py test"),
    ]:  # fmt: skip
        run = read_run(command, "", 0)
        assert (run.runner, run.command) == (runner, part)


def test_what_is_no_run():
    lines = [
        *("cat pytest.ini", "pytest --version", "pip install pytest", 'git commit -m "make test"', "npm ci"),
        *("which pytest", "command -v pytest", "test -f x", "make clean", "make -n test", "go run .", ""),
        *(
            "python build_index.py",
            "python make_test_data.py",
            "python -c 'import pytest'",
            "echo a # ; pytest",
        ),
        *("pytest --collect-only", "npm install jest", "grep -r 'go test' .", "echo 'open; pytest"),
        'git commit -m "$(cat <<\'EOF\'\nFit a 5" screen\nmake test passes\nEOF\n)"',
    ]
    assert [line for line in lines if read_run(line, "1 failed in 0.1s", 1)] == []


def test_whose_exit_status_it_is():
    for command, status, outcome in [
        ("ctest", 8, "failed"),
        ("ctest", 139, "failed"),
        ("ctest", 137, "unknown"),
        ("ctest && echo fine", 0, "passed"),
        ("ctest && git push", 1, "unknown"),
        ("git apply x && ctest", 1, "unknown"),
        ("git apply x; ctest", 1, "failed"),
        ("ctest | grep Failed", 1, "unknown"),
        ("(ctest) | tail", 0, "unknown"),
        ("{ ctest; } || true", 0, "unknown"),
        ("set -o pipefail; ctest | tail", 8, "failed"),
        ("set -o pipefail; ctest | grep x", 1, "unknown"),
        ("if ctest; then echo y; fi", 0, "unknown"),
        ("ctest &", 0, "unknown"),
        ("ctest; mvn test", 0, "unknown"),
        ("ctest\n", 0, "passed"),
    ]:
        assert read_run(command, "", status).outcome == outcome, command


def test_an_error_that_a_passing_run_prints_blames_nothing():
    assert read_run("go test -v", "x.go:1:2: bad input\nok  \tcalc\t0.1s", 0).outcome != "failed"


def test_programs_come_without_arguments():
    line = "K=v git -C secret commit -m 'a; b' && keys=(one two); sudo -u me python -m pytest x | tail; npm hunter2"
    assert programs(line) == ["git commit", "pytest", "tail", "npm"]


def test_odd_and_huge_input():
    for piece in (
        "'",
        '"a',
        "$(",
        "=(",
        "\\",
        "<<a\n",
        "$(cat <<",
        "env ",
        "pytest|",
        "E   ",
        "_",
        "1 a ",
        "● ",
    ):
        run = read_run("make test; " + piece * 5000, (piece * 300 + " in \n") * 300, 1)
        assert run.outcome in ("failed", "unknown")
    error = read_run("pytest", "FAILED a.py::b - " + "word " * 500, 1).error
    assert len(error) <= 300 and error.endswith("word…")


def test_nothing_heavy_is_imported():
    code = "import sys; from labbook.shell.outcomes import *; read_run('make', '', 2); print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output(
        [sys.executable, "-S", "-c", code], cwd=root, text=True, timeout=60
    ).split()
    assert {"dataclasses", "typing", "shlex", "pathlib"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("command", "output", "status", "expected"),
    [
        ("./probe", "fine\n", 0, ("passed", "")),
        ("./probe", "starting\nno answer\n\n", 3, ("failed", "Exit status 3: no answer")),
        ("./probe", "", 139, ("failed", "Exit status 139")),
        *(("./probe", "", status, ("unknown", "")) for status in (124, 126, 127, 130, 137, 141, 143)),
        ("pytest", "no tests ran in 0.01s\n", 5, ("unknown", "")),
        ("make test", "", 2, ("failed", "exit status 2")),
    ],
)
def test_any_command_that_the_user_chose_has_an_outcome(command, output, status, expected):
    assert read_chosen_check(command, output, status) == expected
