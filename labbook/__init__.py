"""labbook: local memory that keeps a coding agent from repeating a failed approach."""

__version__ = "0.1.0"
