"""Memory from before labbook."""

import os
from dataclasses import replace
from pathlib import Path

from labbook.importers.claude_labbook.adoption import import_store
from labbook.importers.claude_labbook.convert import StoreImported
from labbook.importers.git.trials import RevertsImported, import_reverts
from labbook.operations.context import Context
from labbook.operations.operation import operation


@operation(locks_itself=True)
def import_labbook(context: Context, folder: str = "") -> StoreImported:
    """Import the claude-labbook store of this project, or of the project in `folder`."""
    done = import_store(context, Path(os.path.realpath(os.path.join(context.project.root, folder))))
    return replace(done, message=context.message(done.message))


@operation(locks_itself=True)
def import_git(context: Context) -> RevertsImported:
    """Turn the repository's reverted commits into private trials."""
    return import_reverts(context)
