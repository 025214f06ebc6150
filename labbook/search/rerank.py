"""Scores texts against a query by late interaction (ColBERT), for users who switch that on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labbook.errors import StoreError
from labbook.vectors import gpu
from labbook.vectors.loading import BackgroundModel, brief, start_runtime

if TYPE_CHECKING:
    from labbook.vectors.colbert import Model

DEFAULT_MODEL = "answerdotai/answerai-colbert-small-v1"

_LONGEST_TEXT = 1000  # Characters. A search waits for each text that the model has not read before.
_KEPT_TEXTS = 500


class Reranker(BackgroundModel):
    _REMEDY = "labbook install --colbert"

    def __init__(self, model: str = "") -> None:
        super().__init__(model or DEFAULT_MODEL)
        self._model: Model | None = None
        self._tokens_of = lru_cache(_KEPT_TEXTS)(self._read)

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the mean over the query's tokens of the cosine with the text's nearest token."""
        try:
            asked = _units(next(iter(self._loaded().query_embed(_clipped(query)))))
            return [float((asked @ self._tokens_of(_clipped(text)).T).max(axis=1).mean()) for text in texts]
        except Exception as error:  # The libraries below share no error type.
            raise StoreError(brief(error)) from error

    def forget_texts(self) -> None:
        self._tokens_of.cache_clear()

    def _read(self, text: str) -> NDArray[np.float32]:
        return _units(next(iter(self._loaded().embed(text))))

    def _loaded(self) -> Model:
        if self._model is None:
            raise StoreError(f"{self._name} is not loaded")
        return self._model

    def _load(self) -> None:
        start_runtime()
        from labbook.vectors.colbert import open_model

        model = open_model(self._name, self._downloading)
        if np.ndim(next(iter(model.query_embed("warm up")))) != 2:
            raise StoreError("the model gives one vector for a text, not one for each token")
        self._model = model
        self._announce("ready", gpu.CPU)


def _clipped(text: str) -> str:
    return text[:_LONGEST_TEXT].encode("utf-8", "replace").decode()


def _units(rows: ArrayLike) -> NDArray[np.float32]:
    vectors = np.array(rows, np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors
