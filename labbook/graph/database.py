"""The Kuzu graph (schema/graph.cypher). It is an index: whenever in doubt, it is built afresh.

One caller at a time, since Kuzu's commits can time out under concurrent readers.
"""

from __future__ import annotations

import importlib.util  # noqa: F401  (kuzu reads Arrow tables through it without importing it)
import logging
import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labbook.base.files import schema_file, signature

Row = tuple[Any, ...]

_log = logging.getLogger(__name__)
_SCHEMA = re.sub(r"//.*", "", schema_file("graph.cypher").read_text("utf-8"))
_COLUMNS = {
    name: [column.split()[:2] for column in columns.split(",")]
    for name, columns in re.findall(r"NODE TABLE (\w+)\((.*)\)", _SCHEMA)
}
_ENDS = {name: (a, b) for name, a, b in re.findall(r"REL TABLE (\w+)\(FROM (\w+) TO (\w+)", _SCHEMA)}
_KEY = {name: columns[0][0] for name, columns in _COLUMNS.items()}
_BULK_FROM = 40
_LEAST_ROOM = 64 << 20


@dataclass
class Rows:
    """Nodes by table and key, with values in the schema's order, and edges as pairs of keys."""

    nodes: defaultdict[str, dict[str, Row]] = field(default_factory=lambda: defaultdict(dict))
    edges: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    def node(self, table: str, *values: Any) -> None:
        self.nodes[table][values[0]] = values


