"""Episodes: importing past ones, and the upkeep that learns from them."""

from pathlib import Path

from labbook.episodes.chores import Round
from labbook.episodes.summaries import EpisodeStatus
from labbook.importers import transcripts
from labbook.operations.context import Context
from labbook.operations.operation import operation


@operation(locks_itself=True)
def import_transcripts(context: Context, folder: str) -> transcripts.TranscriptsImported:
    """Turn this project's conversations in Claude Code's folder into private episodes."""
    with context.locked():
        writer = context.writer.quiet()
    place = Path(context.project.root, folder)
    return transcripts.import_transcripts(writer, context.app.episodes, place, context.progress)


@operation(read_only=True)
def episode_status(context: Context) -> EpisodeStatus:
    """The open episodes' events, and the model's queue."""
    return context.app.episodes.status()


@operation(locks_itself=True)
def run_upkeep(context: Context, close_episodes: bool = False) -> Round:
    """Do a round of upkeep now. With `close_episodes`, open episodes do not wait for their pause."""
    with context.locked():
        context.app.episodes.close(context.writer, everything=close_episodes)
    return context.app.episodes.chores.run(context.writer)
