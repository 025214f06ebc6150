"""Programs written against the release keep working."""

from tests.release import project, surface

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
