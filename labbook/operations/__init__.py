"""Every operation of the service, found by importing this folder's modules.

The MCP door imports them too, so none may import a heavy library at the top.
"""

import importlib
import pkgutil

from labbook.operations.operation import OPERATIONS

__all__ = ["OPERATIONS"]

for _module in pkgutil.iter_modules(__path__):
    if _module.name != "app":  # Only the service builds one.
        importlib.import_module(f"{__name__}.{_module.name}")
