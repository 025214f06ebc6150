"""Looks for what is wrong with the store, the shared files and the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from labbook.base.files import read_plain
from labbook.base.git import git_text
from labbook.notebook.text import count
from labbook.operations.context import Context
from labbook.operations.operation import operation
from labbook.operations.sharing import unshared_records
from labbook.store import shared
from labbook.store.shared_records import MOST_BYTES

_MODEL_PATIENCE = 30.0


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    topic: str
    finding: str
    remedy: str = ""


@operation(read_only=True, locks_itself=True)
def doctor(context: Context, wait_for_model: bool = True) -> list[Finding]:
    """Check the store, the shared files, the settings and the model."""
    embedder = context.app.searches.embedder
    embedder.settle(_MODEL_PATIENCE if wait_for_model else 0)
    with context.locked():
        findings = [*_store(context), *_shared_files(context)]
    for problem in context.tree.settings.problems:
        findings.append(Finding("problem", "settings", problem, "Edit that file."))
    findings += _colbert(context, _MODEL_PATIENCE if wait_for_model else 0)
    model = embedder.status()
    if model.state == "ready":
        return [*findings, Finding("ok", "model", f"{model.name} runs on {model.provider}.")]
    problem = f"{model.name} is {model.state} ({model.detail}), so matching is by keyword only."
    return [
        *findings,
        Finding("problem", "model", problem, "Run `labbook install` with a network connection."),
    ]


def _colbert(context: Context, wait: float) -> Iterator[Finding]:
    if not (reranker := context.app.searches.reranker(context.app.settings())):
        return
    if reranker.settle(wait):
        yield Finding("ok", "colbert", f"{reranker.status()}.")
    else:
        remedy = "Run `labbook install --colbert`, then `labbook stop`; or `labbook install --no-colbert`."
        yield Finding("problem", "colbert", f"{reranker.status()}, so searches are not reranked.", remedy)


def _store(context: Context) -> Iterator[Finding]:
    store, memory = context.store, context.memory
    yield Finding("ok", "store", f"{count(len(store.journal.records), 'record')} in {store.journal.path}.")
    if damage := store.journal.damage:
        found = f"The journal has lines that are skipped, as a crash in mid-write leaves: {'; '.join(damage[:5])}."
        yield Finding("warning", "store", found, "`labbook rebuild` moves them to journal.damaged.")
    for number, records in memory.by_id.items():
        if len(records) > 1:
            found = f"{len(records)} different records have the id #{number}. All are kept; links go to the first."
            yield Finding(
                "problem", "store", found, f"If one is a mistake, delete its line from {shared.RECORDS}."
            )
    if unknown := sum(not record.kind for record in store.visible.records.values()):
        found = f"Kept but skipped, being of an unknown kind or a newer format: {count(unknown, 'record')}."
        yield Finding("warning", "store", found, "Upgrade labbook.")
    in_graph = context.app.queries.counts()["Trial"]
    if in_graph != len(memory.trials):
        found = f"The graph has {in_graph} of {len(memory.trials)} trials."
        yield Finding("problem", "store", found, "Run `labbook rebuild`.")


def _shared_files(context: Context) -> Iterator[Finding]:
    tree, topic = context.tree, "shared files"
    if link := tree.shared.link_in_the_way():
        found = f"{link} is a symbolic link, so memory is not being shared."
        yield Finding("problem", topic, found, "Replace it with a real file or folder.")
        return
    for each in context.store.visible.trees.values():
        if damage := each.shared.damage:
            found = f"{each.root / shared.RECORDS} is damaged: {'; '.join(damage)}. The rest has loaded."
            yield Finding(
                "problem", topic, found, "Run `labbook log --write` there, and mend or delete what it leaves."
            )
        elif each.shared.contents.untidy:
            found = f"{each.root / shared.RECORDS} has duplicate lines or is not plain UTF-8. All has loaded."
            yield Finding("warning", topic, found, "The next write there tidies it.")
    if b"\n<<<<<<< " in b"\n" + (read_plain(tree.root / shared.LOG, MOST_BYTES) or b""):
        yield Finding("problem", topic, f"{shared.LOG} has conflict markers.", "Run `labbook log --write`.")
    if not tree.settings.share:
        yield Finding("ok", topic, "Sharing is switched off in the settings.")
        return
    if not tree.project.git_dir:
        yield Finding(
            "warning", topic, "This is no git repository, so memory is not being shared.", "Run `git init`."
        )
        return
    if git_text(tree.root, "check-ignore", "--", shared.RECORDS, shared.LOG):
        remedy = (
            "Ignore `.claude/*` instead of `.claude/`, and add `!.claude/experiment_log.*` and "
            "`!.claude/.gitattributes`; or set `share = false`."
        )
        yield Finding("problem", topic, "Git ignores the log, so memory is not being shared.", remedy)
        return
    held = tree.shared.contents.records
    yield Finding("ok", topic, f"{count(len(held), 'record')} in {shared.RECORDS}.")
    if held and not git_text(tree.root, "check-attr", "merge", "--", shared.RECORDS).endswith("union"):
        found = f"{shared.RECORDS} lacks merge=union, so branches will conflict in it."
        yield Finding("warning", topic, found, f"Run `labbook log --write`, and commit {shared.ATTRIBUTES}.")
    files = (shared.RECORDS, shared.LOG, shared.ATTRIBUTES)
    if untracked := git_text(tree.root, "ls-files", "--others", "--", *files).split():
        found = f"Git does not track {', '.join(untracked)} yet, so `git commit -a` leaves that out."
        yield Finding("warning", topic, found, f"Run `git add -f {' '.join(untracked)}`.")
    if waiting := unshared_records(context):
        found = f"Known only to this clone: {count(len(waiting), 'record')}."
        yield Finding("warning", topic, found, "`labbook share` lists and publishes them.")
