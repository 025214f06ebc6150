"""Languages and their definitions. Only this package imports tree-sitter."""
