"""Reaches a clone's service, and starts it if need be. Standard library only, as hooks use it.

The wire is one JSON object a line. A request is answered by any number of `progress` lines and then
one with `result` or `error`.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import time

from labbook import errors
from labbook.base.project import Project
from labbook.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Progress = Callable[[int, int], None]

ADDRESS = "service.json"
PATIENCE = 30.0
# The service reports progress or answers well within this; silence for longer means that it hangs.
_SILENCE = 180.0
_UNREACHABLE_AFTER = 12.0
_TRIES = 12


class Connection:
    def __init__(self, address: dict[str, Any], timeout: float) -> None:
        self.address = address
        local = "socket" in address
        self._socket = socket.socket(socket.AF_UNIX if local else socket.AF_INET)
        self._socket.settimeout(timeout)
        try:
            self._socket.connect(address["socket"] if local else ("127.0.0.1", address["port"]))
        except OSError:
            self._socket.close()
            raise
        self._lines = self._socket.makefile("rb")

    def ask(
        self, request: dict[str, Any], timeout: float, progress: Progress | None = None
    ) -> dict[str, Any]:
        self._socket.settimeout(timeout)
        self._socket.sendall(json.dumps({**request, "token": self.address["token"]}).encode() + b"\n")
        while (line := self._lines.readline()).endswith(b"\n"):
            reply: dict[str, Any] = json.loads(line)
            if "progress" not in reply:
                return reply
            if progress:
                progress(*reply["progress"])
        raise ConnectionResetError("the service went away")

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


def connect(store: str, timeout: float = 5.0) -> Connection | None:
    """A connection to the running service, or None."""
    address = _address(store)
    try:
        # A copy of a clone holds the original's address.
        return Connection(address, timeout) if address["store"] == store else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _address(store: str) -> Any:
    """Empty while a service is leaving."""
    try:
        with open(os.path.join(store, ADDRESS), "rb") as file:
            return json.loads(file.read(1 << 16))
    except (OSError, ValueError):
        return {}


def stop(store: str) -> int | None:
    """Stop the service and wait until it is gone. Return its pid, or None if none ran."""
    connection = connect(store)
    if connection is None:
        return None
    try:
        connection.ask({"op": "stop"}, PATIENCE)  # The only answer is the end of the connection.
    except TimeoutError:
        pid = connection.address["pid"]
        raise errors.ServiceError(
            f"The service does not stop. End process {pid}; nothing will be lost."
        ) from None
    except OSError:
        pass
    finally:
        connection.close()
    return int(connection.address["pid"])


def spawn(project: Project, wait: bool = True) -> str:
    """Start a service. With `wait`, return its first word: ready, taken, or what went wrong."""
    import subprocess

    command = [sys.executable, "-P", "-m", "labbook.service", project.root]
    detached = getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    process = subprocess.Popen(
        command,
        cwd=os.path.abspath(os.sep),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if wait else subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=detached,
    )
    if process.stdout is None:
        return ""
    with process.stdout:
        said = process.stdout.read().decode("utf-8", "replace").strip()
    if os.name == "posix":
        process.wait()  # It has forked, so this is over at once.
    return said.rpartition("\n")[2]


class Client:
    """One caller. It may be used from several threads, and outlives any number of services."""

    def __init__(self, locate: Callable[[], Project], advice: dict[str, Any] | None = None) -> None:
        """`advice` has the door's own words for the fields of `notebook.advice.Advice`."""
        self._locate, self._advice = locate, advice or {}
        self._idle: list[Connection] = []
        self._session = 0

    def call(
        self,
        operation: str,
        arguments: dict[str, Any] | None = None,
        progress: Progress | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> Any:
        # Every try carries the same key, so a write that was stored but not answered is not stored again.
        request = {
            "op": operation,
            "args": arguments or {},
            "key": os.urandom(9).hex(),
            "session": self._session,
            "advice": self._advice,
        }
        began, fruitless, stored = time.monotonic(), 0, 0
        while fruitless < _TRIES and time.monotonic() - began < _SILENCE:
            project = self._locate()
            connection = self._connection(project)
            try:
                reply = connection.ask({**request, "root": project.root}, _SILENCE, progress)
            except TimeoutError:
                connection.close()
                raise errors.ServiceError(
                    f"The service (pid {connection.address['pid']}) does not answer. End it and try again."
                ) from None
            except OSError:
                connection.close()
                # A service that stored something before it died is not in a loop of crashes.
                before, stored = stored, _journal_size(project.store)
                fruitless = fruitless + 1 if stored == before else 0
                time.sleep(0.02 * fruitless)
                continue
            self._idle.append(connection)
            if "error" in reply:
                raise getattr(errors, reply["kind"], errors.LabbookError)(reply["error"])
            self._session = reply.get("session") or self._session
            if warn and reply.get("caveat"):
                warn(reply["caveat"])
            return reply["result"]
        raise errors.ServiceError(
            f"The service keeps stopping. See {os.path.join(project.store, 'service.log')}. "
            "A write may have been stored, so look before you repeat it."
        )

    def warm(self) -> None:
        """Start the service now, and keep it from leaving while this client lives."""
        self._idle.append(self._connection(self._locate()))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connection(self, project: Project) -> Connection:
        while True:
            try:
                idle = self._idle.pop()
            except IndexError:
                return reach(project)
            if idle.address["store"] == project.store:
                return idle
            idle.close()


def _journal_size(store: str) -> int:
    try:
        return os.path.getsize(os.path.join(store, "journal.jsonl"))
    except OSError:
        return 0


def reach(project: Project) -> Connection:
    """Connect, after starting a service or replacing one of an older version."""
    store, started, said, next_spawn = project.store, time.monotonic(), "", 0.0
    owner, owned_since = None, 0.0
    while (waited := time.monotonic() - started) < PATIENCE:
        if connection := connect(store):
            # A service that this door has just started is the installed version, so it is never replaced.
            if said == "ready" or not is_outdated(connection):
                return connection
            connection.close()
            stop(store)
        elif waited >= next_spawn:
            said = spawn(project)
            next_spawn = time.monotonic() - started + 0.25
            if said not in ("ready", "taken", ""):
                raise errors.ServiceError(f"The service could not start: {said}")
            if (address := _address(store)) != owner or said != "taken":
                owner, owned_since = address, waited
            elif owner and waited - owned_since > _UNREACHABLE_AFTER:
                raise errors.ServiceError(
                    f"A service owns {store} but cannot be reached from here, as happens across a "
                    "container's edge. Run labbook where that service runs, or run `labbook stop` there."
                )
        else:
            time.sleep(0.02)
    raise errors.ServiceError(
        f"No service came up in {PATIENCE:.0f} seconds. Try again, or see {os.path.join(store, 'service.log')}."
    )


def is_outdated(connection: Connection) -> bool:
    return _numbers(connection.address.get("version", "0")) < _numbers(__version__)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
