"""Runs git. labbook only ever reads a repository."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def run_git(root: str | Path, *arguments: str, feed: bytes = b"", timeout: float = 60) -> bytes:
    """Git's output, or nothing if it failed or is not installed."""
    # A door started by a git hook would otherwise point the service at that hook's index for good.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "CONFIG" in k}
    environment["GIT_NO_LAZY_FETCH"] = "1"  # A partial clone would go to the network for old files.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), *arguments]
    try:
        done = subprocess.run(command, input=feed, capture_output=True, env=environment, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return b""
    return done.stdout if done.returncode == 0 else b""


def git_text(root: str | Path, *arguments: str) -> str:
    return run_git(root, *arguments).decode("utf-8", "replace").strip()
