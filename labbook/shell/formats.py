"""What test runners, compilers, linters and dying programs print, as a table.

A rule is `(needles, pattern)`. The pattern is compiled only if the text holds one of the needles, which `|`
separates. It is matched at the start of a line, in text that has lost its colours and indentation.

The groups of a `failure` or `passed` rule are `name`, with `where` as its dotted prefix, or `file` and
`code`; then `error`; and `label`, which stands for the name in a message.
"""

from __future__ import annotations

Rule = tuple[str, str]
Rules = tuple[Rule, ...]


class Format:
    """One tool's output."""

    def __init__(
        self,
        name: str,
        kind: str,
        *,
        runners: str = "",  # The commands, split by commas, that print nothing but their formats.
        red: Rules = (),  # Summaries of a run that failed.
        green: Rules = (),  # Summaries of a run that passed.
        empty: Rules = (),  # Summaries of a run of no tests.
        count: str = "",  # Finds the numbers of failures in a red summary.
        one_summary: bool = False,  # A run has one summary, so earlier ones were printed by its tests.
        per_package: bool = False,  # Each package has a summary, so a filter may have hidden a red one.
        failure: Rules = (),  # Lines that name a failure, the fullest names first.
        passed: Rules = (),
        section: Rules = (),  # Lines that head a test's output, whether or not it fails.
        file: Rules = (),  # Lines that name the file of the failures below them.
        detail: Rules = (),  # The error, within a failure's own lines. The first rule that matches counts.
        values: Rules = (),  # What was expected and what came, to be added to the error.
        detail_is: str = "first",  # Or "last", as in chained exceptions, or "above" the failure's name.
        stopped: tuple[str, ...] = (),  # Signs that part of the selection did not run.
        stops_early: bool = False,  # One failure may always hide others.
        innermost_first: bool = False,  # The order of its stack traces.
    ) -> None:
        self.name, self.kind, self.runners = name, kind, runners.split(",")
        self.red, self.green, self.empty = red, green, empty
        self.count, self.one_summary, self.per_package = count, one_summary, per_package
        self.failure, self.passed, self.section, self.file = failure, passed, section, file
        self.detail, self.values, self.detail_is = detail, values, detail_is
        self.stopped, self.stops_early, self.innermost_first = stopped, stops_early, innermost_first


_THROWN = "Error|Exception|Warning|Exist|Exit|Failure|Iteration"
EXCEPTION: Rule = (
    _THROWN,
    rf"(?:E +|error: |Uncaught )?((?:[\w.:$]*(?:{_THROWN}))(?: \[\w+\])?(?:: .*|:)?)$",
)
_FIRST_LINE: Rule = ("", r"(\S.*)")
# In a Python traceback, the first line after a frame that is a class's name, with or without a message.
_RAISED: Rule = (
    'File "',
    r'File ".*\n(?:(?!File ").*\n){0,6}?((?:[\w<>]+\.)*[A-Z]\w*[a-z]\w*(?:: .*)?)$(?!\n[~^]+$)',
)
_EXPECTED: Rule = ("Expected|expected", r"((?:[Ee]xpected|Received|Actual|got|but was)[ a-z]*: .+)")
_SIDES: Rule = ("left:", r"((?:left|right): .+)")
_UNITTEST = r"(?P<label>(?P<name>[\w.]+) \((?P<where>[\w.]+?)(?:\.(?P=name))?\))"
_PLAYWRIGHT = r"(?:\[.+?\] › )?(?P<file>\S+?):\d+:\d+ (?P<code>› .+?)"
_MILLISECONDS = r"(?: \([\d.]+ ?[mµ]?s\))?"

