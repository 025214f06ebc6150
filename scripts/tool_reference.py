"""Write the reference part of docs/tools.md from the operations: .venv/bin/python scripts/tool_reference.py"""

import json
from pathlib import Path

from labbook.mcp.server import tools_in

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tools.md"
MARKER = "<!-- The rest of this page is written by scripts/tool_reference.py. -->"


def row(name, spec, required):
    kind = ", ".join(f"`{each}`" for each in spec.get("enum", ())) or spec["type"]
    default = "required" if required else f"`{json.dumps(spec['default'])}`" if "default" in spec else ""
    return f"| `{name}` | {kind} | {default} | {spec.get('description', '')} |"


def section(operation):
    schema = operation.schema()
    marks = {"Read-only.": operation.read_only, "Always loaded.": operation.always_load}
    summary = " ".join([operation.description, *(f"*{mark}*" for mark, holds in marks.items() if holds)])
    rows = [
        row(name, spec, name in schema.get("required", ())) for name, spec in schema["properties"].items()
    ]
    table = ["", "| Argument | Type | Default | Meaning |", "|---|---|---|---|", *rows] if rows else []
    return "\n".join([f"### {operation.name}", "", summary, *table])


def page():
    """The page as it should be."""
    written_by_hand = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    sections = [section(operation) for _, operation in sorted(tools_in("all").items())]
    return "\n\n".join([written_by_hand + MARKER, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
