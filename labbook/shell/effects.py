"""Says which steps of a command line may change source files."""

from __future__ import annotations

import os

from labbook.shell.commands import Step, inline_script, operands, script_file

_FILE_TOOLS = ("cp", "mv", "rm", "ln", "tee", "truncate", "rsync", "install")
_EDITORS = ("patch", "apply_patch", "ed", "ex", "tar", "unzip", "black", "isort", "rustfmt", "autopep8")
_GIT = "checkout restore reset revert switch apply am merge rebase pull cherry-pick clean mv rm"
_FIXES = ("--fix", "--write", "--in-place", "--autocorrect", "--updateSnapshot")
_IN_PLACE = ("sed", "perl", "ruby", "clang-format", "yapf", "gofmt", "goimports", "prettier")
_CHANGING_WORDS = ("fmt", "format", "fix", "generate", "codegen", "patch", "apply", "edit", "revert")
_WRITES = (".write(", ".writelines(", ".write_text(", "writeFile", "inplace=True", "shutil.")
_NOT_SOURCE = ("__pycache__", "node_modules", "build", "_build", "dist", "target", "coverage", ".coverage")


def stash_action(step: Step) -> str:
    """Gives "push" for a step that stashes, "pop" for one that brings a stash back, else ""."""
    first, second = [*operands(step), "", ""][:2]
    if (step.program, first) != ("git", "stash") or second in ("list", "show", "drop", "clear", "create"):
        return ""
    return "pop" if second in ("pop", "apply", "branch") else "push"


def may_change_source(step: Step, *, is_check: bool = False) -> bool:
    """Stashes are left to the caller, since a stash with its pop changes nothing. A check's output is no source."""
    name, words, given = step.program, step.words, operands(step)
    if not is_check and any(map(_may_be_source, step.writes)):
        return True
    if name in _FILE_TOOLS:
        return any(map(_may_be_source, given[-1:] if name == "cp" else given))
    if name == "git":
        return bool(given) and given[0] in _GIT.split()
    if not {"--check", "--diff", "--dry-run"}.isdisjoint(words):
        return False
    if name in ("find", "xargs"):
        tidies = "__pycache__" in step.text or ".pyc" in step.text
        return not tidies and not {"-delete", "-i", *_FILE_TOOLS}.isdisjoint(words)
    if name in _EDITORS or not set(_FIXES).isdisjoint(words):
        return True
    if name in _IN_PLACE and any(
        word.startswith(("-i", "-pi", "-Ei", "-ri", "-0pi")) or word == "-w" for word in words
    ):
        return True
    if inline := inline_script(step):
        return any(sign in inline for sign in _WRITES)
    if name in ("echo", "printf", "grep", "rg", "cat", "ls", "cd", "pytest"):
        return False
    task = os.path.basename(script_file(step)) or next((word for word in given if word != "run"), "")
    parts = task.replace("-", "_").replace(".", "_").replace(":", "_").split("_")
    return parts[0] in _CHANGING_WORDS or task.endswith(":fix")


def _may_be_source(path: str) -> bool:
    parts = path.rstrip("/").split("/")
    return not (
        path.startswith("/dev/")
        or os.path.dirname(path) == "/tmp"
        or path.endswith((".log", ".out", ".err", ".pyc", ".bak", ".orig", ".diff", ".patch"))
        or any(part in _NOT_SOURCE or part.endswith("_cache") for part in parts[-2:])
    )
