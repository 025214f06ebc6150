"""Imports a claude-labbook store."""
