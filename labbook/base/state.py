"""Small files of bookkeeping. They hold no text of the user's, and a damaged one counts as empty."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from labbook.base.files import read_plain, replace_file

S = TypeVar("S", bound=BaseModel)


def load(kind: type[S], file: Path) -> S:
    try:
        return kind.model_validate_json(read_plain(file, 1 << 26) or b"{}")
    except ValueError:
        return kind()


def save(state: BaseModel, file: Path) -> None:
    file.parent.mkdir(mode=0o700, exist_ok=True)
    replace_file(file, state.model_dump_json().encode(), mode=0o600)
