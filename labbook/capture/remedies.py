"""An obstacle that a command met on this machine, and what later commands show about it."""

from __future__ import annotations

import os
import re

from pydantic import BaseModel

from labbook.shell.invocations import CHECK, FIX, OTHER
from labbook.shell.obstacles import MODULE, SETTING, SLIP, TOOL, USAGE, VERSION

# A remedy is looked for only among this many working commands, after which the agent has moved on.
PATIENCE = 15
_MOST_FIXES = 3
_NOT_TESTS = r"mypy|pyright|tsc|lint|ruff|flake8|clippy|vet|build|compile|types?|fmt|format|^g?cc$|javac"


class Call(BaseModel):
    """One program of a command line, as the hook staged it."""

    role: str
    program: str
    before: str  # the folder, the variables and the activations
    launcher: str  # the words up to the program's name
    text: str
    arguments: int  # a hash
    targets: list[int]  # hashes of the files and tests that it names
    spoke: bool  # whether the line printed anything

    @property
    def shown(self) -> str:
        return f"{self.before} {self.text}".strip()

    @property
    def way(self) -> tuple[str, str, str]:
        return self.before, self.launcher, self.program

    @property
    def is_test(self) -> bool:
        return self.role == CHECK and not re.search(_NOT_TESTS, self.program)


class Met(BaseModel):
    """An obstacle, as the hook staged it."""

    key: str  # the same whenever this error comes, whatever the command
    kind: str
    subject: str
    error: str
    own: bool  # What is missing is the program itself, so its arguments do not matter.
    unsure: bool  # It may be a typo.
    call: Call


class Remedy(BaseModel):
    fixes: list[str] = []  # installs, and services that were started
    edited: list[str] = []  # files
    instead: Call | None = None


class Known(BaseModel):
    met: Met  # the latest time
    at: float
    context: str
    contexts: int = 1  # how many have met it
    # The remedy outlives the obstacle, since a fresh container needs the same install again.
    stands: bool = True
    came_back: bool = False
    remedy: Remedy | None = None
    since: Remedy = Remedy()  # what that context has done since
    patience: int = PATIENCE

    @property
    def is_lasting(self) -> bool:
        """Whether a new conversation is likely to meet it. A typo is not, until it is made again."""
        cured = self.met.kind == VERSION and self.remedy is not None
        return (self.stands or self.came_back) and (self.contexts > 1 or cured or not self.met.unsure)

    def meet(self, met: Met, at: float, context: str) -> None:
        remedy = self.remedy
        if remedy and remedy.instead and not remedy.fixes and _is_same(met, remedy.instead):
            self.remedy = None
        self.contexts += context != self.context
        self.came_back |= not self.stands
        # Installs after which the error is still there have not helped.
        self.met, self.at, self.context, self.stands = met, at, context, True
        self.since, self.patience = Remedy(), PATIENCE

    def edited(self, path: str, context: str) -> None:
        if self._watches(context) and self.met.kind == VERSION and not self.met.own:
            self.since.edited = list(dict.fromkeys([*self.since.edited, path]))[:_MOST_FIXES]

    def worked(self, call: Call, context: str) -> None:
        met, watching = self.met, self._watches(context)
        if not self.stands:
            return
        fixes = self._fixes() if watching else []
        if _is_same(met, call) or (watching and self._shows_installed(call)):
            self._end(fixes, watching)
        elif watching and _does_the_job(met, call):
            self.remedy, self.patience = Remedy(fixes=_needed_by(call, met, fixes), instead=call), 0
        elif watching and call.role == FIX:
            self.since.fixes = list(dict.fromkeys([*self.since.fixes, call.shown]))[-PATIENCE:]
        elif watching:
            self.patience -= 1

    def got_further(self, call: Call, context: str) -> None:
        """The program met another obstacle, as when one missing module follows another."""
        if self.stands and self._watches(context) and self._named() and call.program == self.met.call.program:
            same = call.way == self.met.call.way
            self.remedy = Remedy(fixes=self._named(), instead=None if same else call)
            self.stands, self.patience = not same, 0

    def _watches(self, context: str) -> bool:
        return context == self.context and self.patience > 0

    def _end(self, fixes: list[str], watching: bool) -> None:
        self.stands, self.patience = False, 0
        if fixes:
            self.remedy = Remedy(fixes=fixes)
        elif watching and self.since.edited and not (self.remedy and self.remedy.fixes):
            self.remedy = Remedy(edited=self.since.edited)
        elif self.remedy and not (self.remedy.fixes or self.remedy.edited):
            self.remedy = None

    def _named(self) -> list[str]:
        """The installs that name what was missing."""
        if self.met.kind not in (TOOL, MODULE):
            return []
        name = _letters(self.met.subject.partition(".")[0].removeprefix("@"))
        packages = ((each, each.rpartition("&& ")[2].split()[1:]) for each in self.since.fixes)
        return [each for each, words in packages if any(_is_package_of(name, word) for word in words)][-1:]

    def _fixes(self) -> list[str]:
        """No install mends a wrong option or path."""
        if self.met.kind == SLIP or (self.met.kind == USAGE and self.met.call.role == FIX):
            return []
        denied = "Permission denied" in self.met.error
        fitting = [each for each in self.since.fixes if ("chmod " in each) == denied]
        return self._named() or fitting[-_MOST_FIXES:]

    def _shows_installed(self, call: Call) -> bool:
        return call.way == self.met.call.way and call.role != FIX and bool(self._named())


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _is_package_of(name: str, word: str) -> bool:
    package = _letters(re.split(r"[<>=~!\[]|(?<=.)@", word)[0])
    return bool(name) and package in (name, f"py{name}", f"python{name}", f"python3{name}")


