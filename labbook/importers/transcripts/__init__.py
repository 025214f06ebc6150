"""Imports an agent's past conversations."""
