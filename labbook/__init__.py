"""labbook: local memory that keeps a coding agent from repeating a failed approach."""

from labbook.errors import InputError, LabbookError, ProjectError, ServiceError, StoreError
from labbook.version import __version__

__all__ = [
    "Checked",
    "CodeFound",
    "Found",
    "InputError",
    "LabbookError",
    "Notebook",
    "ProjectError",
    "ServiceError",
    "SessionSummary",
    "StoreError",
    "__version__",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from labbook.api import Checked, CodeFound, Found, Notebook, SessionSummary
else:
    # Every hook imports this package, and has no time for the API's imports.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'labbook' has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module("labbook.api"), name)
