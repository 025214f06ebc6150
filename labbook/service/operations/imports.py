"""Memory from before labbook."""

import os
from dataclasses import replace
from pathlib import Path

from labbook.service.context import Context
from labbook.service.imports.adoption import import_store
from labbook.service.imports.old_store import StoreImported
from labbook.service.imports.reverted import RevertsImported, import_reverts
from labbook.service.operation import operation


@operation(locks_itself=True)
def import_labbook(context: Context, folder: str = "") -> StoreImported:
    """Import the claude-labbook store of this project, or of the project in `folder`."""
    done = import_store(context, Path(os.path.realpath(os.path.join(context.project.root, folder))))
    return replace(done, message=context.message(done.message))


@operation(locks_itself=True)
def import_git(context: Context) -> RevertsImported:
    """Turn the repository's reverted commits into private trials."""
    return import_reverts(context)
