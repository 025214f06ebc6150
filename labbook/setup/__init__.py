"""Sets MCP clients up to use labbook, and takes that back."""
