"""Keeps the GPU build of ONNX Runtime in a folder of its own, and decides whether to use it.

onnxruntime and onnxruntime-gpu unpack into the same package folder, and fastembed requires the first,
so installing the second beside it silently leaves the CPU build in charge.
"""

from __future__ import annotations

import ctypes
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from labbook.errors import LabbookError

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
REQUIREMENT = "onnxruntime-gpu[cuda,cudnn]>=1.21,<2"


def folder() -> Path:
    """Where the GPU build lives. A wheel fits one Python version only."""
    return user_cache_path("labbook") / "gpu" / str(sys.implementation.cache_tag)


def is_installed() -> bool:
    return (folder() / "onnxruntime" / "__init__.py").is_file()


def activate() -> str:
    """Import ONNX Runtime, the GPU build if there is one. Return why CUDA cannot be used, or ""."""
    problem = "the GPU build is not installed; `labbook install --gpu` sets it up"
    if is_installed() and "onnxruntime" not in sys.modules:
        sys.path.insert(0, str(folder()))
        try:
            importlib.import_module("onnxruntime")
        except Exception as error:
            problem = f"the GPU build does not load ({error}); run `labbook install --gpu` again"
            sys.path.remove(str(folder()))
            for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
                del sys.modules[name]
    if CUDA not in importlib.import_module("onnxruntime").get_available_providers():
        return problem
    return _driver_problem()


def _driver_problem() -> str:
    """The GPU build lists CUDA as available on any machine, so ask the driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "the GPU build is loaded, but no NVIDIA driver was found"
    count = ctypes.c_int(0)
    code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if code or not count.value:
        return f"the GPU build is loaded, but the NVIDIA driver offers no device (CUDA status {code})"
    return ""


def install(requirement: str = REQUIREMENT) -> Path:
    """Install the GPU build with its CUDA libraries. A failure leaves any earlier install as it was."""
    if sys.platform == "darwin":
        raise LabbookError("There is no CUDA for macOS. Run `labbook install` without --gpu.")
    target = folder()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        staged = Path(scratch, "new")
        command = [*_installer(), "--target", str(staged), requirement]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise LabbookError(
                f"Installing {requirement} failed:\n{done.stderr.strip()[-1500:]}\n"
                "Fix that and run `labbook install --gpu` again. Embedding still works on the CPU."
            )
        # The folder goes first on sys.path, where its numpy and the like would shadow labbook's own.
        for entry in staged.iterdir():
            if not entry.name.startswith(("onnxruntime", "nvidia")):
                entry.rename(Path(scratch, f"unused-{entry.name}"))
        if target.exists():
            target.rename(Path(scratch, "old"))
        staged.rename(target)
    return target


def _installer() -> list[str]:
    """Environments made by uv or pipx have no pip of their own."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    if pip := shutil.which("pip3") or shutil.which("pip"):
        return [pip, "--python", sys.executable, "install"]
    raise LabbookError("Neither pip nor uv was found. Install one, then run `labbook install --gpu` again.")
