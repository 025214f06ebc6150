"""Prints the tables of a claude-labbook database as JSON. It runs in a process that may crash without harm."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import kuzu

_NODES = ("Session", "Trial", "Component", "Decision", "EnvFact")
_EDGES = ("CONTAINS", "MODIFIES", "LED_TO", "APPLIES_TO", "DECIDED_IN", "SUPERSEDES")


def _dump(path: str) -> None:
    database = kuzu.Database(path, buffer_pool_size=512 << 20, max_db_size=1 << 32, max_num_threads=1)
    connection: Any = kuzu.Connection(database)

    def rows(table: str, query: str) -> list[Any]:
        return list(connection.execute(query).get_all()) if table in tables else []

    tables = {name for (name,) in connection.execute("CALL show_tables() RETURN name").get_all()}
    if not tables & set(_NODES):
        raise SystemExit("it has no tables; kuzu.wal may be missing")
    nodes = {
        table: [node for (node,) in rows(table, f"MATCH (n:{table}) RETURN n ORDER BY n.id")]
        for table in _NODES
    }
    edges = {table: sorted(rows(table, f"MATCH (a)-[:`{table}`]->(b) RETURN a.id, b.id")) for table in _EDGES}
    print(json.dumps({"nodes": nodes, "edges": edges}, default=str), flush=True)
    os._exit(0)  # Closing would checkpoint a copy that is about to be deleted.


if __name__ == "__main__":
    _dump(sys.argv[1])
