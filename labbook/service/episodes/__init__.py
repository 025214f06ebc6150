"""Episodes: recording them, a model's better summaries, and the chores that learn from them."""

from labbook.service.episodes.recorder import Episodes
from labbook.service.episodes.summaries import EpisodeStatus

__all__ = ["EpisodeStatus", "Episodes"]
