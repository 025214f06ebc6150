"""The one process that owns a clone's store, and the client that reaches it."""
