"""Turns text into vectors with fastembed, loading the model off the caller's thread."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from labbook.errors import StoreError
from labbook.vectors import gpu, malloc

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
State = Literal["ready", "loading", "downloading", "unavailable"]

_INT8 = "onnx/model_quantized.onnx"
_FP32 = "onnx/model.onnx"
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = ("special_tokens_map.json", "1_Pooling/config.json")
_CHECKSUMS = "checksums.json"
_GPU_BATCH = 64
_LONGEST_TEXT = 4000  # The model reads 512 tokens; tokenising the rest would only cost time.
_FIRST_RETRY, _LAST_RETRY = 15.0, 900.0
_IDLE_SECONDS = 30.0
_REGISTRY_LOCK = threading.Lock()


@dataclass(frozen=True)
class ModelStatus:
    name: str
    state: State
    provider: str
    detail: str  # Why the model is unavailable, or why it is not on the GPU.


def models_folder() -> Path:
    return user_cache_path("labbook") / "models"


class Embedder:
    """The embedding model: the default MiniLM, a fastembed or Hugging Face name, or a folder."""

    def __init__(self, model: str | None = None) -> None:
        self._name = model or DEFAULT_MODEL
        place = Path(self._name).expanduser()
        self._folder = place.resolve() if model and place.is_dir() else None
        # The int8 and fp32 weights of one model give comparable vectors, so they share an identity.
        self.identity = _folder_identity(self._folder) if self._folder else self._name
        self.batch_size = 1
        self.downloaded = (0, 0)  # Bytes so far and in all, of the file being fetched.
        self.cache = models_folder()
        self._changed = threading.Condition()
        self._status = ModelStatus(self._name, "unavailable", "", "not loaded yet")
        self._model: TextEmbedding | None = None
        self._reopen: Callable[[], TextEmbedding] | None = None
        self._used_at = 0.0
        self._retry_at = 0.0
        self._delay = _FIRST_RETRY

    def start(self) -> None:
        """Begin loading, unless that is done, under way, or failed a moment ago."""
        with self._changed:
            if self._status.state != "unavailable" or time.monotonic() < self._retry_at:
                return
            self._announce("loading")
        threading.Thread(target=self._run, name="labbook-model", daemon=True).start()

    def ready(self, wait: float = 0) -> bool:
        """Wait up to `wait` seconds for a load from disk, but never for a download."""
        if self._awake() is None:
            self.start()
            with self._changed:
                self._changed.wait_for(lambda: self._status.state != "loading", wait)
        return self._model is not None

    def settle(self, wait: float) -> bool:
        """Wait up to `wait` seconds for the attempt to end, download included. Say if the model is ready."""
        self.start()
        with self._changed:
            self._changed.wait_for(lambda: self._status.state in ("ready", "unavailable"), wait)
        return self._awake() is not None

    def status(self) -> ModelStatus:
        return self._status

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text. Runs on the calling thread, so callers never queue."""
        if (model := self._awake()) is None:
            raise StoreError(f"The embedding model is {self._status.state}. Run `labbook install`.")
        if not texts:
            return np.empty((0, 0), np.float32)
        clean = [text[:_LONGEST_TEXT].encode("utf-8", "replace").decode() for text in texts]
        # On the CPU single texts are fastest, and an int8 vector would vary with its batch neighbours.
        size = self.batch_size
        rows = [row for at in range(0, len(clean), size) for row in model.embed(clean[at : at + size])]
        vectors = np.array(rows, dtype=np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def _awake(self) -> TextEmbedding | None:
        """The model, opened again if it was released while idle."""
        with self._changed:
            self._used_at = time.monotonic()
            if self._model is None and self._reopen and self._status.state == "ready":
                try:
                    self._hold(self._reopen(), self._status.provider)
                except Exception as error:  # Its files are gone, say. The next `start` fetches them again.
                    self._announce("unavailable", detail=_brief(error))
            return self._model

    def _hold(self, model: TextEmbedding, provider: str) -> None:
        self._model, self._used_at = model, time.monotonic()
        # Only the default model on the CPU is known to open again well within a hook's deadline.
        if self._name == DEFAULT_MODEL and provider == gpu.CPU:
            threading.Thread(target=self._release_when_idle, name="labbook-model-idle", daemon=True).start()

    def _release_when_idle(self) -> None:
        with self._changed:
            while (left := self._used_at + _IDLE_SECONDS - time.monotonic()) > 0:
                self._changed.wait(left)
            self._model = None
        malloc.trim()

    def _announce(self, state: State, provider: str = "", detail: str = "") -> None:
        with self._changed:
            self._status = ModelStatus(self._name, state, provider, detail)
            self._changed.notify_all()

    def _downloading(self, done: int, total: int) -> None:
        self.downloaded = (done, total)
        self._announce("downloading")

    def _run(self) -> None:
        try:
            model, provider, detail = self._load()
        except Exception as error:  # The top of a thread; the libraries below share no error type.
            self._retry_at = time.monotonic() + self._delay
            self._delay = min(self._delay * 2, _LAST_RETRY)
            self._announce("unavailable", detail=f"{_brief(error)}; `labbook install` tries again")
            return
        with self._changed:
            self.batch_size = _GPU_BATCH if provider == gpu.CUDA else 1
            self._hold(model, provider)
            self._announce("ready", provider, detail)
        malloc.trim()

    def _load(self) -> tuple[TextEmbedding, str, str]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        problem = gpu.activate()
        if not problem:
            try:
                model = self._open(gpu.CUDA)
                if gpu.CUDA in model.model.model.get_providers():  # type: ignore[attr-defined]
                    return model, gpu.CUDA, ""
                problem = "CUDA did not start; check that the NVIDIA driver fits onnxruntime-gpu"
            except Exception as error:
                problem = f"CUDA did not start ({_brief(error)})"
        return self._open(gpu.CPU), gpu.CPU, problem

    def _open(self, provider: str) -> TextEmbedding:
        folder, weights = self._folder, _FP32
        if folder:
            weights = _weights_in(folder)
        elif self._name == DEFAULT_MODEL or not _in_catalogue(self._name):
            weights = _INT8 if self._name == DEFAULT_MODEL and provider == gpu.CPU else _FP32
            folder = _fetch(self._name, weights, self.cache, self._downloading)
        name = _register(folder, weights) if folder else self._name
        from fastembed import TextEmbedding

        def load(offline: bool) -> TextEmbedding:
            # With one thread there is no pool to spin; parallel work comes from the callers' threads.
            model = TextEmbedding(
                name,
                cache_dir=str(self.cache),
                threads=1,
                providers=[provider],
                specific_model_path=str(folder) if folder else None,
                local_files_only=offline,
            )
            list(model.embed(["warm up"]))
            return model

        self._reopen = lambda: load(offline=True)
        try:
            return load(offline=True)
        except ValueError:
            if folder:
                raise
        self._announce("downloading")
        return load(offline=False)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200].rstrip('.')}"


