"""When a claude-labbook store is imported: once by itself, and again on request."""

from __future__ import annotations

import hashlib
import logging
import os
from pathlib import Path
from weakref import WeakKeyDictionary

from labbook.errors import InputError, LabbookError
from labbook.service.context import Context
from labbook.service.imports.old_store import StoreImported, convert
from labbook.store import legacy
from labbook.store.files import Signature, replace_file, signature
from labbook.store.git import run_git

_log = logging.getLogger(__name__)

_SECONDS_UNASKED = 25  # a caller is waiting for something else
_SECONDS_ASKED = 300

# Stores that were refused, with their files' state: asking again is pointless until that changes.
_refused: dict[Path, list[Signature]] = {}
_adopted_in: WeakKeyDictionary[Context, StoreImported] = WeakKeyDictionary()


def adopt(context: Context) -> None:
    """Import the work tree's old store, unless that was done. Needs the lock, and never raises."""
    root = Path(context.project.root)
    if signature(root / legacy.DATABASE) is None or signature(_marker(context, root)):
        return
    state = [signature(root / legacy.FOLDER / name) for name in legacy.FILES]
    if _refused.get(root) == state:
        return
    try:
        if _came_with_the_repository(context):
            raise InputError(
                f"Git tracks the claude-labbook store in {legacy.FOLDER}, so it was not imported. "
                "The user can run `labbook import labbook` if they trust it."
            )
        _adopted_in[context] = done = _store(context, root, legacy.read_store(root, _SECONDS_UNASKED))
        context.notes.insert(0, done.message)
    except legacy.StoreInUse as error:
        context.note(f"{error} labbook tries again at each call.")
    except LabbookError as error:
        _refused[root] = state
        context.note(str(error))
    except Exception:
        _refused[root] = state
        _log.exception("cannot import the claude-labbook store")
        context.note("The claude-labbook store was not imported; `labbook import labbook` says why.")


def import_store(context: Context, root: Path) -> StoreImported:
    """Import the store of the project in `root`, and publish. Takes the lock only where it needs it."""
    with context.locked():
        # This very call may have been the first, and has then done the work already.
        done = _adopted_in.get(context) if root == context.tree.root else None
    if done is None:
        if signature(root / legacy.DATABASE) is None:
            raise InputError(
                f"There is no claude-labbook store in {root}. Name the folder that holds {legacy.DATABASE}."
            )
        old = legacy.read_store(root, _SECONDS_ASKED)
        with context.locked():
            context.notes.clear()  # Whatever kept the store from being adopted no longer matters.
            done = _store(context, root, old)
    with context.locked():
        context.publish()
    context.notes[:] = [note for note in context.notes if note != done.message]
    return done


def _store(context: Context, root: Path, old: legacy.OldStore) -> StoreImported:
    records, done = convert(context, old)
    if records:
        context.lab.commit(records)
    replace_file(_marker(context, root), os.fsencode(root), mode=0o600)
    return done


def _marker(context: Context, root: Path) -> Path:
    """One for each work tree, since claude-labbook kept a store in each."""
    return context.lab.store / f"imported-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"


def _came_with_the_repository(context: Context) -> bool:
    if not context.project.git_dir:
        return False
    listed = run_git(context.project.root, "ls-files", "-z", "--", ":(icase).claude").lower().split(b"\0")
    # The folders themselves are listed when they are submodules.
    names = (".claude", legacy.FOLDER, *(f"{legacy.FOLDER}/{name}" for name in legacy.FILES))
    return any(name.encode() in listed for name in names)
