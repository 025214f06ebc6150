"""Makes a small store as claude-labbook lays it out: python made_up_store.py FOLDER clean|killed

A killed daemon leaves every row in kuzu.wal, which takes a process that ends without closing the database.
"""

import json
import os
import sys
from pathlib import Path

import kuzu

COLUMNS = {
    "Session": "name description project status started_at resolved_at resolution",
    "Trial": "change_description rationale outcome error_summary key_learning created_at",
    "Component": "name component_type",
    "Decision": "decision rationale created_at",
    "EnvFact": "key value category",
    "CodeFile": "path language",
}


def at(minute):
    return f"2025-06-07T08:{minute:02}:09.250Z"


# Ids count from 1 in each table.
ROWS = {
    "Session": [
        ("Checkout hangs", "Under load", "shop", "resolved", at(0), at(9), "Connections leaked"),
        ("Receipts lose “ø” and 円", "", "shop", "active", at(10), "", ""),
    ],
    "Trial": [
        ("Open 80 connections", "More room", "failure", "Too many clients", "The server caps them", at(1)),
        ("Reconnect on each query", "", "reverted", "Slow handshakes", "", at(2)),
        ("Release after each query", "", "success", "", "", at(3)),
        ("Print “Søren” as Latin-1", "", "partial", "円 became ?", "", at(11)),
    ],
    "Component": [("src/db.py", "file"), ("src/receipt.py", "file")],
    "Decision": [
        ("Hold a connection per request", "Simple", at(4)),
        ("Borrow per query", "Fewer held", at(5)),
    ],
    "EnvFact": [("db_port", "6543", "ports")],
    "CodeFile": [("src/db.py", "python")],
}
EDGES = {
    ("Session", "CONTAINS", "Trial"): [(1, 1), (1, 2), (1, 3), (2, 4)],
    ("Trial", "MODIFIES", "Component"): [(1, 1), (2, 1), (3, 1), (4, 2)],
    ("Trial", "LED_TO", "Trial"): [(1, 2), (2, 3)],
    ("Decision", "APPLIES_TO", "Component"): [(1, 1), (2, 1)],
    ("Decision", "DECIDED_IN", "Session"): [(1, 1), (2, 1)],
    ("Decision", "SUPERSEDES", "Decision"): [(2, 1)],
    ("Component", "MAPS_TO", "CodeFile"): [(1, 1)],
}


def main(root, ending):
    folder = Path(root, ".claude", "labbook")
    folder.mkdir(parents=True)
    counters = {table.lower(): len(rows) for table, rows in ROWS.items()}
    (folder / "id_counters.json").write_text(json.dumps(counters), encoding="utf-8")
    (folder.parent / "experiment_log.md").write_text("# Experiments\n\nCheckout hangs\n", encoding="utf-8")
    database = kuzu.Database(folder / "kuzu", buffer_pool_size=64 << 20, max_db_size=1 << 30)
    with database, kuzu.Connection(database) as old:
        for table, rows in ROWS.items():
            names = COLUMNS[table].split()
            typed, given = (", ".join(map(form.format, names)) for form in ("{0} STRING", "{0}: ${0}"))
            old.execute(f"CREATE NODE TABLE {table}(id INT64, {typed}, PRIMARY KEY(id))")
            for number, row in enumerate(rows, 1):
                old.execute(
                    f"CREATE (:{table} {{id: {number}, {given}}})", dict(zip(names, row, strict=True))
                )
        for (source, edge, target), pairs in EDGES.items():
            old.execute(f"CREATE REL TABLE {edge}(FROM {source} TO {target})")
            for a, b in pairs:
                old.execute(
                    f"MATCH (a:{source} {{id: {a}}}), (b:{target} {{id: {b}}}) CREATE (a)-[:{edge}]->(b)"
                )
        if ending == "killed":
            os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
