"""The hook door. Standard library only, and few of its modules: it runs around every tool call."""