class Graph:
    """Kuzu reports every fault as a RuntimeError, after which the caller should `rebuild`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "graph.kuzu"
        self._seal = folder / "seal"
        self._database: Any = None
        self._connection: Any = None
        self._prepared: dict[str, Any] = {}
        self._size = 0

    def reopen(self, contents: str) -> bool:
        """Open the file only if it was closed cleanly with these contents: a damaged one can crash Kuzu."""
        try:
            if self._seal.read_text("utf-8") != self._seal_for(contents) or not self._has_room():
                return False
            self._seal.unlink()
            self._open(self._file)
        except (OSError, ValueError, RuntimeError):
            return False
        return True

    def rebuild(self, rows: Rows) -> None:
        try:
            self.erase()
            if self._has_room():
                self._folder.mkdir(mode=0o700)
                self._fill(self._file, rows)
            else:
                self._fill(":memory:", rows)
        except (OSError, RuntimeError):
            _log.exception("cannot build the graph on disk, so it is kept in memory")
            self.erase()
            self._fill(":memory:", rows)

    def erase(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self, contents: str = "") -> None:
        """With `contents`, leave a seal that lets the next process reuse the file."""
        if self._database is None:
            return
        database, self._database = self._database, None
        try:
            whole = self.intact()
            self._prepared.clear()
            self._connection.close()
            database.close()
            if contents and whole and self._size:
                self._seal.write_text(self._seal_for(contents), "utf-8")
        except (OSError, RuntimeError):
            _log.exception("the graph did not close cleanly")

    def intact(self) -> bool:
        """Kuzu never shrinks its file, so somebody else did."""
        size = (signature(self._file) or (0, 0))[1]
        self._size = max(size, self._size)
        return size == self._size

    def add(self, rows: Rows) -> None:
        """Insert or update nodes, then add edges."""
        self._run("BEGIN TRANSACTION")
        for table, nodes in rows.nodes.items():
            key, *others = (name for name, _ in _COLUMNS[table])
            assignments = ", ".join(f"n.{name} = $p{at}" for at, name in enumerate(others, 1))
            for row in nodes.values():
                values = {f"p{at}": value for at, value in enumerate(row)}
                self._run(f"MERGE (n:{table} {{{key}: $p0}}) SET {assignments}", **values)
        for table, edges in rows.edges.items():
            self._link(table, edges)
        self._run("COMMIT")

    def set_files(self, files: Sequence[Row], mapping: Sequence[tuple[str, str]]) -> None:
        """Make the CodeFile nodes and MAPS_TO edges exactly these."""
        held = {tuple(row) for row in self._run("MATCH (f:CodeFile) RETURN f.path, f.language, f.sha256")}
        if gone := [row[0] for row in held - set(files)]:
            self._run("MATCH (f:CodeFile) WHERE f.path IN $paths DETACH DELETE f", paths=gone)
        new = [row for row in files if row not in held]
        if len(new) >= _BULK_FROM:
            self._copy("CodeFile", new)
        else:
            for path, language, sha256 in new:
                self._run(
                    "CREATE (:CodeFile {path: $p, language: $l, sha256: $s})", p=path, l=language, s=sha256
                )
        links = {(a, b) for a, b in self._run("MATCH (c)-[:MAPS_TO]->(f) RETURN c.name, f.path")}
        for name, path in links - set(mapping):
            self._run(
                "MATCH (:Component {name: $c})-[m:MAPS_TO]->(:CodeFile {path: $f}) DELETE m", c=name, f=path
            )
        missing = [edge for edge in mapping if edge not in links]
        if len(missing) >= _BULK_FROM:
            self._copy("MAPS_TO", missing)
        else:
            self._link("MAPS_TO", missing)

    def pointing_at(self, edge: str, targets: Sequence[str]) -> list[tuple[str, str]]:
        """The (source, target) keys of the edges that end at any of `targets`."""
        if not targets:
            return []
        source, target = _ENDS[edge]
        query = (
            f"MATCH (b:{target})<-[:{edge}]-(a:{source}) WHERE b.{_KEY[target]} IN $keys "
            f"RETURN a.{_KEY[source]}, b.{_KEY[target]}"
        )
        return [(a, b) for a, b in self._run(query, keys=list(targets))]

    def around(self, table: str, key: str) -> list[tuple[str, bool, str, str]]:
        """Each edge of a node: its kind, whether it leads away, and the other end's table and key."""
        found = []
        for edge, (source, target) in _ENDS.items():
            for away, own, other in ((True, source, target), (False, target, source)):
                if own == table:
                    arrow = f"-[:{edge}]->" if away else f"<-[:{edge}]-"
                    query = f"MATCH (a:{own} {{{_KEY[own]}: $key}}){arrow}(b:{other}) RETURN b.{_KEY[other]}"
                    found += [(edge, away, other, row[0]) for row in self._run(query, key=key)]
        return found

    def edges(self, edge: str) -> list[tuple[str, str]]:
        """All edges of a kind. Chains are walked from these, as a path query silently stops at 30 hops."""
        source, target = _ENDS[edge]
        query = f"MATCH (a:{source})-[:{edge}]->(b:{target}) RETURN a.{_KEY[source]}, b.{_KEY[target]}"
        return [(a, b) for a, b in self._run(query)]

    def counts(self) -> dict[str, int]:
        patterns = {name: f"(n:{name})" for name in _COLUMNS} | {name: f"()-[n:{name}]->()" for name in _ENDS}
        return {
            name: self._run(f"MATCH {pattern} RETURN count(n)")[0][0] for name, pattern in patterns.items()
        }

    def _link(self, table: str, edges: Sequence[tuple[str, str]]) -> None:
        source, target = _ENDS[table]
        match = f"MATCH (a:{source} {{{_KEY[source]}: $a}}), (b:{target} {{{_KEY[target]}: $b}})"
        for a, b in edges:
            self._run(f"{match} CREATE (a)-[:{table}]->(b)", a=a, b=b)

    def _has_room(self) -> bool:
        """Kuzu can abort the process on a full disk, and the journal has the better claim to the rest."""
        return shutil.disk_usage(self._folder.parent).free >= _LEAST_ROOM

    def _seal_for(self, contents: str) -> str:
        return f"{contents}\n{signature(self._file)}\n{_SCHEMA}"

    def _open(self, path: Path | str) -> None:
        import kuzu

        # The default maps 8 TB, which fails under `ulimit -v`.
        sizes = {"buffer_pool_size": 512 << 20, "max_db_size": 1 << 32, "max_num_threads": 1}
        self._database = kuzu.Database(str(path), **sizes)  # type: ignore[arg-type]
        self._connection = kuzu.Connection(self._database)
        self._size = 0
        self.intact()

    def _fill(self, path: Path | str, rows: Rows) -> None:
        self._open(path)
        self._connection.execute(f"BEGIN TRANSACTION; {_SCHEMA} COMMIT;")
        if sum(map(len, rows.nodes.values())) < _BULK_FROM:
            self.add(rows)
            return
        for table, nodes in rows.nodes.items():
            self._copy(table, list(nodes.values()))
        for table, edges in rows.edges.items():
            self._copy(table, edges)

    def _copy(self, table: str, rows: Sequence[Row]) -> None:
        import pyarrow

        if rows:
            columns = {f"c{at}": list(values) for at, values in enumerate(zip(*rows, strict=True))}
            self._connection.execute(f"COPY {table} FROM $rows", {"rows": pyarrow.table(columns)})

    def _run(self, query: str, /, **parameters: Any) -> list[list[Any]]:
        if parameters and query not in self._prepared:
            # Kuzu leaks 46 KB for each parameterised query that was not prepared.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._prepared[query] = self._connection.prepare(query)
        result = self._connection.execute(self._prepared.get(query, query), parameters)
        try:
            rows: list[list[Any]] = result.get_all()
            return rows
        finally:
            result.close()
