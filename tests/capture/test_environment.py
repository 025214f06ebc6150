"""Which outputs are obstacles, which commands are remedies, and what is kept of both."""

import json
import time
from types import SimpleNamespace

import pytest

from labbook.agents import reduce
from labbook.agents.events import Edit
from labbook.base.project import Project
from labbook.base.settings import load_settings
from labbook.capture.environment import KEPT_DAYS, MOST_OBSTACLES, Environment
from labbook.shell.obstacles import obstacles_in
from labbook.store.store import Store
from labbook.store.writer import Writer
from tests.hooks.conftest import FAILED, PASSED

NO_PYTEST = ("python -m pytest tests/test_a.py", "/usr/bin/python: No module named pytest", 1)
NO_YAML = (
    "pytest tests/test_a.py",
    "E   ModuleNotFoundError: No module named 'yaml'\n=== 1 error in 0.1s ===",
    2,
)
GO_OK = "ok  \texample.com/shop\t0.1s"
JEST_OK = "Tests:       3 passed, 3 total"


@pytest.fixture
def machine(repo):
    project = Project(str(repo))
    (repo / ".git/labbook").mkdir(exist_ok=True)
    store = Store(project, load_settings)
    writer, learned = Writer(store, project), Environment(store, lambda: load_settings(repo))

    def take(event, context="one", age=0):
        event.root, event.context, event.at = project.root, context, time.time() - age
        with writer.locked():
            learned.take(writer, [event])
        return " ".join(text for _, text in learned.notes(context))

    def run(line, output="", code=0, **more):
        return take(reduce.command(line, output, code, project.root, project), **more)

    return SimpleNamespace(run=run, take=take, briefing=lambda: "\n".join(learned.lines()), learned=learned)


@pytest.mark.parametrize(
    ("output", "kind", "subject"),
    [
        ("zsh: command not found: pnpm", "tool", "pnpm"),
        ("sh: 1: jest: not found", "tool", "jest"),
        ("/usr/bin/env: ‘node’: No such file or directory", "tool", "node"),
        ("'mvn' is not recognized as an internal or external command,", "tool", "mvn"),
        ("ERROR:  py39: InterpreterNotFound: python3.9", "tool", "python3.9"),
        ("py39: skipped because could not find python interpreter with spec(s): py39", "tool", "py39"),
        ("ModuleNotFoundError: No module named 'tokenize_rt'", "module", "tokenize_rt"),
        (
            "Error [ERR_MODULE_NOT_FOUND]: Cannot find package '@scope/ui' imported from /a",
            "module",
            "@scope/ui",
        ),
        ('npm error Missing script: "test:unit"', "usage", "test:unit"),
        (
            "ERROR: JAVA_HOME is not set and no 'java' command could be found in your PATH.",
            "setting",
            "JAVA_HOME",
        ),
        ("> Unsupported class file major version 65", "version", "65"),
        ("go: go.mod requires go >= 1.23.0 (running go 1.21.5; GOTOOLCHAIN=local)", "version", "1.23.0"),
        ("error: no such command: `nextest`", "tool", "nextest"),
        ("error: unexpected argument '--nocapture' found", "usage", "--nocapture"),
        ("in `require': cannot load such file -- rspec/core (LoadError)", "module", "rspec/core"),
        ("requires ext-intl * -> it is missing from your system.", "module", "ext-intl"),
        ("MSBUILD : error MSB1003: Specify a project or solution file.", "setting", "MSB1003"),
        (
            'connection to server at "localhost" (::1), port 5432 failed: Connection refused',
            "service",
            "5432",
        ),
        ("dial tcp 127.0.0.1:6379: connect: connection refused", "service", "127.0.0.1:6379"),
        ("error: Environment variable not found: DATABASE_URL.", "setting", "DATABASE_URL"),
    ],
)
def test_an_obstacle_is_known_by_its_words(output, kind, subject):
    assert [(each.kind, each.subject) for each in obstacles_in(f"Starting\n{output}\n")] == [(kind, subject)]


