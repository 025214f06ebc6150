"""Splits a shell command line into the programs that it runs, and knows which of them check code.

The hook imports this, so it uses nothing heavier than `re` and compiles a pattern only when it is needed.
"""

from __future__ import annotations

import os
import re

_TOKEN = (
    r"(?s)(?P<skip>[ \t\r]+|\\\n|#[^\n]*)"
    r"|(?P<redirect>\d{0,2}(?:<<<|<<-?|>>|[<>]&?)|&>>?)"
    r"|(?P<joint>&&|\|\||\|&?|[;&\n()])"
    r"""|(?P<word>(?:\\.?|'[^']*+'?|"(?:\\.|[^"\\])*+"?|`[^`]*+`?"""
    r"""|\$\((?:[^()]|\([^()]*+\))*+\)?|=\([^()]*+\)|[^ \t\r\n;&|()<>])++)"""
)


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_KEYWORDS = _set("if then elif else do while until ! {")
_NOT_PROGRAMS = _set("fi done esac } for case select function [ [[")
# Programs that start another program, each with its options that take a value.
_LAUNCHERS = {
    "env": "-u -C",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "gtimeout": "-s -k",
    "nice": "-n",
    "sudo": "-u -g",
    "nohup": "",
    "exec": "",
    "stdbuf": "",
    "xvfb-run": "-s",
    "cross-env": "",
    "npx": "-p --package",
    "bunx": "-p --package",
    "uvx": "--from --with -p --python",
    "uv run": "--with --with-requirements --extra --group --package --project --directory --env-file -p --python",
    "poetry run": "",
    "pipenv run": "",
    "pipx run": "--spec",
    "pdm run": "",
    "hatch run": "",
    "pixi run": "-e",
    "conda run": "-n -p --name --prefix",
    "mamba run": "-n -p --name --prefix",
    "micromamba run": "-n -p --name --prefix",
    "coverage run": "--source --rcfile --omit --include",
    "bundle exec": "",
    "npm exec": "-w --workspace",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn exec": "",
}
_SHELLS = _set("sh bash zsh dash")
_INTERPRETERS = _SHELLS | _set("python node ruby perl php tsx ts-node")
_PACKAGERS = _set("npm pnpm yarn bun")
_CHECKERS = _set(
    "pytest unittest nose2 tox nox mypy pyright basedpyright jest vitest mocha ava tsc vue-tsc rspec ctest"
    " phpunit pest bats ninja xcodebuild msbuild javac rustc gcc g++ clang clang++ cc c++"
)
_CHECKING = {
    "go": "test build vet",
    "cargo": "test t build b check c clippy nextest",
    "dotnet": "test build",
    "swift": "test build",
    "zig": "test build",
    "deno": "test check",
    "mix": "test compile",
    "dart": "test analyze",
    "flutter": "test analyze build",
    "bazel": "test build",
    "meson": "test compile",
    "stack": "test build",
    "cabal": "test build",
    "rails": "test",
    "hatch": "test",
    "playwright": "test",
    "next": "build",
    "vite": "build",
    "ng": "test build",
    "ty": "check",
}
_TASK_RUNNERS = _set("make just task rake gradle mvn sbt composer turbo nx")
_ALIASES = {"py.test": "pytest", "gradlew": "gradle", "mvnw": "mvn", "gmake": "make", "pip3": "pip"}
_CHECK_WORDS = _set(
    "test tests spec specs check checks typecheck types build compile verify ci e2e unit integration"
    " runtests unittest unittests pytest mypy tsc jest vitest"
)
_CHORE_WORDS = _set(
    "clean watch serve format fmt gen generate setup seed deploy docker install data fixtures"
)
_ONLY_ASKS = _set(
    "--version --help -h --collect-only --co --fixtures --markers --listTests --showConfig --list -list"
    " --init --dry-run --just-print --watch --watchAll"
)
# A subcommand is named only if it is listed here, since any other word may be private.
_SUBCOMMANDS = _set(
    "add am apply bench bisect blame branch build check checkout cherry-pick ci clean clippy clone commit"
    " compose config diff exec fetch fmt format generate get grep init install log merge mod mv pip pr publish"
    " pull push rebase remove reset restore revert rm run show start stash status switch sync tag test"
    " uninstall update vet worktree"
)
_HAVE_SUBCOMMANDS = _PACKAGERS | _set("git hg jj gh docker kubectl pip uv poetry ruff") | frozenset(_CHECKING)
_VALUED = _set("-C --git-dir --work-tree --prefix --cwd --dir --filter -F --workspace --directory -f --file")

_STASH_ACTIONS = _set("pop apply drop list show clear branch")
_POLLERS = _set(
    "sleep wait watch curl wget http nc ncat ping dig nslookup pg_isready mysqladmin redis-cli kubectl"
    " wait-on wait-for-it journalctl systemctl ps pgrep lsof ss netstat squeue nvidia-smi aws gcloud az"
)
_POLLING = {"gh": "run pr api workflow", "glab": "ci", "docker": "ps logs inspect wait", "helm": "status"}


