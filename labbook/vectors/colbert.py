"""Opens a ColBERT model with fastembed. Importing this module imports fastembed and ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from fastembed import LateInteractionTextEmbedding
from fastembed.common.model_description import DenseModelDescription, ModelSource
from fastembed.common.types import NumpyArray
from fastembed.late_interaction.colbert import Colbert

from labbook.errors import InputError
from labbook.vectors import gpu
from labbook.vectors.model_files import fetch, models_folder, weights_in

Model = LateInteractionTextEmbedding | Colbert

_MOST_THREADS = 4


def open_model(name: str, progress: Callable[[int, int], None]) -> Model:
    """`name` is in fastembed's list, and is downloaded if need be, or is a folder's absolute path."""
    cache = models_folder()
    options: dict[str, Any] = {
        "cache_dir": str(cache),
        "threads": min(_MOST_THREADS, os.cpu_count() or 1),
        "providers": [gpu.CPU],
    }
    known = {each["model"].lower(): each for each in LateInteractionTextEmbedding.list_supported_models()}
    if listed := known.get(name.lower()):
        # fastembed's own download hides the cause of a failure, and can end without the weights.
        folder = fetch(
            listed["sources"]["hf"], listed["model_file"], cache, progress, listed["additional_files"]
        )
        return LateInteractionTextEmbedding(name, specific_model_path=str(folder), **options)
    folder = Path(name).expanduser()
    # A relative path would be looked up in the repository, which must not choose the model.
    if not (folder.is_absolute() and folder.is_dir()):
        raise InputError(
            f"{name} is neither a folder's absolute path nor one of fastembed's late-interaction models"
        )
    return _FolderColbert(weights_in(folder), specific_model_path=str(folder), **options)


class _FolderColbert(Colbert):
    """fastembed's class for BERT-based ColBERT, named by an ONNX file in place of a listed model."""

    @classmethod
    def _get_model_description(cls, model_name: str) -> DenseModelDescription:
        return DenseModelDescription(
            model=model_name,
            sources=ModelSource(hf=model_name),
            model_file=model_name,
            description="",
            license="",
            size_in_GB=0,
            dim=0,
        )

    def _preprocess_onnx_input(
        self, onnx_input: dict[str, NumpyArray], is_doc: bool = True, **kwargs: Any
    ) -> dict[str, NumpyArray]:
        """fastembed adds a marker token but no token type for it, which a usual BERT export needs."""
        marked = super()._preprocess_onnx_input(onnx_input, is_doc, **kwargs)
        if "token_type_ids" in marked:
            marked["token_type_ids"] = np.zeros_like(marked["input_ids"])
        return marked