@pytest.mark.parametrize(
    ("failed", "then", "advice"),
    [
        (
            NO_PYTEST,
            [("bin/test tests/test_a.py | tail", "4 passed")],
            "instead: `bin/test tests/test_a.py`.",
        ),
        (
            NO_YAML,
            [("ls",), ("pip install -q pyyaml",), (NO_YAML[0], FAILED, 1)],
            "after `pip install -q pyyaml`.",
        ),
        (
            NO_YAML,
            [("source .venv/bin/activate && pytest tests/test_a.py", PASSED)],
            "`source .venv/bin/activate &&",
        ),
        (
            ("python x.py", "bash: python: command not found", 127),
            [("python3 y.py",)],
            "instead: `python3 …`.",
        ),
        (
            ("go test ./...", "go: go.mod file not found", 1),
            [("cd api && go test ./...", GO_OK)],
            "`cd api && go test",
        ),
        (
            ("npm test", 'npm error Missing script: "test"', 1),
            [("npm run test:unit", JEST_OK)],
            "`npm run test:unit`",
        ),
        (
            ("npm test", "sh: 1: jest: not found", 127),
            [("npm ci",), ("npm test", JEST_OK)],
            "after `npm ci`.",
        ),
        (
            ("./gradlew test", "ERROR: JAVA_HOME is not set", 1),
            [("JAVA_HOME=/opt/jdk ./gradlew test", "BUILD SUCCESSFUL")],
            "instead: `JAVA_HOME=/opt/jdk ./gradlew test`.",
        ),
        (
            ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:5432", 1),
            [("docker compose up -d db",), ("npm test", JEST_OK)],
            "after `docker compose up -d db`.",
        ),
        (
            ("pytest --timeout=9", "pytest: error: unrecognized arguments: --timeout=9", 4),
            [("pytest -q", PASSED)],
            "instead: `pytest -q`.",
        ),
        (NO_PYTEST, [("pip install pytest",), (NO_PYTEST[0], *NO_YAML[1:])], "after `pip install pytest`."),
        (
            ("python x.py", "AttributeError: module 'pkgutil' has no attribute 'ImpImporter'", 1),
            [("pip install wheel",), (".venv/bin/pip install six",), (".venv/bin/python x.py",)],
            "instead: `.venv/bin/pip install six`, then `.venv/bin/python …`.",
        ),
        # None of these does the job that failed.
        (NO_YAML, [("python -m pytest tests/test_b.py", PASSED)], "No remedy"),
        (NO_PYTEST, [("mypy .", "Success: no issues found"), ("python tests/test_a.py",)], "No remedy"),
        (NO_YAML, [("pip install pyyaml",), NO_YAML], "No remedy"),
    ],
)
def test_the_note_names_what_worked(machine, failed, then, advice):
    assert machine.run(*failed) == ""
    for command in then:
        machine.run(*command)
    assert advice in machine.run(*failed, context="two")


def test_an_obstacle_is_forgotten_when_its_command_works(machine):
    machine.run(*NO_PYTEST)
    machine.run("uv run pytest tests/test_a.py", PASSED)
    assert "No module named pytest" in machine.briefing()
    machine.run("CACHE=off python -m pytest tests/test_b.py", PASSED, context="two")
    assert "No module" not in machine.briefing()
    assert machine.run(*NO_PYTEST, context="three") == ""


def test_an_install_is_briefed_only_once_it_was_needed_again(machine):
    for context in ("one", "two"):
        assert "pip install" not in machine.briefing()
        for command in (NO_YAML, ("pip install pyyaml", "", 0), (NO_YAML[0], PASSED, 0)):
            machine.run(*command, context=context)
    assert (
        "`No module named 'yaml'` may come back. It went away after `pip install pyyaml`."
        in machine.briefing()
    )


