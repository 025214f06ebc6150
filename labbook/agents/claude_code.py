"""Reduces a hook's payload to the little that is worth keeping."""

from __future__ import annotations

import os

from labbook.base.project import Project, work_tree_around
from labbook.base.redact import redact
from labbook.base.secret_files import is_refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_MOST_LINES = 600
_MOST_CHARACTERS = 60_000
_OUTPUT_EDGE = 30_000
_LONGEST_PROMPT = 2000


def place_of(path: object, cwd: object, project: Project) -> tuple[Project, str]:
    """The work tree that a file is in, and its path there; "" if it is outside or may hold secrets."""
    if not isinstance(path, str) or not path:
        return project, ""
    given = os.path.join(cwd if isinstance(cwd, str) else project.root, path)
    real = os.path.realpath(given)
    for root in sorted(project.work_trees(), key=len, reverse=True):
        if real.startswith(root + os.sep):
            relative = real[len(root) + 1 :].replace(os.sep, "/")
            ours = relative.startswith((".git/", ".claude/experiment_log", ".claude/labbook/"))
            hidden = ours or is_refused(relative) or is_refused(os.path.basename(given))
            return project if root == project.root else Project(root), "" if hidden else relative
    return project, ""


def prompt_event(prompt: str) -> dict[str, Any]:
    """Cut short only once it is redacted, since half of a secret is no longer known as one."""
    if len(prompt) > _MOST_CHARACTERS:
        prompt = prompt[:_MOST_CHARACTERS].rsplit(None, 1)[0] if prompt[:_MOST_CHARACTERS].strip() else ""
    return {"text": redact(prompt)[:_LONGEST_PROMPT]}


def branch_of(project: Project) -> str:
    """The service may take an event in long after a checkout. "" where git's file names no branch."""
    try:
        with open(os.path.join(project.git_dir, "HEAD") if project.git_dir else "", "rb") as file:
            name = file.readline(1000).decode("utf-8", "replace").partition("ref: refs/heads/")[2].strip()
    except OSError:
        return ""
    return "" if name == ".invalid" else name


def edit_event(payload: dict[str, Any]) -> dict[str, Any]:
    given, response = payload["tool_input"], payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    patch = [[f"@{each['oldStart']}", *each["lines"]] for each in response.get("structuredPatch") or ()]
    if not patch and "content" in given and not response.get("originalFile"):
        patch = [["+" + line for line in given["content"].splitlines()]]
    elif not patch:
        patch = [
            ["-" + line for line in each["old_string"].splitlines()]
            + ["+" + line for line in each["new_string"].splitlines()]
            for each in given.get("edits") or [given]
            if "old_string" in each
        ]
    lines = [line for hunk in patch for line in hunk]
    if len(lines) > _MOST_LINES or sum(map(len, lines)) > _MOST_CHARACTERS:
        return {"patch": []}
    if original := response.get("originalFile"):
        # Part of a key is as secret as the whole, and the lines that mark it may lie outside the patch.
        if "PRIVATE KEY" in original:
            return {"patch": []}
        # In a short or rewritten file the patch would be the whole original.
        whole = max(2, len(original.splitlines()))
        if sum(line[:1] in " -" for line in lines) >= whole:
            patch = [_without_context(hunk) for hunk in patch]
        if sum(line[:1] in " -" for hunk in patch for line in hunk) >= whole:
            patch = []
    return {"patch": [_redacted(hunk) for hunk in patch]}


def _without_context(hunk: list[str]) -> list[str]:
    changed = [at for at, line in enumerate(hunk) if line[:1] in "+-"]
    if not changed or hunk[0][:1] != "@":
        return hunk
    return [f"@{int(hunk[0][1:]) + changed[0] - 1}", *hunk[changed[0] : changed[-1] + 1]]


def _redacted(hunk: list[str]) -> list[str]:
    safe = redact("\n".join(line[1:].replace("\n", " ") for line in hunk)).split("\n")
    return [line[:1] + text for line, text in zip(hunk, safe, strict=False)]


def command_event(payload: dict[str, Any], project: Project) -> dict[str, Any]:
    """Only what a check found is kept: other commands and their output can hold anything at all."""
    from labbook.shell.commands import folders_of_checks
    from labbook.shell.outcomes import programs, read_run

    command, response = payload["tool_input"]["command"], payload.get("tool_response") or {}
    code: int | None = 0
    if "error" in payload:
        head, _, output = payload["error"].partition("\n")
        number = head.removeprefix("Exit code ")
        code = int(number) if number.isdigit() and not payload.get("is_interrupt") else None
    else:
        output = f"{response.get('stdout', '')}\n{response.get('stderr', '')}"
        if response.get("interrupted") or response.get("backgroundTaskId") or response.get("timedOutAfterMs"):
            code = None
    if len(output) > 2 * _OUTPUT_EDGE:
        output = f"{output[:_OUTPUT_EDGE]}\n{output[-_OUTPUT_EDGE:]}"
    event: dict[str, Any] = {"programs": [redact(each) for each in programs(command)[:8]]}
    if run := read_run(command, output, code):
        if whole := response.get("persistedOutputPath"):
            run = read_run(command, f"{output}\n{_end_of(whole)}", code) or run
        folders = folders_of_checks(command, payload.get("cwd") or project.root)
        if all(_is_elsewhere(folder, project) for folder in folders):
            run.outcome, run.error = "unknown", ""
        found = {"runner": run.runner, "command": run.command, "outcome": run.outcome, "error": run.error}
        event["run"] = {name: redact(text)[:400] for name, text in found.items()}
    return event


def _is_elsewhere(folder: str, project: Project) -> bool:
    """Whether it is in another work tree. A submodule or its parent may well test this one's code."""
    other = work_tree_around(os.path.realpath(folder))
    if other is None or other.root == project.root:
        return False
    outer, inner = sorted((other.root, project.root), key=len)
    return other.common_dir == project.common_dir or not inner.startswith(outer + os.sep)


def _end_of(path: str) -> str:
    """A long output reaches the hook without its end, where the verdict is."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _OUTPUT_EDGE))
        return file.read().decode("utf-8", "replace")
