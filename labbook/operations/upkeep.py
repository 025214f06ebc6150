"""The state of the store, and mending it."""

import os
from dataclasses import dataclass

from labbook import __version__
from labbook.notebook.text import count
from labbook.operations.context import Context
from labbook.operations.operation import Done, operation
from labbook.operations.sharing import unshared_records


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


@operation(read_only=True)
def status(context: Context) -> ServiceStatus:
    """What the store holds, and how far the indexes are."""
    lab, memory = context.lab, context.memory
    model = lab.searches.embedder.status()
    return ServiceStatus(
        version=__version__,
        project=context.project.root,
        store=str(lab.store),
        service_pid=os.getpid(),
        sessions=sum(bool(work.id) for work in memory.sessions()),
        trials=memory.trial_count,
        decisions=len(memory.decisions),
        facts=len(memory.facts()),
        unknown_records=sum(not record.kind for record in lab.visible.records.values()),
        unshared=len(unshared_records(context)),
        pending=lab.searches.pending(),
        model=model.name,
        model_state=model.state,
        provider=model.provider,
        model_detail=model.detail,
        graph=lab.graph.read(memory, lambda graph: graph.counts()),
    )


@operation()
def rebuild(context: Context) -> Done:
    """Build every index again from the records."""
    context.lab.rebuild()
    context.lab.searches.embedder.start()
    return Done(f"Rebuilt the graph from {count(len(context.memory.records), 'record')}. Embeddings follow.")
