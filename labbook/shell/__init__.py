"""Reads a command line and its output. Standard library only."""
