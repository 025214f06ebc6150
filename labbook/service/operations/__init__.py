"""Every operation of the service. The MCP door imports these, so none may import a heavy library at the top."""

from labbook.service.operation import OPERATIONS
from labbook.service.operations import code, decisions, facts, recall, sessions, trials, upkeep

__all__ = ["OPERATIONS", "code", "decisions", "facts", "recall", "sessions", "trials", "upkeep"]