def _folder_identity(folder: Path) -> str:
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in _onnx_files(folder)]
    return f"{folder.name}@{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}"


def _onnx_files(folder: Path) -> list[Path]:
    found = [file for pattern in ("*.onnx", "onnx/*.onnx") for file in folder.glob(pattern) if file.is_file()]
    return sorted(found, key=lambda file: (file.name != "model.onnx", file))


def _weights_in(folder: Path) -> str:
    if files := _onnx_files(folder):
        return files[0].relative_to(folder).as_posix()
    raise StoreError(f"{folder} holds no .onnx file")


def _in_catalogue(name: str) -> bool:
    from fastembed import TextEmbedding

    return any(known["model"].lower() == name.lower() for known in TextEmbedding.list_supported_models())


def _register(folder: Path, weights: str) -> str:
    """Describe a folder's model to fastembed, and return the name that it then goes by."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = f"labbook/{hashlib.sha256(os.fsencode(folder / weights)).hexdigest()[:16]}"
    pooling = folder / "1_Pooling" / "config.json"
    first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    with _REGISTRY_LOCK:
        if not _in_catalogue(name):
            TextEmbedding.add_custom_model(
                name,
                pooling=PoolingType.CLS if first_token else PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=name),
                dim=json.loads((folder / "config.json").read_bytes()).get("hidden_size", 0),
                model_file=weights,
            )
    return name


def _fetch(repository: str, weights: str, cache: Path, progress: Callable[[int, int], None]) -> Path:
    """Return a folder with the whole model. It appears by one rename, and is checked on every load."""
    folder = cache / re.sub(r"[^\w.-]+", "--", f"{repository}/{Path(weights).stem}")
    if _is_intact(folder):
        return folder
    progress(0, 0)
    from filelock import FileLock
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils.tqdm import tqdm

    class Reporter(tqdm):
        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(int(self.n), int(self.total or 0))

    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if _is_intact(folder):
            return folder
        staged = Path(f"{folder}.partial")
        shutil.rmtree(staged, ignore_errors=True)
        checksums = {}
        for name in (*_NEEDED, *_OPTIONAL, weights):
            if repository == DEFAULT_MODEL and name.startswith("1_Pooling"):
                continue
            try:
                hf_hub_download(repository, name, local_dir=staged, tqdm_class=Reporter)
            except RemoteEntryNotFoundError:
                if name not in _OPTIONAL:
                    raise
            else:
                checksums[name] = _sha256(staged / name)
        (staged / _CHECKSUMS).write_text(json.dumps(checksums), encoding="utf-8")
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    return folder


def _is_intact(folder: Path) -> bool:
    try:
        checksums = dict(json.loads((folder / _CHECKSUMS).read_bytes()))
        return bool(checksums) and all(_sha256(folder / name) == sum_ for name, sum_ in checksums.items())
    except (OSError, ValueError, TypeError):
        return False


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
