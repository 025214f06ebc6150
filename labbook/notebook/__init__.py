"""The rules for sessions, trials, decisions and facts. Nothing here does I/O of its own."""