# fmt: off
TESTS = (
    Format(
        "pytest", "test", runners="pytest", one_summary=True, detail_is="last",
        red=((" failed| error", r"=* ?(?:\d+ [a-z ]+, )*\d+ (?:failed|errors?)\b[\w ,]* in [\d.]+ ?s.*"),),
        green=((" passed", r"=* ?(?=.*\d passed)(?:\d+ (?!failed|error)[a-z ]+,? )+in [\d.]+ ?s"),),
        empty=(("no tests ran|skipped|deselected",
                r"=* ?(?:no tests ran |(?:\d+ (?:skipped|deselected|warnings?),? )+)in [\d.]+ ?s"),),
        count=r"(\d+) (?:failed|error)",
        failure=(
            ("FAILED |ERROR ", r"(?:FAILED|ERROR) (?P<name>\S+::.+?|\S+\.py)(?: - (?P<error>.*))?$"),
            (" FAILED| ERROR", r"(?P<name>\S+::\S.*?) (?:FAILED|ERROR)\b"),
            ("_ ", r"_+ (?:ERROR (?:collecting|at \w+ of) )?(?!_ |summary |\S+\.py:\w)(?P<name>\S.*?) _+$"),
        ),
        passed=(("PASSED ", r"(?:\[gw\d+\] .*)?PASSED (?P<name>\S+::.+)"), (" PASSED", r"(?P<name>\S+::.+?) PASSED")),
        detail=(("\nE  ", r'(?!E\b).*\nE  +(?!File "| )(.+)'), EXCEPTION),
        stopped=("stopping after", "during collection", "Interrupted", "INTERNALERROR", "ERROR collecting"),
    ),
    Format(  # Django's runner prints this too.
        "unittest", "test", runners="unittest,nose2", one_summary=True, detail_is="last",
        red=(("FAILED (", r"FAILED \((?:failures|errors|unexpected).*"),),
        green=(("\nOK", r"Ran [1-9]\d* tests? in .*\n(?:.*\n){0,3}?OK(?: \(.*\))?$"),),
        empty=(("Ran 0 tests|NO TESTS RAN", r"Ran 0 tests|NO TESTS RAN"),),
        count=r"(?<!expected )(?:failures|errors|successes)=(\d+)",
        failure=(("FAIL: |ERROR: ", rf"(?:FAIL|ERROR): {_UNITTEST}"),
                 ("... FAIL|... ERROR", rf"{_UNITTEST}(?:\n.*)?? \.\.\. (?:FAIL|ERROR)$(?P<error>)")),
        passed=(("... ok", rf"{_UNITTEST}(?:\n(?![\w.]+ \([\w.]+\)).*)?? \.\.\. ok$"),),
        detail=(_RAISED, EXCEPTION),
        stopped=("_FailedTest", "ERROR: setUpClass", "ERROR: setUpModule"),
    ),
    Format(
        "sympy", "test", one_summary=True, detail_is="last",
        red=(("tests finished: ", r"=* ?tests finished: .*\d (?:failed|exceptions).*"),
             ("DO *NOT* COMMIT", r"DO \*NOT\* COMMIT!")),
        green=(("tests finished: ", r"=* ?tests finished: [1-9](?!.*\d (?:failed|exceptions))"),),
        empty=(("tests finished: 0", r"=* ?tests finished: 0 passed(?!.*\d (?:failed|exceptions))"),),
        count=r"(\d+) (?:failed|exceptions)",
        failure=((".py:", r"_* ?(?P<name>\S+\.py:test\w*) ?_*$"),),
        detail=(_RAISED, EXCEPTION),
    ),
    Format(
        "jest", "test", runners="jest", innermost_first=True,
        red=((" total", r"(?:Tests|Test Suites): +\d+ failed.* total"),),
        green=((" total", r"Tests: +(?!.*failed).*\d passed.* total"),),
        empty=((" total", r"Tests: +(?!.*(?:failed|passed)).* total"),),
        count=r"Tests: +(\d+) failed",
        failure=(("● ", r"● (?!Console|Validation|Deprecation|Unrecognized)(?P<name>.+)"),),
        passed=(("✓ ", rf"✓ (?P<name>.+?){_MILLISECONDS}$"),),
        values=(_EXPECTED,), detail=(("", r"(?!expect\(.*\n\nExpected[ a-z]*: )(?<=\A\n\n)(\S.*)"), EXCEPTION),
        stopped=("Test suite failed to run",),
    ),
    Format(
        "vitest", "test", runners="vitest", innermost_first=True,
        red=(("  ", r"(?:Test Files|Tests|Errors)  \d+ (?:failed|error).*"),),
        green=(("Tests  ", r"Tests  \d+ passed"),),
        count=r"Tests  (\d+) failed",
        failure=(("FAIL  ", r"FAIL  (?:\|\S+\| )?(?P<name>\S+(?: > .*|(?= \[ )))"),),
        passed=(("✓ ", r"✓ (?P<name>\S+ > .+?)(?: \d+ms)?$"),),
        detail=(EXCEPTION,), stopped=("Failed Suites", "Unhandled Error"),
    ),
    Format(
        "playwright", "test", runners="playwright test", innermost_first=True,
        red=((" failed\n", r"\d+ failed$(?=\n.* › )"),),
        green=((" passed (", r"\d+ passed \([\d.]+m?[sm]?\)$"),),
        count=r"(\d+) failed",
        failure=((" › ", rf"\d+\) {_PLAYWRIGHT}(?: ─*)?$"), (" › ", rf"{_PLAYWRIGHT}(?: ─*)?$(?P<error>)")),
        passed=((" › ", rf"✓ +\d+ {_PLAYWRIGHT}{_MILLISECONDS}$"),),
        detail=(EXCEPTION, _FIRST_LINE), values=(_EXPECTED,), stopped=("did not run", " interrupted"),
    ),
    Format(
        "mocha", "test", runners="mocha", innermost_first=True,
        red=((" failing", r"\d+ failing$"),),
        green=((" passing (", r"[1-9]\d* passing \(\d+m?s?\)$"),),
        empty=(("0 passing (", r"0 passing \("),),
        count=r"(\d+) failing",
        failure=((" failing", r"(?<=\n\n)\d+\) (?P<name>(?:.+\n){0,6}?.+):$"),),
        detail=(EXCEPTION, _FIRST_LINE), stopped=('" hook',),
    ),
    Format(
        "node --test", "test", runners="node --test", innermost_first=True,
        red=(("# fail |ℹ fail ", r"[#ℹ] fail [1-9]\d*$"),),
        green=(("# fail 0|ℹ fail 0", r"[#ℹ] pass [1-9]\d*\n[#ℹ] fail 0$"),),
        empty=(("# tests 0|ℹ tests 0", r"[#ℹ] tests 0$"),),
        count=r"fail (\d+)",
        failure=(("not ok ", r"not ok \d+ (?:- )?(?P<name>[^#\n]+)$(?!\n(?:.*\n){0,5}failureType: 'subtests)"),
                 ("test at ", rf"test at .*\n✖ (?P<name>.+?){_MILLISECONDS}$")),
        passed=(("\nok ", r"ok \d+ (?:- )?(?P<name>[^#\n]+)$"), ("✔ ", r"✔ (?P<name>.+) \([\d.]+ms\)$")),
        detail=(("error: ", r"error: (?:\|-\n|')(.+?(?::\n\n.+)?)'?$"), EXCEPTION),
    ),
    Format(
        "bun", "test", runners="bun test", detail_is="above", innermost_first=True,
        red=((" fail\n", r"[1-9]\d* fail$"),),
        green=(("\n0 fail", r"[1-9]\d* pass\n(?:\d+ .*\n){0,3}0 fail$"),),
        count=r"(\d+) fail",
        failure=(("(fail) ", r"\(fail\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$"),),
        passed=(("(pass) ", r"\(pass\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$"),),
        detail=(("error: ", r"error: (.+)"), EXCEPTION), values=(_EXPECTED,), stopped=("Unhandled error",),
    ),
    Format(
        "deno", "test", innermost_first=True,
        red=(("FAILED ", r"FAILED \| \d+ passed.*"),),
        green=((" 0 failed", r"ok \| [1-9]\d* passed"),),
        empty=((" 0 passed", r"ok \| 0 passed"),),
        count=r"(\d+) failed",
        failure=((" => ", r"(?P<name>.+) => \S+:\d+:\d+$"),),
        passed=(("... ok (", r"(?P<name>.+) \.\.\. ok \(\d"),),
        detail=(("error: ", r"error: (?!Test failed)(.+)"),),
    ),
    Format(
        "go", "test", runners="go test", per_package=True, innermost_first=True,
        red=(("FAIL\t", r"FAIL\t\S+(?:\t.*| \[build failed\])$"), ("ok  \t", r"ok  \t.*\nFAIL$")),
        green=(("ok  \t", r"ok  \t(?!.*\[no tests to run\]).*"),),
        empty=(("[no test|[setup failed]", r".*\[(?:no tests to run|no test files|setup failed)\]"),),
        failure=(("--- FAIL: ", r"--- FAIL: (?P<name>\S+).*"),),
        passed=(("--- PASS: ", r"--- PASS: (?P<name>\S+)"),),
        section=(("=== ", r"=== (?:RUN|CONT|NAME) +(?P<name>\S+)"),),
        detail=(("panic: ", r"(panic: .*)"), ("Error:  ", r"Error: \s+(.+)"), (".go:", r"(\S+\.go:\d+:.*)")),
        stopped=("panic: ", "[build failed]", "[setup failed]"),
    ),
    Format(
        "cargo", "test", runners="cargo test,cargo nextest", per_package=True, stops_early=True, innermost_first=True,
        red=(("test result: F", r"test result: FAILED\..*"), ("error: ", r"error: (?:doc)?test (?:run )?failed.*")),
        green=(("test result: ok", r"test result: ok\. [1-9]"),
               (" tests run: ", r"Summary \[.*\] [1-9]\d* tests run: (?!.*failed)")),
        empty=(("test result: ok. 0", r"test result: ok\. 0 passed"),),
        failure=(("... FAILED", r"test (?P<name>.+) \.\.\. FAILED(?P<error>)"),
                 (" stdout ----", r"---- (?P<name>.+) stdout ----"),
                 ("FAIL [", r"FAIL \[.*?\] (?:\(.*?\) )?\S+ (?P<name>\S+)$")),
        passed=(("... ok", r"test (?P<name>.+) \.\.\. ok$"),),
        detail=(("panicked at", r"thread '.* panicked at .*:\n(.+)"), EXCEPTION), values=(_SIDES,),
    ),
    Format(
        "gradle", "test", innermost_first=True,
        red=((" completed, ", r"\d+ tests? completed, \d+ failed.*"),),
        count=r"(\d+) failed",
        failure=((" FAILED", r"(?P<name>[\w.$]+ > .+) FAILED$"),),
        passed=((" PASSED", r"(?P<name>[\w.$]+ > .+) PASSED$"),),
        detail=(_FIRST_LINE,),
    ),
    Format(
        "surefire", "test", innermost_first=True,
        red=(("Tests run: ", r"(?:\[\w+\] )?Tests run: \d+, (?!Failures: 0, Errors: 0)Failures.* Skipped: \d+$"),),
        count=r"(?:Failures|Errors): (\d+)",
        failure=(("[ERROR]   ", r"\[ERROR\]   (?P<name>[\w$]+\.[\w$]+)\S*(?: (?:» )?(?P<error>.+))?$"),),
        detail=(_FIRST_LINE,), stopped=(" SKIPPED",),
    ),
    Format(
        "dotnet", "test", runners="dotnet test", per_package=True, innermost_first=True,
        red=(("Failed!|Test Run Failed", r"Failed! +- Failed: .*|Test Run Failed\."),
             ("Test summary: ", r"Test summary: total: \d+, failed: [1-9].*")),
        green=(("Passed!|Test Run Successful", r"Passed! +- Failed: +0|Test Run Successful\."),
               ("Test summary: ", r"Test summary: total: [1-9]\d*, failed: 0")),
        count=r"[Ff]ailed: +(\d+)",
        failure=(("Failed ", r"Failed (?P<name>\S.*) \[[<\d][^\]\n]*\]$"),),
        passed=(("Passed ", r"Passed (?P<name>\S.*) \[[<\d][^\]\n]*\]$"),),
        detail=(("Error Message:", r"Error Message:\n(.+)"),), values=(_EXPECTED,),
    ),
    Format(
        "rspec", "test", runners="rspec", innermost_first=True,
        red=((" example", r"\d+ examples?, (?:[1-9]\d* failures?|.*errors? occurred).*"),),
        green=((" example", r"[1-9]\d* examples?, 0 failures(?!.*occurred)"),),
        empty=(("0 examples", r"0 examples, 0 failures$"),),
        count=r"(\d+) failure",
        failure=(("rspec ", r"rspec \S+ # (?P<name>.+)(?P<error>)"),
                 ("Failure/Error", r"\d+\) (?P<name>.+)$(?=\nFailure/Error)")),
        detail=(("Error:\n", r"([\w:]+Error:\n.+)"), ("Failure/Error", r"Failure/Error: (.+)")),
        values=(_EXPECTED,), stopped=("occurred outside",),
    ),
    Format(
        "minitest", "test", runners="rails test", innermost_first=True,
        red=((" assertions, ", r"\d+ (?:runs|tests), \d+ assertions, (?!0 failures, 0 errors).*"),),
        green=((" assertions, ", r"[1-9]\d* (?:runs|tests), \d+ assertions, 0 failures, 0 errors"),),
        empty=(("0 runs, ", r"0 runs, 0 assertions"),),
        count=r"(\d+) (?:failures|errors)",
        failure=(("Failure:\n|Error:\n", r"(?:\d+\) )?(?:Failure|Error):\n(?P<name>\S+#.+?)(?: \[.*\])?:$"),),
        detail=(_FIRST_LINE,), values=(_EXPECTED,),
    ),
    Format(
        "phpunit", "test", runners="phpunit", innermost_first=True,
        red=(("Assertions: ", r"Tests: \d+, Assertions: \d+, (?:Errors|Failures): .*"),),
        green=(("OK (|OK, but", r"OK \([1-9]\d* tests?, |OK, but "),),
        empty=(("No tests executed", r"No tests executed!"),),
        count=r"(?:Errors|Failures): (\d+)",
        failure=(("There w", r"\d+\) (?P<name>[\w\\]+::\w+(?: with data set (?:#\d+|\".*?\"))?).*"),),
        detail=(_FIRST_LINE,),
    ),
    Format(
        "ctest", "test", runners="ctest",
        red=(("% tests passed", r"\d+% tests passed, [1-9]\d* tests failed.*"),
             ("while running CTest", r"Errors while running CTest")),
        green=(("100% tests passed", r"100% tests passed"),),
        count=r"(\d+) tests failed",
        failure=(("tests FAILED:", r"\d+ - (?P<name>.+) \((?P<error>[A-Z][\w ]+)\)"),
                 ("***", r"\d+/\d+ Test +#\d+: (?P<name>.+?) \.*\*\*\*(?P<error>Failed|Exception|Timeout)")),
        passed=((" Passed ", r"\d+/\d+ Test +#\d+: (?P<name>.+?) \.* +Passed "),),
    ),
    Format(
        "mix", "test", runners="mix test", innermost_first=True,
        red=((" failure", r"(?:\d+ (?:doctests?|propert\w+|tests?), )+[1-9]\d* failures?.*"),),
        green=((" 0 failures", r"(?:[1-9]\d* (?:doctests?|propert\w+|tests?), )+0 failures"),),
        count=r"(\d+) failure",
        failure=((".exs:", r"\d+\) (?:test|doctest|property) (?P<name>.+ \([\w.]+\))\n\S+:\d+$"),),
        detail=(_FIRST_LINE,), values=(_SIDES,), stopped=("--max-failures reached", " invalid"),
    ),
)