def _is_same(met: Met, call: Call) -> bool:
    """Whether it is the command that failed, as far as the obstacle goes."""
    failed = met.call
    if met.own:
        return call.launcher == failed.launcher and _places(call) == _places(failed)
    return call.way == failed.way and call.arguments == failed.arguments


def _places(call: Call) -> list[str]:
    """Only a folder, an activation or a variable that names a place decides whether a program is found."""
    return [word for word in call.before.split() if word not in ("export", "&&") and not word.endswith("=…")]


def _does_the_job(met: Met, call: Call) -> bool:
    """Whether it does what the failed command was to do, in a way that can explain why it works."""
    failed = met.call
    if call.role != failed.role and not (met.own and call.arguments == failed.arguments):
        return False
    same_program = call.program == failed.program
    same_targets = bool({*call.targets} & {*failed.targets}) or call.targets == failed.targets
    if met.kind == SLIP:
        return call.role == CHECK and same_program and call.way != failed.way and same_targets
    if met.kind == USAGE:
        wrong = met.subject
        same_tool = call.launcher == failed.launcher and (call.role == CHECK or same_targets)
        return same_tool and wrong in failed.text and wrong not in re.split(r"[ =]", call.text)
    if call.role == FIX:
        options = [{word for word in each.text.split() if word.startswith("--")} for each in (call, failed)]
        differs = call.way != failed.way or bool(options[0] - options[1])
        # Any install gets past a rule of the installer's, but only the same one shows that a package builds.
        if met.kind == SETTING or met.own:
            return differs and (same_program or call.targets == failed.targets)
        return differs and same_program and call.targets == failed.targets
    if call.way == failed.way:
        return False
    if call.role == OTHER:
        if call.arguments == failed.arguments:
            return bool(call.targets) or same_program
        if met.own:  # as `python3` for `python`, or `docker compose` for `docker-compose`
            return same_program or failed.program.startswith(f"{call.program}-")
        return met.kind == VERSION and same_program and _interpreter(call) != _interpreter(failed)
    if same_program:
        return met.own or same_targets
    # A test file that is run as a script may define its tests and run none.
    return call.is_test and failed.is_test and call.spoke and (met.own or same_targets)


def _needed_by(call: Call, met: Met, fixes: list[str]) -> list[str]:
    """Another interpreter has packages of its own, so installs into the first one are no part of the remedy."""
    if met.kind == VERSION:
        place = f"{call.before} {os.path.dirname(call.launcher)}".strip()
        return [each for each in fixes if each.startswith(place)]
    return [] if met.kind == USAGE else fixes


def _interpreter(call: Call) -> str:
    return call.launcher.removeprefix("/usr/bin/").removesuffix("3")