class Step:
    """One simple command. `joint` is the operator after it, and `words` start at the real program."""

    __slots__ = ("joint", "program", "text", "words")

    def __init__(self, words: list[str], text: str, joint: str) -> None:
        self.words, self.text, self.joint = words, text, joint
        self.program = _name(words[0]) if words else ""


def steps(command: str, depth: int = 0) -> list[Step]:
    """The simple commands of a line, in order, without redirections, heredocs and comments."""
    found: list[Step] = []
    token = re.compile(_TOKEN)
    raw: list[str] = []
    heredocs: list[str] = []
    redirect, position = "", 0
    command = _without_quoted_heredocs(command) + "\n\n"
    while match := token.match(command, position):
        kind, text, position = match.lastgroup, match[0], match.end()
        if kind == "redirect":
            redirect = text.lstrip("0123456789")
        elif kind == "word":
            if redirect in ("<<", "<<-"):
                heredocs.append(_unquote(text))
            elif not redirect:
                raw.append(text)
            redirect = ""
        elif kind == "joint":
            joint = {"\n": ";", "|&": "|", "(": ";", ")": ";"}.get(text, text)
            if raw == ["}"] or (not raw and text not in "\n()"):
                if found:  # The operator follows a group, so it applies to the group's last command.
                    found[-1].joint = joint
            elif raw:
                found += _expand(raw, joint, depth)
            raw, redirect = [], ""
            if text == "\n":
                for mark in heredocs:
                    position = _after_heredoc(command, position, mark)
                heredocs = []
    return found


def programs(command: str) -> list[str]:
    """The programs that a line runs, each with its subcommand: `["git commit", "pytest"]`."""
    names = []
    for step in steps(command):
        name = step.program
        if name in _NOT_PROGRAMS or not re.fullmatch(r"\w[\w.+-]{0,39}", name):
            continue
        first, second = [*_operands(step), "", ""][:2]
        if (name, first) == ("git", "stash") and second in _STASH_ACTIONS:
            names.append(f"git stash {second}")
            continue
        names.append(f"{name} {first}" if name in _HAVE_SUBCOMMANDS and first in _SUBCOMMANDS else name)
    return list(dict.fromkeys(names))


def is_polling(command: str) -> bool:
    """Whether a line waits for something outside, so that running it again unchanged makes sense."""
    for step in steps(command):
        name = {"podman": "docker", "docker-compose": "docker"}.get(step.program, step.program)
        action = next((word for word in _operands(step) if word != "compose"), "")
        follows = name == "tail" and not {"-f", "-F", "--follow"}.isdisjoint(step.words)
        if name in _POLLERS or follows or action in _POLLING.get(name, "").split():
            return True
    return False


def folders_of_checks(command: str, start: str) -> list[str]:
    """Where a line runs each of its checks, as far as its `cd`s tell."""
    found, folder = [], start
    for step in steps(command):
        if step.program in ("cd", "pushd"):
            target = _operands(step)
            folder = os.path.join(folder, os.path.expanduser(target[0])) if target else start
        elif runner(step):
            found.append(folder)
        elif step.program == "popd" or ")" in command:  # A subshell may have ended, and its `cd` with it.
            folder = start
    return found


def runner(step: Step) -> str | None:
    """The family of a step that tests, builds or checks types, else None."""
    name, words = step.program, step.words
    if not name or not _ONLY_ASKS.isdisjoint(words) or (name in ("pytest", "mypy") and "-V" in words):
        return None
    operands = _operands(step)
    first = operands[0] if operands else ""
    if name in _CHECKERS:
        asks = name in ("tsc", "vue-tsc", "vitest", "gcc", "clang") and words[1:] in (
            ["-v"],
            ["list"],
            ["-w"],
        )
        return None if asks else name
    if name in _CHECKING:
        if first not in _CHECKING[name].split():
            return None
        return f"{name} { ({'t': 'test', 'b': 'build', 'c': 'check'}.get(first, first)) }"
    if name in _PACKAGERS:
        if first == "workspace":
            operands = operands[2:]
        if operands[:1] in (["run"], ["run-script"]):
            operands = operands[1:]
        elif first == "ci":  # `npm ci` installs packages.
            return None
        script = "test" if operands[:1] == ["t"] else "".join(operands[:1])
        return f"{name} {script}" if _names_a_check(script) else None
    if name in _TASK_RUNNERS:
        targets = [word for word in operands if "=" not in word and not word.isdigit() and "$" not in word]
        if name == "make" and not {"-n", "-v", "-q", "-p"}.isdisjoint(words):
            return None
        builds = ("all", "package", "assemble", "install" if name == "mvn" else "all")
        by_default = not targets and name in ("make", "rake")
        return name if by_default or any(each in builds or _names_a_check(each) for each in targets) else None
    if name == "cmake":
        return name if "--build" in words else None
    if name == "node" and "--test" in words:
        return "node --test"
    script = words[0] if "/" in words[0] or "." in name else ""
    if name in _INTERPRETERS:
        script = "" if not {"-c", "-e", "-", "-n"}.isdisjoint(words[1:2]) else first
        operands = operands[1:]
    script = script.rpartition("/")[2]
    if script in ("manage.py", "setup.py", "artisan"):
        return f"{script} test" if operands[:1] == ["test"] else None
    return (
        script
        if _names_a_check(script, is_file=True) and words[0] not in ("/usr/bin/test", "/bin/test")
        else None
    )