DIAGNOSTICS = (
    Format(
        "tsc", "build", runners="tsc,vue-tsc",
        red=(("Found ", r"Found \d+ errors? in (?:\d+ files\.|the same file.*|\S+:\d+)$"),),
        empty=(("error TS", r"error TS(?:5\d{3}|6\d{3}|1800\d).*"),),
        count=r"Found (\d+)",
        failure=(("error TS", r"(?P<file>\S.*?)(?:\(\d+,\d+\):|:\d+:\d+ -) error (?P<code>TS\d+): (?P<error>.*)"),),
    ),
    Format(
        "mypy", "lint", runners="mypy",
        red=(("(checked ", r"Found \d+ errors? in \d+ files? \(checked.*"),),
        green=(("Success: no issues", r"Success: no issues found"),),
        count=r"Found (\d+)",
        failure=((": error: ", r"(?P<file>\S+\.pyi?):\d+(?::\d+)*: error: (?P<error>.*?)(?:  \[(?P<code>\S+)\])?$"),),
        stopped=("prevented further checking",),
    ),
    Format(
        "pyright", "lint", runners="pyright,basedpyright",
        red=((" informations| notes", r"[1-9]\d* errors?, \d+ warnings?, \d+ (?:information|note).*"),),
        green=(("0 errors, ", r"0 errors, \d+ warnings?, \d+ (?:information|note)"),),
        count=r"(\d+) error",
        failure=((" - error: ", r"(?P<file>\S+\.pyi?):\d+:\d+ - error: (?P<error>.*?)"
                  r"(?:(?:\n(?!\S+:\d+:\d+ - ).*){0,6}? \((?P<code>report\w+)\))?$"),),
    ),
    Format(
        "ruff", "lint", runners="ruff check,flake8,pylint",
        red=(("Found ", r"Found \d+ errors?(?: \(\d+ fixed, [1-9]\d* remaining\))?\.$"),),
        green=(("All checks passed!|0 remaining", r"All checks passed!|Found .* fixed, 0 remaining\)"),),
        count=r"(\d+) (?:errors?\.|remaining)",
        failure=(
            (".py:|.pyi:", r"(?P<file>\S+\.pyi?):\d+:\d+: (?P<code>[A-Z]+\d+|invalid-syntax):? (?P<error>.*)"),
            ("\n--> ", r"(?P<code>[A-Z]+\d+|invalid-syntax):? (?P<error>.*)\n--> (?P<label>(?P<file>.+?):\d+:\d+)"),
        ),
    ),
    Format(
        "eslint", "lint", runners="eslint",
        red=((" problem", r"✖ \d+ problems? \([1-9]\d* errors?.*"),),
        count=r"(\d+) error",
        file=(("  error  ", r"(?P<file>\S.*\.\w+)$(?=\n\d+:\d+  )"),),
        failure=(("  error  ", r"\d+:\d+ +error +(?P<error>.+?)(?:  +(?P<code>\S+))?$"),),
    ),
    Format(
        "terraform", "lint", runners="terraform validate,tofu validate", stops_early=True,
        green=(("configuration is valid", r"Success! The configuration is valid"),),
        failure=((".tf line ", r"(?:│ )?Error: (?P<code>(?P<error>.+))\n│?\n(?:│ +)?on (?P<file>\S+) line \d+"),),
    ),
    Format(
        "rustc", "build", runners="cargo test,cargo nextest,cargo build,cargo check,cargo clippy,rustc",
        stops_early=True, per_package=True,
        red=(("could not compile", r"error: could not compile .*"),),
        green=(("Finished ", r"Finished (?!`?test).* target\(s\) in"),),
        failure=(("\n--> ", r"(?P<error>error(?:\[(?P<code>E\d+)\])?: .*)\n--> (?P<label>(?P<file>.+?):\d+:\d+)"),),
    ),
    Format(
        "go build", "build", runners="go test,go build,go vet", stops_early=True,
        failure=((".go:", r"(?:vet: )?(?:\./)?(?P<file>\S+\.go):\d+:\d+: (?P<error>.*)"),),
    ),
    Format(
        "msbuild", "build", runners="dotnet test,dotnet build,msbuild", stops_early=True, per_package=True,
        red=(("Build FAILED.|Build failed with", r"Build FAILED\.|Build failed with \d+ error.*"),),
        green=(("Build succeeded", r"Build succeeded(?:\.$| in | with )"),),
        failure=(("): error ", r"(?P<file>\S.*?)\(\d+,\d+\): error (?P<code>(?!TS)[A-Z]+\d+): (?P<error>.*)"),),
    ),
    Format(  # gcc, clang, javac, swiftc and kotlinc, also as Maven prints them.
        "cc", "build", runners="gcc,g++,clang,clang++,cc,c++,javac", stops_early=True,
        failure=(
            ("error: ", r"(?P<file>[^\s:]+(?<!\.py)(?<!\.pyi)):\d+(?::\d+)?: (?:fatal )?error: (?P<error>.*)"),
            (".java:[", r"\[ERROR\] (?P<file>\S+\.java):\[\d+,\d+\] (?P<error>.*)"),
            ("e: file:", r"e: file://(?P<file>\S+?):\d+:\d+ (?P<error>.*)"),
        ),
    ),
    Format(  # The last word of Gradle, Maven, make and ninja, whatever they ran.
        "build tool", "build", stops_early=True,
        red=(("BUILD FAIL", r"(?:\[INFO\] )?BUILD FAIL(?:URE|ED).*"), ("*** [", r"g?make(?:\[\d+\])?: \*\*\* \[.*"),
             ("ninja: build stopped", r"ninja: build stopped: subcommand failed.*")),
        green=(("BUILD SUCCESS", r"(?:\[INFO\] )?BUILD SUCCESS"),),
    ),
)

