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
from labbook.operations.context import Context

_log = logging.getLogger(__name__)

_SECONDS_UNASKED = 25  # a caller is waiting for something else
_SECONDS_ASKED = 300

# Why a store was refused, with its files' state: trying again is pointless until that changes.
_refused: dict[Path, tuple[list[Signature], str]] = {}
# The service's own upkeep may import a store before any call does, and has nobody to tell.
_untold: dict[Path, list[str]] = {}
_adopted: dict[Path, StoreImported] = {}


def adopt(context: Context) -> None:
    """Import the work tree's old store, unless that was done. Needs the lock, and never raises."""
    root = Path(context.project.root)
    if signature(root / old_store.DATABASE) is None:
        return
    if signature(_marker(context, root)) is None:
        context.note(_try(context, root))
    if context.request:
        for note in _untold.pop(root, ()):
            context.note(note)


def _try(context: Context, root: Path) -> str:
    """Return "", or why the store was not imported. Every answer says so, as it lacks that memory."""
    state = [signature(root / name) for name in (".claude", old_store.FOLDER) if (root / name).is_symlink()]
    state += [signature(root / old_store.FOLDER / name) for name in old_store.FILES]
    if root in _refused and _refused[root][0] == state:
        return _refused[root][1]
    try:
        if _came_with_the_repository(context):
            raise InputError(
                f"Git tracks the claude-labbook store in {old_store.FOLDER}, so it was not imported. "
                "The user can run `labbook import labbook` if they trust it, or else delete it."
            )
        _adopted[root] = _store(context, root, old_store.read_store(root, _SECONDS_UNASKED))
        _untold[root] = [_adopted[root].message, *context.notes]
        context.notes.clear()
        return ""
    except old_store.StoreInUse as error:
        return f"{error} labbook tries again at each call."
    except LabbookError as error:
        reason = str(error)
    except Exception:
        _log.exception("cannot import the claude-labbook store")
        reason = "The claude-labbook store was not imported; `labbook import labbook` says why."
    _refused[root] = state, reason
    return reason


def import_store(context: Context, root: Path) -> StoreImported:
    """Import the store of the project in `root`, and publish. Takes the lock only where it needs it."""
    with context.locked():
        done = _adopted.pop(root, None)
    if done and done.message in context.notes:
        # This is the first call since the store was adopted, so that import is the one to report.
        context.notes.remove(done.message)
    elif signature(root / old_store.DATABASE) is None:
        raise InputError(
            f"There is no claude-labbook store in {root}. Name the folder that holds {old_store.DATABASE}."
        )
    else:
        old = old_store.read_store(root, _SECONDS_ASKED)
        with context.locked():
            context.notes.clear()  # Whatever kept the store from being adopted no longer matters.
            done = _store(context, root, old)
    with context.locked():
        context.publish()
    return done


def _store(context: Context, root: Path, old: old_store.OldStore) -> StoreImported:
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
    names = (".claude", old_store.FOLDER, *(f"{old_store.FOLDER}/{name}" for name in old_store.FILES))
    return any(name.encode() in listed for name in names)