def _names_a_check(name: str, *, is_file: bool = False) -> bool:
    if not name:
        return False
    parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name)}
    if ("test" in parts and name.startswith("test_")) or name.rpartition(".")[0].endswith(("_test", ".test")):
        return True
    # build.sh checks the code, but build_index.py and check_db.py are the project's own programs.
    own = parts - _CHECK_WORDS - {"run", "all", name.rpartition(".")[2]}
    if is_file and own and parts.isdisjoint(("test", "tests", "spec", "specs")):
        return False
    return not parts.isdisjoint(_CHECK_WORDS) and parts.isdisjoint(_CHORE_WORDS)


def _operands(step: Step) -> list[str]:
    valued = _VALUED | {"git": {"-c"}, "npm": {"-w"}, "python": {"-W", "-X"}}.get(step.program, set())
    words = step.words
    return [
        word
        for before, word in zip(words, words[1:], strict=False)  # noqa: RUF007
        if before not in valued and not word.startswith(("-", "+"))
    ]


def _expand(raw: list[str], joint: str, depth: int) -> list[Step]:
    start = 0
    while start < len(raw) and raw[start] in _KEYWORDS:
        start += 1
    if not {"if", "elif", "while", "until", "!"}.isdisjoint(raw[:start]):
        joint = "||"  # Its status does not reach the end of the line, as before `||`.
    words = _launched([_unquote(word) for word in raw[start:]])
    if not words:
        return []
    if _name(words[0]) in _SHELLS and depth < 3:
        for index, word in enumerate(words[1:-1], 1):
            if word.startswith("-") and word.endswith("c") and not word.startswith("--"):
                inner = steps(words[index + 1], depth + 1)
                if inner:
                    inner[-1].joint = joint
                return inner
    # Assignments are left out of the text, since they often hold secrets.
    return [Step(words, " ".join(word for word in raw[start:] if not _is_setting(word, words)), joint)]


def _is_setting(word: str, words: list[str]) -> bool:
    return _assigns(word) and _unquote(word) not in words[:100]


def _assigns(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def _launched(words: list[str]) -> list[str]:
    """Drops assignments and launchers such as `timeout 60`, `uv run` and `python -m`."""
    at = 0
    while at < len(words):
        name = _name(words[at])
        following = words[at + 1] if at + 1 < len(words) else ""
        launcher = name if name in _LAUNCHERS else f"{name} {following}"
        if _assigns(words[at]):
            at += 1
        elif launcher in _LAUNCHERS:
            at += len(launcher.split())
            valued = _LAUNCHERS[launcher].split()
            while at < len(words) and words[at].startswith("-"):
                at += 2 if words[at] in valued else 1
            at += name in ("timeout", "gtimeout")
        elif name in _PACKAGERS and following in _CHECKERS:
            at += 1
        elif name == "python":
            option = at + 1
            while (
                option < len(words)
                and words[option].startswith("-")
                and words[option] not in ("-m", "-c", "-")
            ):
                option += 2 if words[option] in ("-W", "-X") else 1
            if words[option : option + 1] != ["-m"]:
                break
            at = option + 1
        else:
            break
    return words[at:]


def _name(word: str) -> str:
    name = word.rpartition("/")[2].removesuffix(".exe").partition("@")[0]
    return "python" if name.rstrip("0123456789.") in ("python", "pypy", "py") else _ALIASES.get(name, name)


def _unquote(word: str) -> str:
    if "'" not in word and '"' not in word and "\\" not in word:
        return word
    return re.sub(
        r"""(?s)'([^']*+)'?|"((?:\\.|[^"\\])*+)"?|\\(.)""",
        lambda part: part[1] or part[3] or (part[2] or "").replace('\\"', '"'),
        word,
    )


def _without_quoted_heredocs(command: str) -> str:
    """Empties `"$(cat <<EOF ...)"`, as in a commit message, where a stray quote would pass prose as commands."""
    kept, position = [], 0
    while (start := command.find("$(cat <<", position)) >= 0 and (end := command.find("\n", start)) >= 0:
        kept.append(command[position:start] + "$(")
        mark = "".join(command[start + len("$(cat <<") : end].lstrip("-").split()[:1])
        position = _after_heredoc(command, end + 1, _unquote(mark))
    return "".join(kept) + command[position:]


def _after_heredoc(command: str, position: int, mark: str) -> int:
    while (end := command.find("\n", position)) >= 0:
        line, position = command[position:end], end + 1
        if line.strip() == mark:
            return position
    return len(command)
