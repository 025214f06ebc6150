"""Ranks files by a few signals, then picks the chunks that answer within each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labbook.code.content import exact
from labbook.code.query import Query
from labbook.code.snapshot import ASIDE, DOCUMENT, TEST, Snapshot
from labbook.code.terms import Field, lookup
from labbook.code.terms import stem as stem_of
from labbook.syntax.grammars import Definition

Scores = NDArray[np.float64]

# Each signal lies between 0 and 1.
WEIGHTS = {
    "best chunk": 0.25,
    "whole file": 0.10,
    "mentions": 0.25,
    "path": 0.15,
    "file vector": 0.20,
    "chunk vectors": 0.15,
    "definition": 0.10,
}
_ROLE_FACTORS = {TEST: 0.6, ASIDE: 0.65, DOCUMENT: 0.65}
_KIND_WEIGHTS = {"type": 1.0, "function": 0.9, "value": 0.6, "mention": 0.4, "section": 0.2}
_EXACT_SYMBOL = 5.0
_COMPOUND = 0.5
_K1 = 1.2
_NEXT_HIT = 0.8  # Each further hit in one file counts this much of the one before.
_MOST_DEFINITIONS = 300


@dataclass(frozen=True)
class Ranked:
    chunk: int
    score: float
    definition: Definition | None  # Set if the query names something that this chunk defines.


@dataclass(frozen=True)
class Evidence:
    signals: dict[str, Scores]  # For each file.
    chunks: Scores
    definitions: dict[int, tuple[float, Definition]]


def rank(
    snapshot: Snapshot,
    query: Query,
    cosines: tuple[Scores, Scores] | None,
    allowed: NDArray[np.bool_],
    limit: int,
) -> list[Ranked]:
    if (dashed := query.as_dashed_name()) and _is_defined(snapshot, dashed):
        query = dashed
    evidence = gather(snapshot, query, cosines)
    scores = combine(snapshot, query, evidence.signals)
    scores[~allowed | (np.diff(snapshot.starts) == 0)] = 0
    best = [at for at in np.argsort(-scores, kind="stable")[:limit].tolist() if scores[at] > 0]
    ranked = []
    for at in best:
        start = int(snapshot.starts[at])
        inside = evidence.chunks[start : snapshot.starts[at + 1]]
        order = np.argsort(-inside, kind="stable")[:limit].tolist()
        for place, offset in enumerate(order):
            if place and inside[offset] <= 0:
                break
            share = inside[offset] / inside[order[0]] if place else 1.0
            defined = evidence.definitions.get(start + offset)
            score = float(scores[at] * share * _NEXT_HIT**place)
            ranked.append(Ranked(start + offset, score, defined[1] if defined else None))
    return sorted(ranked, key=lambda hit: -hit.score)[:limit]


def combine(snapshot: Snapshot, query: Query, signals: dict[str, Scores]) -> Scores:
    scores = np.zeros(len(snapshot.files))
    for name, signal in signals.items():
        scores += WEIGHTS[name] * signal
    if query.is_symbol:
        scores += _EXACT_SYMBOL * signals["definition"]
    asked_for = {TEST: query.wants_tests, DOCUMENT: query.wants_documents}
    for role, factor in _ROLE_FACTORS.items():
        if not asked_for.get(role):
            scores[snapshot.roles == role] *= factor
    return scores


def gather(snapshot: Snapshot, query: Query, cosines: tuple[Scores, Scores] | None) -> Evidence:
    chunks, signals = _keywords(snapshot, query)
    definitions = _definitions(snapshot, query)
    signals["path"] = _path(snapshot, query)
    signals["definition"] = np.zeros(len(snapshot.files))
    if cosines is not None:
        # A file or chunk with no vector yet gets the score of a coarser signal in its place.
        signals["file vector"] = _blend(_spread(cosines[0]), signals["whole file"])
        best = _spread(_best_per_file(snapshot, cosines[1], np.nan))
        signals["chunk vectors"] = _blend(best, signals["file vector"])
        chunks += _blend(_spread(cosines[1]), chunks)
    # Imports and licence headers repeat a file's words without answering anything.
    chunks[~snapshot.named] *= 0.6
    for chunk, (weight, _) in definitions.items():
        chunks[chunk] += weight * (_EXACT_SYMBOL if query.is_symbol else 0.5)
        at = snapshot.file_of[chunk]
        signals["definition"][at] = max(signals["definition"][at], weight)
    if query.is_symbol:  # The symbol may be a file's name.
        named, _ = lookup(snapshot.path_postings, exact(query.text), Field.DEFINES)
        signals["definition"][named] += 0.1 if signals["definition"].max() > 0.3 else 1.0
        chunks += np.isin(snapshot.file_of, named) & snapshot.named
    return Evidence(signals, chunks, definitions)


def _keywords(snapshot: Snapshot, query: Query) -> tuple[Scores, dict[str, Scores]]:
    """BM25 over chunks and over whole files, and how often a file mentions the query's words.

    BM25 barely tells ten mentions from a hundred, yet that marks the file where a subject lives.
    """
    file_count, chunk_count = len(snapshot.files), len(snapshot.file_of)
    chunk_damping = _damping(snapshot.chunk_lengths, 0.4)
    file_damping = _damping(snapshot.file_lengths, 0.5)
    chunks, files, mentions = np.zeros(chunk_count), np.zeros(file_count), np.zeros(file_count)
    names, covered = np.zeros(chunk_count), np.zeros(chunk_count)
    compound = 3.0 if query.is_symbol else _COMPOUND
    for stem, weight in [*((s, 1.0) for s in query.stems), *((s, compound) for s in query.compounds)]:
        where, counts = lookup(snapshot.chunk_postings, stem, Field.BODY)
        if not len(where):
            continue
        in_chunks = weight * _rarity(len(where), chunk_count)
        chunks[where] += in_chunks * counts / (counts + chunk_damping[where])
        totals = np.bincount(snapshot.file_of[where], counts, file_count)
        in_files = weight * _rarity(np.count_nonzero(totals), file_count)
        files += in_files * totals / (totals + file_damping)
        mentions += in_files * np.log1p(totals)
        where, name_lengths = lookup(snapshot.chunk_postings, stem, Field.NAME)
        names[where] += in_chunks
        covered[where] += 1 / name_lengths
    # A name counts by how much of it the query spells out.
    chunks += 0.5 * names * np.minimum(covered, 1)
    chunks = _scaled(chunks)
    best = _best_per_file(snapshot, chunks, 0)
    return chunks, {"best chunk": best, "whole file": _scaled(files), "mentions": _scaled(mentions)}


def _path(snapshot: Snapshot, query: Query) -> Scores:
    """How much of the query a path holds, counting for more if the query holds all of the file's name."""
    count = len(snapshot.files)
    matched, covered = np.zeros(count), np.zeros(count)
    for stem in query.stems:
        in_name = np.zeros(count)
        # Names abbreviate and inflect: `auth` for authentication, `logger` for log.
        for end in range(3, len(stem)):
            in_name[lookup(snapshot.path_postings, stem[:end], Field.FILE)[0]] = 0.5
        in_name[lookup(snapshot.path_postings, stem, Field.FILE_START)[0]] = 0.5
        in_name[lookup(snapshot.path_postings, stem, Field.FILE)[0]] = 1
        in_path = in_name.copy()
        folders, _ = lookup(snapshot.path_postings, stem, Field.FOLDER)
        in_path[folders] = np.maximum(in_path[folders], 0.5)
        matched += in_path * _rarity(np.count_nonzero(in_path), count)
        covered += in_name
    for stem in query.compounds:
        files, _ = lookup(snapshot.path_postings, stem, Field.FILE)
        matched[files] += _rarity(len(files), count)
        covered[files] += 1
    score = matched * (1 + np.minimum(covered / snapshot.name_lengths, 1)) / 2
    return np.asarray(score / max(score.max(initial=0), _rarity(1, count)))


