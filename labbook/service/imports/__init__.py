"""Memory from before labbook: a claude-labbook store, and the reverts in git's history."""

from labbook.service.imports.adoption import adopt

__all__ = ["adopt"]
