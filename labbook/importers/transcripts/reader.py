"""Reads Claude Code's transcripts as actions. It keeps what the hooks would have kept, and no more."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from labbook.base.redact import redact
from labbook.base.secret_files import is_refused
from labbook.episodes.digest import LONGEST_ITEM, Action, moment
from labbook.shell.outcomes import programs, read_run

_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_NOT_TYPED = ("<command-", "<local-command-", "<task-notification>", "<bash-", "[Request interrupted")
_INSERTED = re.compile(r"(?s)<(system-reminder|ide_\w+)>.*?(?:</\1>|\Z)")
_OUTPUT_EDGE = 30_000
_NAME_PREFIX = 200  # longer folder names are cut and end in a hash


def find_transcripts(folder: Path, roots: Sequence[str]) -> list[list[Path]]:
    """Each conversation's files, its subagents' included. Folder names are ambiguous: `Reader` decides."""
    names = tuple(_folder_name(root)[:_NAME_PREFIX] for root in roots)
    base = folder / "projects" if (folder / "projects").is_dir() else folder
    places = [base, *(each for each in sorted(base.glob("*")) if _folder_name(each.name).startswith(names))]
    files = [file for place in places for file in place.glob("*.jsonl") if file.is_file()]
    # A forked conversation repeats the rows of the one that it came from, so that one is read first.
    files.sort(key=lambda file: (file.stat().st_mtime, file))
    return [[file, *sorted(file.with_suffix("").glob("subagents/*.jsonl"))] for file in files]


def _folder_name(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", path)


class Reader:
    def __init__(self, roots: Sequence[str], pause: Callable[[], None] = lambda: None) -> None:
        self.damaged = 0
        self._roots = sorted(roots, key=len, reverse=True)
        self._pause = pause
        self._seen: set[str] = set()
        self._trees: dict[str, str] = {}

    def read(self, file: Path) -> Iterator[Action]:
        calls: dict[str, dict[str, Any]] = {}
        with file.open("rb") as lines:
            for line in lines:
                self._pause()
                try:
                    row = orjson.loads(line) if line.strip() else {}
                    if row.get("type") in ("user", "assistant"):
                        yield from self._actions(row, calls, file.stem)
                except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
                    self.damaged += 1

    def _actions(self, row: dict[str, Any], calls: dict[str, dict[str, Any]], name: str) -> Iterator[Action]:
        content = row["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if row["type"] == "assistant":
            calls.update((each["id"], each) for each in blocks if each["type"] == "tool_use")
            return
        root, key = self._tree(row["cwd"]), str(row["uuid"])
        if not root or key in self._seen:
            return
        self._seen.add(key)
        branch = row.get("gitBranch") or ""
        common: dict[str, Any] = {
            "at": moment(datetime.fromisoformat(row["timestamp"]).timestamp()),
            "key": key,
            "session": re.sub(r"[^\w-]", "", row.get("sessionId") or name)[:64],
            "root": root,
            "branch": "" if branch == "HEAD" else branch[:200],
        }
        results = [each for each in blocks if each["type"] == "tool_result"]
        for result in results:
            if call := calls.pop(result["tool_use_id"], None):
                yield Action(**common, **self._call(call, result, row, root))
        if not results and not any(map(row.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            text = _INSERTED.sub("", _text(blocks)).strip()
            if text and not text.startswith(_NOT_TYPED):
                yield Action(**common, kind="prompt", subject=redact(text[:100_000])[:LONGEST_ITEM])

    def _call(
        self, call: dict[str, Any], result: dict[str, Any], row: dict[str, Any], root: str
    ) -> dict[str, Any]:
        tool, given = redact(call["name"])[:100], call["input"]
        if tool == "Bash":
            return _command(given["command"], result, row.get("toolUseResult")) or {
                "kind": "tool",
                "names": [tool],
            }
        if tool in _EDIT_TOOLS and not result.get("is_error"):
            path = os.path.realpath(
                os.path.join(row["cwd"], given.get("file_path") or given["notebook_path"])
            )
            relative = path[len(root) + 1 :].replace(os.sep, "/")
            if path.startswith(root + os.sep) and not is_refused(relative):
                return {"kind": "edit", "names": [tool], "subject": relative}
        return {"kind": "tool", "names": [tool]}

    def _tree(self, cwd: str) -> str:
        if cwd not in self._trees:
            folder = Path(os.path.realpath(cwd))
            root = next((each for each in self._roots if folder.is_relative_to(each)), "")
            # A repository inside this one is another project.
            between = (each for each in (folder, *folder.parents) if len(str(each)) > len(root))
            self._trees[cwd] = "" if not root or any((each / ".git").exists() for each in between) else root
        return self._trees[cwd]


def _command(command: str, result: dict[str, Any], details: object) -> dict[str, Any] | None:
    """None for a command that never ran, as when the user refused it."""
    content = result.get("content") or ""
    output = content if isinstance(content, str) else _text(content)
    code: int | None = 0
    if result.get("is_error"):
        head, _, output = output.partition("\n")
        if not (number := head.removeprefix("Exit code ")).isdigit():
            return None
        code = int(number)
    elif isinstance(details, dict):
        output = f"{details.get('stdout', output)}\n{details.get('stderr', '')}"
        code = None if any(map(details.get, ("interrupted", "backgroundTaskId", "timedOutAfterMs"))) else 0
    if len(output) > 2 * _OUTPUT_EDGE:
        output = f"{output[:_OUTPUT_EDGE]}\n{output[-_OUTPUT_EDGE:]}"
    found: dict[str, Any] = {"kind": "command", "names": [redact(each) for each in programs(command)[:8]]}
    if run := read_run(command, output, code):
        found["subject"] = redact(run.command)[:400]
        if run.outcome in ("passed", "failed"):
            found |= {"outcome": run.outcome, "error": redact(run.error)[:400]}
    return found


def _text(blocks: list[dict[str, Any]]) -> str:
    return "\n".join(each["text"] for each in blocks if each["type"] == "text")