def _definitions(snapshot: Snapshot, query: Query) -> dict[int, tuple[float, Definition]]:
    """The chunks that define a symbol named in the query, and how closely each fits."""
    found: dict[int, tuple[float, Definition]] = {}
    for owner, name in query.symbols:
        whole = exact(name)
        where, _ = lookup(snapshot.chunk_postings, whole, Field.DEFINES)
        if owner and len(where) > _MOST_DEFINITIONS:
            where = np.intersect1d(where, _mentions(snapshot, owner))
        where = where[np.argsort(snapshot.roles[snapshot.file_of[where]], kind="stable")]
        for number in where[:_MOST_DEFINITIONS].tolist():
            file, chunk = snapshot.chunk(number)
            for definition in file.content.definitions:
                if not chunk.first <= definition.line <= chunk.last or exact(definition.name) != whole:
                    continue
                weight = _KIND_WEIGHTS[definition.kind] * (1 if definition.name == name else 0.4)
                if owner and exact(owner) != exact(definition.owner):
                    weight *= 0.7 if exact(owner) in exact(file.path) else 0.2
                elif not owner and definition.owner:
                    weight *= 0.9
                if number not in found or weight > found[number][0]:
                    found[number] = (weight, definition)
    return found


def _is_defined(snapshot: Snapshot, query: Query) -> bool:
    """Whether code defines the query's one symbol, spelled exactly so."""
    [(_, name)] = query.symbols
    return any(
        found.name == name and found.kind != "section" for _, found in _definitions(snapshot, query).values()
    )


def _mentions(snapshot: Snapshot, name: str) -> NDArray[np.intp]:
    return lookup(snapshot.chunk_postings, stem_of(exact(name)), Field.BODY)[0]


def _rarity(holders: int | np.intp, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _damping(lengths: Scores, strength: float) -> Scores:
    return _K1 * (1 - strength + strength * lengths / max(float(lengths.mean()), 1))


def _scaled(scores: Scores) -> Scores:
    return scores / (scores.max(initial=0) or 1)


def _spread(cosines: Scores) -> Scores:
    """Put the typical cosine at 0 and the best at 1, whatever range the model uses."""
    known = cosines[~np.isnan(cosines)]
    if not len(known):
        return cosines
    # Among a handful of candidates the mean is no measure of what is typical.
    floor = known.sum() / (len(known) + 2)
    return np.asarray(np.maximum(cosines - floor, 0) / max(float(known.max() - floor), 0.05))


def _blend(scores: Scores, stand_in: Scores) -> Scores:
    """Mix `scores` with `stand_in` by the share of them that is known, since the best of a few means little."""
    missing = np.isnan(scores)
    share = 1 - np.count_nonzero(missing) / len(scores)
    return np.asarray(np.where(missing, stand_in, share * scores + (1 - share) * stand_in))


def _best_per_file(snapshot: Snapshot, scores: Scores, default: float) -> Scores:
    best = np.full(len(snapshot.files), default, np.float64)
    filled = np.flatnonzero(np.diff(snapshot.starts))
    best[filled] = np.fmax.reduceat(scores, snapshot.starts[filled])
    return best
