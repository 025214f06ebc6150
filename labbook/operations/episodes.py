"""Episodes: importing past ones, and the upkeep that learns from them."""

from pathlib import Path

from labbook.episodes.chores import Round
from labbook.episodes.summaries import EpisodeStatus
from labbook.importers.transcripts import episodes as transcripts
from labbook.operations.context import Context
from labbook.operations.operation import operation


@operation(locks_itself=True)
def import_transcripts(context: Context, folder: str) -> transcripts.TranscriptsImported:
    """Turn this project's conversations in Claude Code's folder into private episodes."""
    return transcripts.import_transcripts(context, Path(context.project.root, folder))


@operation(read_only=True)
def episode_status(context: Context) -> EpisodeStatus:
    """The open episodes' events, and the model's queue."""
    return context.lab.episodes.status()


@operation(locks_itself=True)
def run_upkeep(context: Context, close_episodes: bool = False) -> Round:
    """Do a round of upkeep now. With `close_episodes`, open episodes do not wait for their pause."""
    with context.locked():
        context.lab.episodes.close(context, everything=close_episodes)
    return context.lab.episodes.chores.run(context)
