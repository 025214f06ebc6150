"""What each page asks the service. A function's name is that of its template."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from labbook.errors import LabbookError

Call = Callable[..., Any]
Query = Mapping[str, str]
View = Callable[[Call, Query], dict[str, Any]]

_HITS = 20
_CODE_HITS = 8
_CODE_LINES = 14


def overview(call: Call, query: Query) -> dict[str, Any]:
    return dict(call("browse_overview"))


def sessions(call: Call, query: Query) -> dict[str, Any]:
    status = query.get("status", "all")
    return {"status": status, "page": call("browse_sessions", {"status": status, "page": query.get("page")})}


def shelf(call: Call, query: Query) -> dict[str, Any]:
    name = query["shelf"]
    return {"shelf": name, "page": call("browse_shelf", {"shelf": name, "page": query.get("page")})}


def record(call: Call, query: Query) -> dict[str, Any]:
    return dict(call("browse_record", {"record_id": query["id"], "page": query.get("page")}))


def files(call: Call, query: Query) -> dict[str, Any]:
    return {"files": call("browse_files")}


def component(call: Call, query: Query) -> dict[str, Any]:
    return dict(call("browse_component", {"name": query.get("name"), "page": query.get("page")}))


def search(call: Call, query: Query) -> dict[str, Any]:
    asked = query.get("q", "").strip()
    if not asked:
        return {"asked": ""}
    number = asked.removeprefix("#")
    is_id = number.isascii() and number.isdigit() and len(number) == 9
    if is_id and (cards := call("browse_cards", {"ids": [number]})):
        return {"asked": asked, "cards": cards, "more": False, "model": "ready"}
    ids = [each["id"] for each in call("memory_search", {"query": asked, "limit": _HITS})]
    cards = call("browse_cards", {"ids": ids})
    return {"asked": asked, "cards": cards, "more": len(ids) >= _HITS, "model": call("browse_model")}


def code(call: Call, query: Query) -> dict[str, Any]:
    """Code hits are fetched separately, so that a first scan does not delay the hits in memory."""
    try:
        found = call("search_code", {"query": query.get("q"), "limit": _CODE_HITS, "include_trials": False})
    except LabbookError as error:
        return {"hits": [], "problem": str(error)}
    return {"hits": [{**hit, "lines": _excerpt(hit)} for hit in found["hits"]], "problem": ""}


def repeats(call: Call, query: Query) -> dict[str, Any]:
    return {"stats": call("stats"), "repeats": call("browse_repeats")}


def health(call: Call, query: Query) -> dict[str, Any]:
    return {"status": call("status"), "findings": call("doctor", {"wait_for_model": False})}


def _excerpt(hit: dict[str, Any]) -> list[tuple[int, str]]:
    lines = list(enumerate(hit["text"].rstrip().split("\n"), hit["first"]))
    start = max(0, min((hit["focus"] or 0) - hit["first"] - 2, len(lines) - _CODE_LINES))
    return [(number, line[:200]) for number, line in lines[start : start + _CODE_LINES]]


PAGES: dict[str, View] = {
    "/": overview,
    "/sessions": sessions,
    "/all/{shelf}": shelf,
    "/records/{id}": record,
    "/files": files,
    "/component": component,
    "/search": search,
    "/search/code": code,
    "/repeats": repeats,
    "/health": health,
}
