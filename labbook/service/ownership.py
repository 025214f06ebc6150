"""Elects the one process that owns a store, and publishes where it listens."""

from __future__ import annotations

import json
import logging
import os
import shutil
import socket
import stat
import sys
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from labbook import __version__
from labbook.errors import StoreError
from labbook.project import Project
from labbook.redact import redact
from labbook.service import client
from labbook.store.files import append_lines, read_plain, replace_file, signature

_LARGEST_LOG = 1 << 20


class Ownership:
    def __init__(self, store: Path, lock: BaseFileLock) -> None:
        self.store, self._lock = store, lock
        self.token = os.urandom(16).hex()
        self._socket_path: Path | None = None
        address: dict[str, object] = {"store": str(store), "pid": os.getpid(), "version": __version__}
        if sys.platform == "win32":
            self.listener = socket.create_server(("127.0.0.1", 0))
            address["port"] = self.listener.getsockname()[1]
        else:
            self._socket_path = _socket_folder() / f"{os.getpid()}-{os.urandom(4).hex()}.sock"
            self.listener = socket.socket(socket.AF_UNIX)
            self.listener.bind(str(self._socket_path))
            self._socket_path.chmod(0o600)
            self.listener.listen(128)
            address["socket"] = str(self._socket_path)
            _remove_last_socket(store, self._socket_path.parent)
        # Written in place of the last one, so that a full disk still leaves the notebook readable.
        path = store / client.ADDRESS
        with open(
            os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600), "wb"
        ) as file:
            file.write(json.dumps({**address, "token": self.token}).encode())
            file.truncate()
        self._marks = {each: signature(each) for each in (path, self._socket_path) if each}

    @classmethod
    def claim(cls, project: Project) -> Ownership | None:
        store = Path(project.store)
        if not project.common_dir:
            _refuse_links(project)
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(store / "lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        store.chmod(0o700)
        if project.common_dir:
            _move_in(project)
        elif not (store / ".gitignore").exists():
            replace_file(store / ".gitignore", b"*\n")
        return cls(store, lock)

    def holds(self) -> bool:
        """False once the store or the socket has been deleted, moved or replaced."""
        return all((signature(path) or (0,))[0] == (seen or (1,))[0] for path, seen in self._marks.items())

    def take_over_output(self) -> None:
        """Let go of the door's pipe. What is logged from here on is redacted like everything else."""
        null = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(null, descriptor)
        path = self.store / "service.log"
        if (signature(path) or (0, 0))[1] > _LARGEST_LOG:
            path.unlink()
        handler = logging.FileHandler(path, encoding="utf-8", errors="replace", delay=True)
        handler.setFormatter(_Redacting("%(asctime)s %(name)s: %(message)s"))
        logging.basicConfig(handlers=[handler], level=logging.WARNING)

    def stop_listening(self) -> None:
        """The lock goes only with the process."""
        if self._socket_path:
            self._socket_path.unlink(missing_ok=True)
        self.listener.close()


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def _socket_folder() -> Path:
    """Short, since a socket's path is limited to about 100 bytes, and this user's alone."""
    for base in (os.environ.get("XDG_RUNTIME_DIR"), "/tmp", os.environ.get("TMPDIR")):
        if base and len(os.fsencode(base)) < 60:
            folder = Path(base, f"labbook-{os.getuid()}")
            with suppress(OSError):
                folder.mkdir(mode=0o700, exist_ok=True)
                found = folder.lstat()
                if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
                    return folder
    raise StoreError("There is no private folder for the service's socket; set XDG_RUNTIME_DIR to one")


def _remove_last_socket(store: Path, folder: Path) -> None:
    """A service that was killed leaves its socket behind."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        last = json.loads(read_plain(store / client.ADDRESS, 1 << 16) or b"")
        if last["store"] == str(store) and Path(last["socket"]).parent == folder:
            os.unlink(last["socket"])


def _refuse_links(project: Project) -> None:
    if os.path.realpath(project.plain_store) != project.plain_store:
        raise StoreError(f"{project.plain_store} is behind a symbolic link, which labbook does not follow")


def _move_in(project: Project) -> None:
    """Bring over the store that the folder had before `git init`."""
    from labbook.store.git import git_text
    from labbook.store.journal import JOURNAL

    old, new = Path(project.plain_store), Path(project.store)
    if signature(old / JOURNAL) is None or old.resolve() != old:
        return
    # A store that arrived in a commit is a stranger's, and must not become this clone's own.
    if git_text(project.root, "ls-files", "--", ".claude/labbook/store"):
        return
    client.stop(str(old))
    with FileLock(old / "lock", timeout=client.PATIENCE):
        append_lines(new / JOURNAL, read_plain(old / JOURNAL, sys.maxsize) or b"", durable=True, mode=0o600)
        for entry in old.iterdir():
            if entry.name not in ("lock", client.ADDRESS, ".gitignore") and not (new / entry.name).exists():
                shutil.move(entry, new / entry.name)
    shutil.rmtree(old, ignore_errors=True)
    with suppress(OSError):
        old.parent.rmdir()
