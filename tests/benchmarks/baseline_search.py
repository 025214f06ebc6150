"""An MCP server with claude-labbook's design for code search, as a baseline for the search benchmark.

Files are cut into chunks of 75 to 100 lines, and chunks are ranked by the cosine of their MiniLM vectors
alone. It shares labbook's model and file list, so that only the design differs.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from mcp.server import MCPServer

from labbook.base.text import decode
from labbook.code.walk import Walker
from labbook.vectors.embedder import Embedder

SHORTEST, LONGEST = 75, 100


def windows(lines):
    """End each chunk at the first blank line that makes it long enough."""
    start = 0
    while start < len(lines):
        limit = min(start + LONGEST, len(lines))
        end = next((at for at in range(start + SHORTEST, limit) if not lines[at].strip()), limit)
        yield start + 1, end, "\n".join(lines[start:end])
        start = end


def serve(root):
    server, embedder = MCPServer("baseline", log_level="WARNING"), Embedder()
    chunks, vectors = [], []

    @server.tool(structured_output=False)
    def scan_codebase(max_file_size_kb: int = 100) -> str:
        if not embedder.settle(600):
            raise RuntimeError(embedder.status().detail)
        with closing(Walker(root)) as walker:
            files = [
                p for p, stamp in walker.walk(lambda: None).items() if stamp[0] <= max_file_size_kb * 1024
            ]
        texts = {path: decode((root / path).read_bytes()) or "" for path in files}
        chunks[:] = [(path, *window) for path, text in texts.items() for window in windows(text.splitlines())]
        with ThreadPoolExecutor(2) as pool:
            vectors[:] = pool.map(lambda chunk: embedder.embed([chunk[3]])[0], chunks)
        return json.dumps({"files_indexed": len(files), "total_chunks": len(chunks)})

    @server.tool(structured_output=False)
    def search_code(query: str, limit: int = 10) -> str:
        nearest = np.argsort(-(np.array(vectors) @ embedder.embed([query])[0]))[:limit]
        return "\n\n".join("### {}:{}-{}\n```\n{}\n```".format(*chunks[at]) for at in nearest)

    server.run()


if __name__ == "__main__":
    serve(Path.cwd())