# How programs die. `detail` finds the exception.
CRASHES = (
    Format("python", "script", detail_is="last", detail=(_RAISED,)),
    Format("node", "script", innermost_first=True,
           detail=(("\nat ", r"(?:error: |Uncaught )*([\w.$]*(?:Error|Exception)\b.*)(?=\n(?:.*\n){0,12}?at \S)"),)),
    Format("java", "script", innermost_first=True,
           detail=(("Exception in thread|Unhandled exception",
                    r'(?:Exception in thread ".*?"|Unhandled exception\.) (.+)'),)),
    Format("ruby", "script", innermost_first=True, detail=((":in ", r"\S+:\d+:in [`'].*?': (.+ \([\w:]+\))$"),)),
    Format("go", "script", innermost_first=True, detail=(("goroutine ", r"((?:panic|fatal error): .+)"),)),
    Format("rust", "script", innermost_first=True, detail=(("panicked at", r"thread '.* panicked at .*:\n(.+)"),)),
    Format("php", "script", innermost_first=True, detail=((" error: ", r"(?:PHP )?(?:Fatal|Parse) error: +(.+)"),)),
    Format("elixir", "script", innermost_first=True, detail=(("** (", r"\*\* (\([\w.]+Error\) .+)"),)),
)
# fmt: on
