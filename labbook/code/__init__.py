"""The code index: walk a work tree, chunk its files, and rank the chunks for a query."""
