"""Scanning and searching the work tree's code."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from labbook.code.results import Hit, ScanReport
from labbook.errors import InputError
from labbook.notebook.text import count, trial_line
from labbook.operations.arguments import FilledText, Name, Names, about
from labbook.operations.context import Context
from labbook.operations.operation import operation

if TYPE_CHECKING:
    from labbook.code.index import CodeIndex

_TRIALS_PER_FILE = 3
_FILES_WITH_LINES = 10


@dataclass(frozen=True)
class CodeFound:
    text: str
    hits: tuple[Hit, ...]


@operation(tools="core", locks_itself=True)
def scan_codebase(
    context: Context,
    force: Annotated[bool, about("Redo unchanged files too")] = False,
    paths: Annotated[Names | None, about("Files or folders; default: all")] = None,
    max_file_size_kb: int = 100,
) -> ScanReport:
    """Index the project's code; only changed files are redone. search_code does this by itself, so
    call it only to index ahead of time or to take in larger files."""
    if max_file_size_kb < 1:
        name = context.advice.name_of("max_file_size_kb")
        raise InputError(f"{name} is {max_file_size_kb}. Give 1 or more; the default is 100.")
    index = context.app.searches.code.tree(Path(context.project.root))
    report = index.scan(
        force=force, paths=paths, max_file_size_kb=max_file_size_kb, progress=context.progress
    )
    _map_files(context, index)
    return report


@operation(tools="core", read_only=True, locks_itself=True)
def search_code(
    context: Context,
    query: Annotated[FilledText, about("A symbol, or what the code does")],
    language: Name = "",
    path_prefix: Name = "",
    limit: Annotated[int, Field(ge=1)] = 10,
    include_trials: bool = True,
) -> CodeFound:
    """Find code by meaning or by name when you do not know where it is. Each hit gives the lines, and
    what was already tried in that file."""
    from labbook.code.answer import render

    index = context.app.searches.code.tree(Path(context.project.root))
    found = index.search(
        query, language=language, path_prefix=path_prefix, limit=limit, progress=context.progress
    )
    paths = list(dict.fromkeys(hit.path for hit in found.hits)) if include_trials else []
    _map_files(context, index)
    with context.locked():
        context.app.map_files(context.tree, index)  # Another work tree may have been mapped in between.
        return CodeFound(render(query, found, _histories(context, paths)), found.hits)


def _map_files(context: Context, index: "CodeIndex") -> None:
    with context.locked():
        context.app.map_files(context.tree, index)
    context.app.graph.catch_up()


def _histories(context: Context, paths: list[str]) -> dict[str, str]:
    memory, by_path = context.memory, context.app.queries.trials_of_files(paths)
    histories: dict[str, str] = {}
    for path in filter(by_path.get, paths):
        trials = sorted(by_path[path], key=lambda trial: (not trial.failed, -trial.tick))
        shown = trials[: _TRIALS_PER_FILE if len(histories) < _FILES_WITH_LINES else 0]
        head = f"**Trial history:** {count(len(trials), 'trial')}, {sum(each.failed for each in trials):,} failed"
        head += " (check_before_change has the rest)" if len(shown) < len(trials) else ""
        histories[path] = "\n".join(
            [head, *(trial_line(each, memory, place=False, most=120) for each in shown)]
        )
    return histories
