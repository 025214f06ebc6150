"""What a scan and a search return."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ScanReport:
    files_indexed: int  # New or changed.
    files_skipped: int  # Unchanged, too large, or not text.
    files_removed: int
    total_chunks: int  # Of the files indexed by this scan.
    files_in_index: int
    chunks_in_index: int
    embeddings_pending: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Hit:
    path: str
    first: int
    last: int
    symbol: str
    language: str
    score: float
    text: str
    focus: int | None = None  # The line to keep in view, if the query named a definition.


@dataclass(frozen=True)
class Found:
    hits: tuple[Hit, ...]
    notes: tuple[str, ...] = ()