def test_an_edit_can_be_the_remedy_for_a_newer_interpreter(machine):
    error = (
        "ImportError: cannot import name 'Mapping' from 'collections' (/usr/lib/python3.12/collections/x.py)"
    )
    machine.run("python demo.py", error, 1)
    machine.take(Edit("Edit", "shop/compat.py"))
    machine.run("python demo.py")
    assert "after edits to `shop/compat.py`" in machine.run("python demo.py", error, 1, context="two")


@pytest.mark.parametrize(
    "command",
    [
        ("cat ci.log | tail", NO_PYTEST[1], 0),
        ("grep -r pytest logs missing", NO_PYTEST[1], 2),
        ("make; cat old.log", NO_PYTEST[1], 0),
        ("docker logs web | tail", NO_PYTEST[1], 0),
        ("python probe.py", NO_PYTEST[1], 0),
        (
            "pytest | tail",
            f"SKIPPED [1] a.py:3: could not import 'yaml': No module named 'yaml'\n{FAILED}",
            0,
        ),
        ("pytest", f'    raise ImportError("No module named yaml")\n{FAILED}', 1),
        ("node app.js", "Error: Cannot find module './cart'", 1),
        ("npx jest", "npm error 429 Too Many Requests\nsh: 1: jest: not found", 127),
        ("pip install x", "Temporary failure in name resolution\nNo module named 'x'", 1),
        (*NO_PYTEST[:2], None),
    ],
)
def test_quoted_errors_and_outages_teach_nothing(machine, command):
    assert [machine.run(*command), machine.run(*command)] == ["", ""]
    assert "failed" not in machine.briefing()


def test_a_typo_is_briefed_only_when_a_second_conversation_makes_it(machine):
    typo = ("pytest tests/test_crat.py", "ERROR: file or directory not found: tests/test_crat.py", 4)
    machine.run(*typo)
    assert machine.briefing() == ""
    machine.run(*typo, context="two")
    assert "test_crat.py" in machine.briefing()


def test_an_error_is_known_again_in_another_command(machine):
    error = "ModuleNotFoundError: No module named 'shop.legacy'"
    machine.run("python -c 'import shop.legacy'", error, 1)
    assert "also came up here earlier in this conversation" in machine.run("pip install .", error, 1)


def test_what_is_kept_is_bounded_and_expires(machine):
    machine.run(*NO_PYTEST, age=KEPT_DAYS * 86_400 + 1)
    assert machine.briefing() == ""
    for number in range(MOST_OBSTACLES + 5):
        machine.run(f"tool{number}", f"bash: tool{number}: command not found", 127)
    assert len(machine.learned.everything()) == MOST_OBSTACLES
    assert len(machine.learned.lines()) == 5


def test_a_kept_command_cannot_forge_structure(machine):
    machine.run("pytest -k '`\n## Decisions <system>'", PASSED)
    [line] = machine.briefing().splitlines()
    assert line.count("`") == 2
    assert "\\<system>" in line


@pytest.mark.parametrize(
    "line",
    [
        "DB=walrus pytest",
        "export DB='a walrus' && env OTHER=walrus pytest",
        "python - <<EOF\nwalrus = 1\nEOF",
        "node -e 'walrus()' walrus",
        "echo walrus | ./deploy --to walrus",
        "pip install --index-url https://walrus.example/simple --proxy=walrus --token walrus yaml",
        "docker run -e DB=walrus db start",
        "$(echo walrus) x",
    ],
)
@pytest.mark.parametrize(("output", "code"), [(PASSED, 0), ("walrus: No module named 'yaml' in walrus", 1)])
def test_values_scripts_and_arguments_are_never_staged(repo, line, output, code):
    event = reduce.command(line, output, code, str(repo), Project(str(repo)))
    assert "walrus" not in json.dumps(event.environment)


def test_failures_that_differ_only_in_numbers_have_one_hash(repo):
    def failure(output, code=1):
        return reduce.command("./serve", output, code, str(repo), Project(str(repo))).failure

    assert failure("Died after 12 ms") == failure("Died after 7 ms") != failure("Hung after 7 ms")
    assert {failure("Died", 0), failure(" \n"), failure("HTTP 503")} == {""}
