"""When a claude-labbook store is imported: once by itself, and again on request."""

from __future__ import annotations

import hashlib
import logging
import os
from pathlib import Path

from labbook.base.files import Signature, replace_file, signature
from labbook.base.git import run_git
from labbook.errors import InputError, LabbookError
from labbook.importers.claude_labbook import old_store
from labbook.importers.claude_labbook.convert import StoreImported, convert
from labbook.store.writer import Writer

_log = logging.getLogger(__name__)

_SECONDS_UNASKED = 25  # a caller is waiting for something else
_SECONDS_ASKED = 300


class Adoption:
    def __init__(self) -> None:
        # Why a store was refused, with its files' state: trying again is pointless until that changes.
        self._refused: dict[Path, tuple[list[Signature], str]] = {}
        # A background job may import a store before any call does, and has nobody to tell.
        self._untold: dict[Path, tuple[StoreImported, list[str]]] = {}

    def adopt(self, caller: Writer, *, tell: bool = True) -> None:
        """Import the work tree's old store, unless that was done. Needs the lock, and never raises."""
        root = Path(caller.project.root)
        if signature(root / old_store.DATABASE) is None:
            return
        if signature(_marker(caller, root)) is None and (problem := self._try(caller.quiet(), root)) and tell:
            caller.note(problem)
        if tell and caller.request and root in self._untold:
            done, notes = self._untold.pop(root)
            for note in (done.message, *notes):
                caller.note(note)

    def import_store(self, caller: Writer, root: Path) -> StoreImported:
        """Import the store of the project in `root`, and publish. Takes the lock only where it needs it."""
        with caller.locked():
            self.adopt(caller, tell=False)
            done, notes = self._untold.pop(root, (None, []))
        if done is None and signature(root / old_store.DATABASE) is None:
            raise InputError(
                f"There is no claude-labbook store in {root}. Name the folder that holds {old_store.DATABASE}."
            )
        if done is None:
            old = old_store.read_store(root, _SECONDS_ASKED)
            with caller.locked():
                done = _store(caller, root, old)
        with caller.locked():
            caller.notes += notes
            caller.publish()
        return done

    def _try(self, writer: Writer, root: Path) -> str:
        """Return "", or why the store was not imported. Every answer says so, as it lacks that memory."""
        state = [
            signature(root / name) for name in (".claude", old_store.FOLDER) if (root / name).is_symlink()
        ]
        state += [signature(root / old_store.FOLDER / name) for name in old_store.FILES]
        if root in self._refused and self._refused[root][0] == state:
            return self._refused[root][1]
        try:
            if _came_with_the_repository(writer):
                raise InputError(
                    f"Git tracks the claude-labbook store in {old_store.FOLDER}, so it was not imported. "
                    "The user can run `labbook import labbook` if they trust it, or else delete it."
                )
            self._untold[root] = (
                _store(writer, root, old_store.read_store(root, _SECONDS_UNASKED)),
                writer.notes,
            )
            return ""
        except old_store.StoreInUse as error:
            return f"{error} labbook tries again at each call."
        except LabbookError as error:
            reason = str(error)
        except Exception:
            _log.exception("cannot import the claude-labbook store")
            reason = "The claude-labbook store was not imported; `labbook import labbook` says why."
        self._refused[root] = state, reason
        return reason


def _store(writer: Writer, root: Path, old: old_store.OldStore) -> StoreImported:
    records, done = convert(writer, old)
    if records:
        writer.store.commit(records)
    replace_file(_marker(writer, root), os.fsencode(root), mode=0o600)
    return done


def _marker(writer: Writer, root: Path) -> Path:
    """One for each work tree, since claude-labbook kept a store in each."""
    return writer.store.folder / f"imported-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"


def _came_with_the_repository(writer: Writer) -> bool:
    if not writer.project.git_dir:
        return False
    listed = run_git(writer.project.root, "ls-files", "-z", "--", ":(icase).claude").lower().split(b"\0")
    # The folders themselves are listed when they are submodules.
    names = (".claude", old_store.FOLDER, *(f"{old_store.FOLDER}/{name}" for name in old_store.FILES))
    return any(name.encode() in listed for name in names)
