"""A Jupyter notebook as source text: its code cells, without their outputs or execution counts."""

from __future__ import annotations

import json

LARGEST = 50 << 20  # bytes, which are mostly outputs
# Each cell starts with a comment that gives its type and id, so that an edit can find its cell in the text.
_HEADER = "# %% labbook cell: "


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def code_of(notebook: str | bytes) -> str | None:
    """None if it is no notebook."""
    try:
        return "".join(
            _cell(each["cell_type"], each.get("id", ""), "".join(each["source"]))
            for each in json.loads(notebook)["cells"]
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def with_cell_edited(code: str, mode: str, cell_id: str, cell_type: str, source: str) -> str | None:
    """The code after a cell is replaced, deleted, or has one inserted after it. None if there is no such cell.

    A cell is named by its id, or as "cell-N", counted from 0. With no cell named, an insertion goes first.
    """
    cells = [_HEADER + each for each in code.split(_HEADER)[1:]]
    heads = [each.partition("\n")[0].removeprefix(_HEADER).partition(" ") for each in cells]
    places = {f"cell-{at}": at for at in range(len(cells))} | {head[2]: at for at, head in enumerate(heads)}
    at = places.get(cell_id) if cell_id else -1 if mode == "insert" else None
    if at is None or mode not in ("replace", "insert", "delete"):
        return None
    if mode == "insert":
        cells.insert(at + 1, _cell(cell_type or "code", "", source))
    else:
        cells[at] = "" if mode == "delete" else _cell(cell_type or heads[at][0], heads[at][2], source)
    return "".join(cells)


def _cell(cell_type: str, cell_id: str, source: str) -> str:
    code = source.replace("\r\n", "\n").replace(_HEADER, "# ") + "\n" if cell_type == "code" else ""
    # JSON can hold half of a surrogate pair, which could not be stored.
    return f"{_HEADER}{cell_type} {cell_id}\n{code}".encode(errors="replace").decode()
