"""Loads a model off the caller's thread, says how far that is, and tries again after a failure."""

from __future__ import annotations

import os
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from labbook.vectors import gpu

State = Literal["ready", "loading", "downloading", "unavailable"]

_FIRST_RETRY, _LAST_RETRY = 15.0, 900.0


@dataclass(frozen=True)
class ModelStatus:
    name: str
    state: State
    provider: str
    detail: str  # Why the model is unavailable, or why it is not on the GPU.

    def __str__(self) -> str:
        return f"{self.name} is {self.state}" + (f" ({self.detail})" if self.detail else "")


class BackgroundModel(ABC):
    _REMEDY = "labbook install"

    def __init__(self, name: str) -> None:
        self._name = name
        self.downloaded = (0, 0)  # Bytes so far and in all, of the file being fetched.
        self._changed = threading.Condition()
        self._status = ModelStatus(name, "unavailable", "", "not loaded yet")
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
        self.start()
        with self._changed:
            self._changed.wait_for(lambda: self._status.state != "loading", wait)
            return self._status.state == "ready"

    def settle(self, wait: float) -> bool:
        """Wait up to `wait` seconds for the attempt to end, download included. Say if the model is ready."""
        self.start()
        with self._changed:
            self._changed.wait_for(lambda: self._status.state in ("ready", "unavailable"), wait)
            return self._status.state == "ready"

    def status(self) -> ModelStatus:
        return self._status

    @abstractmethod
    def _load(self) -> None:
        """Open the model and announce that it is ready, or raise."""

    def _announce(self, state: State, provider: str = "", detail: str = "") -> None:
        with self._changed:
            self._status = ModelStatus(self._name, state, provider, detail)
            self._changed.notify_all()

    def _downloading(self, done: int, total: int) -> None:
        self.downloaded = (done, total)
        self._announce("downloading")

    def _run(self) -> None:
        try:
            self._load()
        except Exception as error:  # The top of a thread; the libraries below share no error type.
            self._retry_at = time.monotonic() + self._delay
            self._delay = min(self._delay * 2, _LAST_RETRY)
            self._announce("unavailable", detail=f"{brief(error)}; `{self._REMEDY}` tries again")


def start_runtime() -> str:
    """Import ONNX Runtime with its telemetry off. Return why CUDA cannot be used, or ""."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    return gpu.activate()


def brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200].rstrip('.')}"
