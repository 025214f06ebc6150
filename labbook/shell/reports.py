"""Reads what test runners, compilers and type checkers print.

A reader gives `(outcome, error)`, or None when the text holds no verdict of its tool. Each pattern is
tried only after a plain substring test, so that the hook compiles only the few that can match.
"""

from __future__ import annotations

import re

Verdict = tuple[str, str]
PASSED: Verdict = ("passed", "")
UNKNOWN: Verdict = ("unknown", "")


def tidy(output: str) -> str:
    """Drops colours and indentation, and shortens the text and its lines so that searches stay quick."""
    if len(output) > 80_000:
        output = f"{output[:30_000]}\n{output[-50_000:]}"
    if "\x1b" in output:
        output = re.sub(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)", "", output)
    return "\n".join([line.strip()[:400] for line in output.splitlines()])


def find(text: str, needle: str, pattern: str) -> list[re.Match[str]]:
    """Matches `pattern` at the start of each line that holds `needle`."""
    if needle not in text:
        return []
    match = re.compile(pattern).match
    return [found for line in text.split("\n") if needle in line and (found := match(line))]


def first(text: str, needle: str, pattern: str) -> str:
    """The first match's first group, or the whole match if there is no group."""
    return next((found[1 if found.re.groups else 0] for found in find(text, needle, pattern)), "")


def _failed(*parts: str) -> Verdict:
    return "failed", ": ".join(part for part in parts if part)


def _after(text: str, mark: str) -> str:
    return text.partition(mark)[2] if mark else ""


def exception(text: str) -> str:
    return first(text, "Error", r"(?:E +)?([\w.]*Error(?: \[\w+\])?(?::.*)?)$") or first(
        text, "Exception", r"(?:E +)?([\w.]*Exception(?::.*)?)$"
    )


def pytest(text: str) -> Verdict | None:
    totals = find(text, " in ", r"=* ?((?:\d+ [a-z ]+,? )+|no tests ran )in [\d.]+ ?s")
    counts = totals[-1][1] if totals else ""
    bad = bool(counts) and (" failed" in counts or " error" in counts)
    if "KeyboardInterrupt !" in text:
        return UNKNOWN
    if counts and not bad:
        return PASSED if " passed" in counts else UNKNOWN
    named = find(text, "FAILED ", r"FAILED (\S+::.+?)(?: - (.*))?$") or find(
        text, "ERROR ", r"ERROR (\S+\.py(?:::.+?)?)(?: - (.*))?$"
    )
    heading = first(text, "___ ", r"_{3,} (.+?) _{3,}$")
    detail = first(text, "E  ", r"E  +((?:[\w.]+(?:Error|Exception)\b|assert |Failed:|fixture ).*)")
    if named:
        test, said = named[0][1], named[0][2] or ""
        # The summary is cut to the terminal's width. A traceback completes it only if it is the same error.
        if said.endswith("..."):
            stem = said.removesuffix("...")
            lines = (found[1] for found in find(text, "E  ", r"E  +(.*)"))
            said = next((line for line in lines if line.startswith(stem)), said)
        return _failed(test, said or detail)
    if bad or detail:
        return _failed(heading, detail or ("" if heading else counts))
    if verbose := first(text, " FAILED", r"(\S+::\S+) FAILED"):
        return _failed(verbose)
    return None


def unittest(text: str) -> Verdict | None:
    if test := first(text, "FAIL: ", r"FAIL: (\w+ \(.*)") or first(
        text, "ERROR: ", r"ERROR: (\w+ \([\w.]+\).*)"
    ):
        return _failed(test, exception(_after(text, f": {test}")))
    if totals := first(text, "FAILED (", r"FAILED \((?:failures|errors|unexpected).*"):
        return _failed(exception(text) or totals)
    if "Ran 0 tests" in text or "NO TESTS RAN" in text:
        return UNKNOWN
    return (
        PASSED if find(text, "Ran ", r"Ran \d+ tests? in") and find(text, "OK", r"OK(?: \(.*\))?$") else None
    )


def jest(text: str) -> Verdict | None:
    totals = first(text, "Tests: ", r"Tests: +(\d.* total)") + first(
        text, "Suites: ", r"Test Suites:( .* total)"
    )
    if totals and "failed" not in totals:
        return PASSED if "passed" in totals.partition("total")[0] else UNKNOWN
    if test := first(text, "● ", r"● (?!Console|Validation|Deprecation|Unrecognized)(.+)"):
        body = _after(text, f"● {test}\n").partition("\n● ")[0].strip()
        values = (first(body, word, rf"{word}[ a-z]*: .*") for word in ("Expected", "Received"))
        said = ", ".join(filter(None, values)) or exception(body) or body.partition("\n")[0]
        return _failed(test, said) if totals or "FAIL " in text or "expect(" in body else None
    return _failed(totals) if totals else None


