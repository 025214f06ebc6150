"""Stretches of work: the action log, summaries, and what upkeep learns from them."""
