"""Programs written against the release keep working."""

import json
from contextlib import closing
from http.client import HTTPConnection

from tests.release import project, surface
from tests.web.rig import served

RELEASE = project.load("surface.json")


def test_tools_commands_and_api_are_all_still_offered(repo):
    now = surface.declared(repo)
    assert surface.lost({part: RELEASE[part] for part in now}, now) == []
    groups = [(RELEASE["tools"]["all"], now["tools"]["all"]), (RELEASE["commands"], now["commands"])]
    groups.append(({name: each for name, each in RELEASE["api"].items() if "." in name}, now["api"]))
    newly_required = [
        (name, argument)
        for old, new in groups
        for name in old
        for argument in new[name].keys() - old[name].keys()
        if new[name][argument]["required"]
    ]
    assert newly_required == []


def test_answers_keep_their_keys(root):
    now = surface.answer_keys(root)
    gone = [(name, key) for name, keys in RELEASE["answers"].items() for key in keys if key not in now[name]]
    assert gone == []


def test_every_route_answers(root):
    record = next(each for each in project.load("answers.json")["records"] if each["kind"] == "trial")
    examples = {
        "/all/{shelf}": [f"/all/{shelf}" for shelf in RELEASE["shelves"]],
        "/records/{id}": [f"/records/{record['id']}"],
        "/component": ["/component?name=src/db.py"],
        "/search": ["/search?q=pool"],
        "/search/code": ["/search/code?q=connect"],
        "/static": ["/static/style.css"],
    }
    with served(root) as site:
        for route in (route for route, methods in RELEASE["routes"].items() if "GET" in methods):
            for path in examples.get(route, [route]):
                assert request(site, path)[0] == 200, path
        # An unknown change gets 404. A known one says which arguments it needs.
        assert request(site, "/do/nothing", {})[0] == 404
        for change in RELEASE["changes"]:
            code, body = request(site, f"/do/{change}", {})
            assert (code, b"is required" in body) == (400, True), change


def request(site, path, body=None):
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=120)) as connection:
        target = site.url(path).removeprefix(site.origin)
        if body is None:
            connection.request("GET", target)
        else:
            connection.request("POST", target, json.dumps(body), {"Origin": site.origin})
        response = connection.getresponse()
        return response.status, response.read()


def test_a_loss_is_noticed_and_an_addition_is_not():
    old = {"tool": {"limit": {"default": 10}, "kind": {"enum": ["a", "b"]}}}
    assert surface.lost(old, {"tool": {**old["tool"], "kind": {"enum": ["b", "c", "a"]}, "more": {}}}) == []
    assert surface.lost(old, {"tool": {"kind": {"enum": ["a"]}, "limit": {"default": 5}}}) == [
        "/tool/limit/default was 10, and is 5",
        "/tool/kind/enum lacks 'b'",
    ]
    assert surface.lost(old, {}) == ["/tool is gone"]