def vitest(text: str) -> Verdict | None:
    if test := first(text, "FAIL  ", r"FAIL  (\S+(?: > .*| \[.*))"):
        return _failed(test.partition(" [ ")[0], exception(_after(text, f"FAIL  {test}")))
    totals = [
        found[0] for found in find(text, "  ", r"(?:Test Files|Tests|Errors)  \d+ (?:failed|passed|error).*")
    ]
    if bad := [line for line in totals if " failed" in line or " error" in line]:
        return _failed(exception(text) or bad[-1])
    return PASSED if any(line.startswith("Tests") for line in totals) else None


def go(text: str) -> Verdict | None:
    if "panic: test timed out" in text:
        return UNKNOWN
    place = first(text, ".go:", r"\S+\.go:\d+:.*")
    if test := first(text, "--- FAIL: ", r"--- FAIL: (\S+)"):
        body = _after(text, f"--- FAIL: {test}")
        return _failed(
            test, first(text, "panic: ", "panic: .*") or first(body, ".go:", r"\S+\.go:\d+:.*") or place
        )
    if broken := first(text, ".go:", r"\S+\.go:\d+:\d+: .*"):
        return _failed(broken)
    if "[setup failed]" in text:
        return UNKNOWN
    if package := first(text, "FAIL\t", r"FAIL\t.*"):
        return _failed(first(text, "panic: ", "panic: .*") or package)
    if passes := find(text, "ok  \t", r"ok  \t.*"):
        if find(text, "FAIL", "FAIL$"):
            return _failed("FAIL")
        return UNKNOWN if all("[no tests to run]" in found[0] for found in passes) else PASSED
    return UNKNOWN if "[no test files]" in text else None


def cargo(text: str) -> Verdict | None:
    results = find(text, "test result: ", r"test result: (ok|FAILED)\. (\d+) passed.*")
    red = [found[0] for found in results if found[1] == "FAILED"]
    test = first(text, "... FAILED", r"test (.+) \.\.\. FAILED") or first(
        text, " stdout ----", r"---- (.+) stdout"
    )
    if stopped := red or test or find(text, "error: ", r"error: (?:doc)?test failed"):
        panic = find(
            _after(text, f"---- {test} stdout") or text, "panicked at", r"thread '(.*)'.* panicked at.*"
        )
        if not panic:
            return _failed(test or (red[0] if red else "test failed" if stopped else ""))
        lines = _after(text, panic[0][0] + "\n").split("\n", 3)[:3]
        said = [lines[0], *(line for line in lines[1:] if line.startswith(("left:", "right:")))]
        return _failed(test or panic[0][1], ", ".join(said))
    if "error[E" in text or "could not compile" in text:
        error = first(text, "error", r"error(?:\[E\d+\])?: .*")
        if error:
            return _failed(first(_after(text, error), "--> ", r"--> (.*)"), error)
    if results:
        return PASSED if any(found[2] != "0" for found in results) else None
    built = find(text, "Finished ", r"Finished .* target\(s\) in") and "Finished `test`" not in text
    return PASSED if built else None


def tsc(text: str) -> Verdict | None:
    if error := first(text, "error TS", r"\S.*(?:\(\d+,\d+\):|:\d+:\d+ -) error TS\d+: .*"):
        return _failed(error)
    if totals := first(text, "Found ", r"Found \d+ errors? in (?:\d+ files\.|the same file.*|\S+:\d+)$"):
        return _failed(totals)
    return UNKNOWN if find(text, "error TS", r"error TS(?:5\d{3}|6\d{3}|1800\d)") else None


def mypy(text: str) -> Verdict | None:
    if error := first(text, ": error: ", r"\S+\.pyi?:\d+(?::\d+)*: error: .*"):
        return _failed(error)
    if totals := first(text, "(checked ", r"Found \d+ errors? in \d+ files? \(checked.*"):
        return _failed(totals)
    return PASSED if "Success: no issues found" in text else None


def compiler(text: str) -> Verdict | None:
    error = first(text, "error: ", r"\S+:\d+(?::\d+)?: (?:fatal )?error: .*")
    return _failed(error) if error else None


def telling_line(text: str) -> str:
    """The best guess at the error in the output of a tool that has no reader."""
    lines = [line for line in text.split("\n") if line and not line.startswith(("make", "npm ", "> "))]
    if found := exception(text):
        return found
    for word in ("error", "fail", "expected", "assert"):
        for line in lines:
            if word in line.lower() and f"0 {word}" not in line.lower():
                return line
    return lines[-1] if lines else ""


READERS = {
    "pytest": pytest,
    "unittest": unittest,
    "jest": jest,
    "vitest": vitest,
    "go": go,
    "cargo": cargo,
    "tsc": tsc,
    "vue-tsc": tsc,
    "mypy": mypy,
    "cc": compiler,
}
