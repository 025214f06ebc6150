"""The one process that owns a store: its election, its socket and its background jobs."""
