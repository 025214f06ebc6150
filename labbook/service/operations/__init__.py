"""Every operation of the service, found by importing this folder's modules.

The MCP door imports them too, so none may import a heavy library at the top.
"""

import importlib
import pkgutil

from labbook.service.operation import OPERATIONS

__all__ = ["OPERATIONS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
