"""The memory that five small projects hold, each with its MCP client open, a minute after their last call."""

import time
from contextlib import ExitStack, suppress

import psutil

from tests.benchmarks.harness import python_sources, report, scratch_repository, start
from tests.benchmarks.speed import Trials

_PROJECTS = 5
_MEGABYTE = 1 << 20


def _processes(roots):
    """The services with any children of theirs, and the doors."""
    services = [
        process
        for each in psutil.process_iter(["cmdline"])
        if (each.info["cmdline"] or [])[-2:] in (["labbook.service", str(root)] for root in roots)
        for process in (each, *each.children(recursive=True))
    ]
    return services, [each for each in psutil.Process().children() if "mcp" in each.cmdline()]


def _pss(processes):
    total = 0
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            total += each.memory_full_info().pss
    return total / _MEGABYTE


def run(options):
    if not psutil.LINUX:
        print("skipped: only Linux reports PSS")
        return
    trials = Trials(options.data)
    with ExitStack() as stack:
        roots = [stack.enter_context(scratch_repository()) for _ in range(_PROJECTS)]
        agents = []
        for root in roots:
            python_sources(root, lines=2000)
            agents.append(agent := stack.enter_context(start(root, None)))
            for _ in range(20):
                agent.log_trial(**trials.next())
            trial = trials.next()
            agent.check(trial["component"], trial["change_description"])
            agent.search_code(query="read a file line by line")
        time.sleep(60)
        services, doors = map(_pss, _processes(roots))
        report("five small projects, a minute later: PSS of the services", f"{services:.0f} MB")
        report("five small projects, a minute later: PSS of the MCP doors", f"{doors:.0f} MB")
        report("five small projects, a minute later: PSS in all", f"{services + doors:.0f} MB")
