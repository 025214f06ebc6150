"""Finds records by their meaning and their words."""
