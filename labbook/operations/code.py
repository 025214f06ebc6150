"""Scanning and searching the work tree's code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from labbook.code.results import Hit, ScanReport
from labbook.notebook.components import parse
from labbook.notebook.text import count, trial_line
from labbook.operations.arguments import FilledText, Name, Names, about
from labbook.operations.context import Context
from labbook.operations.operation import operation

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
    index = context.lab.searches.code.tree(Path(context.project.root))
    report = index.scan(
        force=force, paths=paths, max_file_size_kb=max_file_size_kb, progress=context.progress
    )
    with context.locked():
        context.lab.map_files(context.tree, index)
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

    index = context.lab.searches.code.tree(Path(context.project.root))
    found = index.search(
        query, language=language, path_prefix=path_prefix, limit=limit, progress=context.progress
    )
    paths = list(dict.fromkeys(hit.path for hit in found.hits)) if include_trials else []
    with context.locked():
        context.lab.map_files(context.tree, index)
        return CodeFound(render(query, found, _histories(context, paths)), found.hits)


def _histories(context: Context, paths: list[str]) -> dict[str, str]:
    memory = context.memory
    if not memory.trial_count:
        return {}
    context.tree.follow_renames()
    names = {path: set(memory.components.meaning(path, context.tree, guess=False)) for path in paths}
    # The lookup is generous with short spellings, but here each path is known to be a file's own.
    for path, found in names.items():
        found -= {
            n for n in found if parse(n).path.endswith(f"/{path}") and context.tree.exists(parse(n).path)
        }
    everything = context.history("", list(set().union(*names.values()))).trials
    histories: dict[str, str] = {}
    for path in filter(names.get, paths):
        own = names[path]
        if trials := [each for each in everything if each.component in own or not own.isdisjoint(each.files)]:
            failures = [trial for trial in trials if trial.failed]
            most = _TRIALS_PER_FILE if len(histories) < _FILES_WITH_LINES else 0
            shown = [*failures, *(trial for trial in trials if not trial.failed)][:most]
            head = f"**Trial history:** {count(len(trials), 'trial')}, {len(failures):,} failed"
            head += " (check_before_change has the rest)" if len(shown) < len(trials) else ""
            histories[path] = "\n".join(
                [head, *(trial_line(each, memory, place=False, most=120) for each in shown)]
            )
    return histories
