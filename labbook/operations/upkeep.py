"""The state of the store, and mending it."""

import os
from dataclasses import dataclass

from labbook.notebook.text import count
from labbook.operations.context import Context
from labbook.operations.operation import Done, operation
from labbook.operations.sharing import unshared_records
from labbook.version import __version__


@dataclass(frozen=True)
class ServiceStatus:
    version: str
    project: str
    store: str
    service_pid: int
    sessions: int
    trials: int
    decisions: int
    facts: int
    unknown_records: int  # of a newer format: kept, but skipped
    unshared: int  # records that only `share` will publish, or the next write on their branch
    pending: int  # embeddings still to do
    model: str
    model_state: str
    provider: str
    model_detail: str
    graph: dict[str, int]
    colbert: str  # the reranking model and its state; empty when that is switched off


@operation(read_only=True)
def status(context: Context) -> ServiceStatus:
    """What the store holds, and how far the indexes are."""
    app, store, memory = context.app, context.store, context.memory
    model = app.searches.embedder.status()
    reranker = app.searches.reranker(app.settings())
    return ServiceStatus(
        version=__version__,
        project=context.project.root,
        store=str(store.folder),
        service_pid=os.getpid(),
        sessions=sum(bool(session.id) for session in memory.sessions()),
        trials=len(memory.trials),
        decisions=len(memory.decisions),
        facts=len(memory.facts()),
        unknown_records=sum(not record.kind for record in store.visible.records.values()),
        unshared=len(unshared_records(context)),
        pending=app.searches.pending(),
        model=model.name,
        model_state=model.state,
        provider=model.provider,
        model_detail=model.detail,
        graph=app.queries.counts(),
        colbert=str(reranker.status()) if reranker else "",
    )


@operation(locks_itself=True)
def rebuild(context: Context) -> Done:
    """Build every index again from the records."""
    with context.locked():
        context.app.drop_indexes()
    context.app.graph.catch_up()
    context.app.searches.embedder.start()
    return Done(f"Rebuilt the graph from {count(len(context.memory.records), 'record')}. Embeddings follow.")
