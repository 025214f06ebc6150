"""Knows what in an output says that a command cannot work on this machine, and what is only an outage."""

from __future__ import annotations

import re

TOOL = "tool"  # A program is not installed.
MODULE = "module"  # A library is not installed.
VERSION = "version"  # The interpreter or a library is too old or too new for the code.
SETTING = "setting"  # A variable, a folder or a permission is not as the tool needs it.
SERVICE = "service"  # A database or a daemon is not running.
USAGE = "usage"  # The tool has no such option, script or target.
SLIP = "slip"  # A file or a name was not found, which is mostly a mistake in that one command.

_NAME = r"([\w@][\w.@/+:-]*)"
_FILE = r"([^\s'\"`]+)"
_VARIABLE = r"([A-Z][A-Z\d_]+)"
_OPTION = r"['\"`]?(-*\w[\w-]*)['\"`]?"
_PLACE = r"([\w.:\[\]-]*:\d+)"

# Each sign is a kind, a text that the line must hold, and a pattern whose group names what is wanting.
# Without a pattern the text is the whole sign. The first sign that fits a line is the line's.
_SIGNS: tuple[tuple[str, str, str], ...] = (
    # Shells
    (TOOL, "command not found: ", rf"command not found: {_NAME}"),
    (TOOL, ": command not found", r"([\w.+-]+): command not found"),
    (TOOL, ": not found", r"(?<=\d: )(?:exec: )?([\w./+-]+): not found$"),
    (TOOL, "is not recognized as", rf"'{_NAME}' is not recognized as"),
    (TOOL, "executable file not found", rf"\"{_NAME}\": executable file not found"),
    (TOOL, "env: ", r"\benv: \W?([\w.+-]+)\W?: No such file or directory"),
    (TOOL, "make", r"^g?make(?:\[\d+\])?: ([\w./+-]+): (?:No such file or directory|Command not found)"),
    (TOOL, "bin/", r"(\S*bin/[\w.+-]+): No such file or directory"),
    (TOOL, "bad interpreter", rf"{_FILE}: bad interpreter"),
    (TOOL, "failed to run command", r"failed to run command \W([\w./+-]+)\W: No such file"),
    (SETTING, "sh: ", r"sh: (?:line \d+: |\d+: )?([\w./+-]+): Permission denied"),
    (SLIP, "sh: ", r"sh: (?:line \d+: )?(?:cd: )?([\w./+-]+): No such file or directory"),
    (SETTING, "sudo: ", r"sudo: a (?:password|terminal) is required"),
    (SETTING, "Could not open lock file", ""),
    (MODULE, "Unable to locate package", rf"Unable to locate package {_NAME}"),
    (MODULE, "cannot open shared object file", r"([\w.+-]+): cannot open shared object file"),
    (VERSION, "GLIBC", r"version `(GLIBC\w*_[\d.]+)' not found"),
    (MODULE, "fatal error: ", r"fatal error: '?([\w/.+-]+\.h\w*)(?:: No such file|' file not found)"),
    (MODULE, "cannot find -l", r"cannot find -l([\w.+-]+)"),
    (MODULE, "pkg-config search path", rf"Package {_NAME} was not found"),
    (USAGE, "No rule to make target", rf"No rule to make target [`']{_FILE}'(?!, needed)"),
    (SETTING, "no makefile found", ""),
    (SETTING, "annot open display", r"[Cc]annot open display"),
    (SETTING, "Missing X server", ""),
    # Python
    (MODULE, "No module named", r"No module named '?([\w.]*\w)'?"),
    (SETTING, "externally-managed-environment", ""),
    (MODULE, "ensurepip is not", r"(ensurepip) is not(?: available)?"),
    (TOOL, "InterpreterNotFound", r"InterpreterNotFound: (.{1,60})"),
    (TOOL, "could not find python interpreter", r"could not find python interpreter .{0,40}?(\S+)$"),
    (TOOL, "No interpreter found for", r"No interpreter found for (Python \S+)"),
    (TOOL, "Failed to spawn: ", rf"Failed to spawn: `{_NAME}`"),
    (TOOL, "Command not found: ", rf"Command not found: {_NAME}"),
    (VERSION, "requires a different Python", r"requires a different Python: \S+ not in \S+"),
    (VERSION, "cannot import name", r"cannot import name '(\w+)' from '[\w.]+'(?= \(\S*/lib/python[\d.]+/)"),
    (VERSION, "has no attribute", r"module '([\w.]+' has no attribute '\w+)'"),
    (VERSION, "was removed in the", r"`([\w.]+)` was removed in the \w+ [\d.]+ release"),
    (VERSION, "binary incompatibility", r"[\w.]+ size changed, may indicate binary incompatibility"),
    (SETTING, "settings are not configured", ""),
    (SLIP, "Apps aren't loaded yet", ""),
    (SLIP, "doesn't declare an explicit app_label", ""),
    (SLIP, "attempted relative import with no known parent package", ""),
    (SLIP, "can't open file", rf"can't open file '{_FILE}'"),
    (SLIP, "file or directory not found: ", rf"file or directory not found: {_FILE}"),
    # Node
    (MODULE, "Cannot find ", rf"Cannot find (?:module|package) '{_NAME}'"),
    (SLIP, "Cannot find module '/", r"Cannot find module '(/[^']+)'"),
    (MODULE, "Failed to resolve import", rf"Failed to resolve import \"{_NAME}\""),
    (USAGE, "issing script", rf"[Mm]issing script: \"?{_NAME}\"?"),
    (USAGE, '" not found', rf"(?:Command|Script) \"{_NAME}\" not found"),
    (TOOL, "could not determine executable to run", ""),
    (TOOL, "npx canceled due to missing packages", ""),
    (TOOL, "This is not the tsc command", r"This is not the (tsc) command"),
    (TOOL, "Executable doesn't exist at", ""),
    (SETTING, "Could not read package.json", ""),
    (SETTING, "ERR_PNPM_NO_", r"ERR_PNPM_NO_(?:IMPORTER_MANIFEST_FOUND|PKG_MANIFEST)"),
    (SETTING, "Unsupported URL Type", r"Unsupported URL Type \"\w+:\""),
    (SETTING, "ERESOLVE ", r"ERESOLVE (?:unable to resolve dependency tree|could not resolve)"),
    (SETTING, "Cannot use import statement outside a module", ""),
    (SETTING, "Unknown file extension", r"Unknown file extension \"(\.\w+)\""),
    (SETTING, "JavaScript heap out of memory", ""),
    (VERSION, "ERR_OSSL_EVP_UNSUPPORTED", ""),
    (VERSION, 'The engine "node" is incompatible', ""),
    (VERSION, "ERR_PNPM_UNSUPPORTED_ENGINE", ""),
    (VERSION, "compiled against a different Node.js version", ""),
    # JVM
    (SETTING, "JAVA_HOME", r"(JAVA_HOME)(?: environment variable)? is (?:not set|not defined|set to an invalid \w+)"),
    (TOOL, "Unable to locate a Java Runtime", ""),
    (TOOL, "No compiler is provided in this environment", ""),
    (VERSION, "Unsupported class file major version", r"Unsupported class file major version (\d+)"),
    (VERSION, "UnsupportedClassVersionError", ""),
    (VERSION, " release: ", r"invalid (?:source|target) release: (\S+)"),
    (VERSION, "release version ", r"release version (\d+) not supported"),
    (VERSION, "Cannot find a Java installation", ""),
    (VERSION, "No matching toolchains found", ""),
    (SETTING, "SDK location not found", ""),
    (SETTING, "there is no POM in this directory", ""),
    (SETTING, "does not contain a Gradle build", ""),
    (USAGE, "' not found in ", rf"[Tt]ask '(:?{_NAME})' not found in (?:root )?project"),
    (USAGE, "Unknown lifecycle phase", rf"Unknown lifecycle phase \"{_FILE}\""),
    (USAGE, "Could not find the selected project", rf"Could not find the selected project in the reactor: {_FILE}"),
    (SLIP, "Could not find or load main class", rf"Could not find or load main class {_FILE}"),
    # Go
    (SETTING, "go.mod file not found", ""),
    (SETTING, "main module", r"(?:cannot find|does not contain) main module"),
    (MODULE, "no required module provides package", rf"no required module provides package {_NAME}"),
    (MODULE, "missing go.sum entry", ""),
    (MODULE, "updates to go.mod needed", ""),
    (SETTING, "inconsistent vendoring", ""),
    (VERSION, "requires go >= ", r"requires go >= ([\d.]+)"),
    (VERSION, "invalid go version", ""),
    (SETTING, "requires cgo", ""),
    (TOOL, "C compiler ", rf"C compiler \"{_NAME}\" not found"),
    # Rust
    (SETTING, "could not find `Cargo.toml`", ""),
    (TOOL, "no such ", rf"no such (?:sub)?command: `{_NAME}`"),
    (TOOL, "linker `", rf"linker `{_NAME}` not found"),
    (TOOL, "is not installed", rf"(?:toolchain )?'{_NAME}' is not installed"),
    (TOOL, "rustup could not choose a version", ""),
    (VERSION, "requires rustc", r"requires rustc ([\d.]+)"),
    (VERSION, "may not be used on the stable release channel", ""),
    (VERSION, "` is required", r"feature `(edition\d+)` is required"),
    (VERSION, "lock file version", r"lock file version `?(\d+)`? (?:requires|was found)"),
    (MODULE, "Could not find directory of OpenSSL", r"Could not find directory of (OpenSSL)"),
    (USAGE, "no test target named", rf"no test target named `{_NAME}`"),
    (USAGE, "did not match any packages", rf"`{_NAME}` did not match any packages"),
    # Ruby
    (MODULE, "cannot load such file", rf"cannot load such file -- {_NAME}"),
    (MODULE, "Could not find gem", rf"Could not find gem '{_NAME}"),
    (MODULE, "in locally installed gems", ""),
    (MODULE, "in any of the sources", rf"Could not find {_NAME} in any of the sources"),
    (SETTING, "Could not locate Gemfile", ""),
    (SETTING, "You have already activated", rf"You have already activated {_NAME}"),
    (SETTING, "Migrations are pending", ""),
    (VERSION, "Your Ruby version is", r"Your Ruby version is [\d.]+, but your Gemfile specified"),
    (USAGE, "know how to build task", rf"Don't know how to build task '{_NAME}'"),
    # PHP
    (MODULE, "vendor/autoload.php", r"vendor/autoload\.php(?:\): [Ff]ailed to open stream|(?=' \(include_path))"),
    (MODULE, "ext-", r"(ext-\w+) .{0,40}missing from your system"),
    (MODULE, "could not find driver", ""),
    (VERSION, "your php version", r"your php version \(\S+\) does not satisfy"),
    (VERSION, "require a PHP version", r"require a PHP version \"[^\"]+\""),
    (USAGE, '" is not defined', rf"(?:Command|Script) \"{_NAME}\" is not defined"),
    (SLIP, "Could not open input file", rf"Could not open input file: {_FILE}"),
    # .NET
    (VERSION, "You must install or update .NET", ""),
    (VERSION, "A compatible .NET SDK was not found", ""),
    (VERSION, "NETSDK1045", r"NETSDK1045: The current .NET SDK does not support targeting"),
    (MODULE, "NETSDK1004", r"NETSDK1004: Assets file"),
    (SETTING, "MSB1003", r"MSB1003: Specify a project or solution file"),
    (SETTING, "MSB1011", r"MSB1011: Specify which project or solution file"),
    (TOOL, "the specified command or file was not found", ""),
    # Services
    (SERVICE, "Cannot connect to the Docker daemon", ""),
    (SERVICE, "Could not find a valid Docker environment", ""),
    (SETTING, "permission denied while trying to connect to the Docker", ""),
    (SERVICE, "connection to server ", r"connection to server .{0,80}?(?:port |PGSQL\.)(\d+)\"? failed"),
    (SERVICE, "could not connect to server", ""),
    (SERVICE, "Can't connect to ", r"Can't connect to (?:local )?(MySQL) server"),
    (SERVICE, "ECONNREFUSED ", rf"ECONNREFUSED {_PLACE}"),
    (SERVICE, "onnection refused", rf"(?:{_PLACE}\D{{0,20}})?[Cc]onnection refused"),
    (SERVICE, "Connection to ", rf"Connection to {_PLACE} refused"),
    (SERVICE, '" does not exist', rf"FATAL: +(?:database|role) \"{_NAME}\" does not exist"),
    # Any tool
    (SETTING, "variable not found", rf"[Ee]nvironment variable not found: {_VARIABLE}"),
    (SETTING, "nvironment variable", rf"variable \W?{_VARIABLE}\W? (?:(?:is )?not set|is required|must be set)"),
    (SETTING, " set", r"\b([A-Z][A-Z\d]*_[A-Z\d_]+)\W? (?:environment variable )?(?:is not set|must be set)"),
    (USAGE, "nrecognized ", rf"[Uu]nrecognized (?:arguments|option|CLI Parameter):? {_OPTION}"),
    (USAGE, " option", rf"(?:no such|[Uu]nknown|invalid|illegal|bad)(?: command-line)? option:? (?:-- )?{_OPTION}"),
    (USAGE, "unexpected argument '-", r"unexpected argument '(-[\w-]+)'?"),
    (USAGE, "unknown flag: ", r"unknown flag: (-[\w-]+)"),
    (USAGE, "flag provided but not defined", r"flag provided but not defined: (-[\w-]+)"),
)  # fmt: skip

# The programs that print a sign, where a line may well run several.
SPEAKERS = {
    "externally-managed-environment": ("pip", "uv"),
    "Could not open lock file": ("apt", "apt-get"),
    "Unable to locate package": ("apt", "apt-get"),
}

# A line that starts like this quotes code or reports something that the run survived.
_NO_ERROR = (
    "raise ",
    "throw ",
    "assert",
    "expect(",
    "print(",
    "return ",
    "if ",
    "#",
    "//",
    ">",
    "+",
    '"',
    "'",
)
_SURVIVED = (
    "skipped [",
    "skipped (",
    "skipping",
    "skip:",
    "skipped '",
    "xfail",
    "warning",
    "warn ",
    "assertionerror",
    "expected",
    "e       assert",
)

# In lower case. These pass by themselves, so they say nothing about the machine or the code.
_OUTAGES = (
    *("rate limit exceeded", "rate limit reached", "rate limited", "secondary rate limit", "pull rate limit"),
    *("ratelimiterror", "rate-limited", "too many requests", "toomanyrequests", "quota exceeded"),
    *("service unavailable", "bad gateway", "gateway timeout", "gateway time-out", "temporarily unavailable"),
    *("temporary failure in name resolution", "temporary failure resolving", "could not resolve host"),
    *("name or service not known", "network is unreachable", "no such host", "unknownhostexception"),
    *("eai_again", "getaddrinfo enotfound", "etimedout", "econnreset", "socket hang up"),
    *("connection timed out", "connection reset by peer", "tls handshake timeout", "i/o timeout"),
    *("spurious network error", "try again later", "could not get lock", "system is starting up"),
    *(f"{word} {status}" for word in ("http", "error", "error:", "code", "code:") for status in (429, 502, 503, 504)),
)  # fmt: skip

_HEAD, _TAIL = 6_000, 14_000
_LONGEST_LINE = 500
_MOST_LINES_TRIED = 20
_MOST_OBSTACLES = 3


class Obstacle:
    """`error` is only the sign's own words, since the rest of its line can hold anything."""

    __slots__ = ("error", "kind", "subject")

    def __init__(self, kind: str, subject: str, error: str) -> None:
        self.kind, self.subject, self.error = kind, subject, error


def is_outage(output: str) -> bool:
    end = output[-4000:].lower()
    return any(sign in end for sign in _OUTAGES)


def obstacles_in(output: str) -> list[Obstacle]:
    """The last obstacle of each sign, the last in the output first: an error's causes are printed before it."""
    if len(output) > _HEAD + _TAIL:
        output = f"{output[:_HEAD]}\n{output[-_TAIL:]}"
    if "\x1b" in output:
        output = re.sub(r"\x1b\[[0-9;?]*+[A-Za-z]", "", output)
    found: dict[int, Obstacle] = {}
    lines: list[str] = []
    for kind, needle, pattern in _SIGNS:
        if needle not in output:
            continue
        lines = lines or [line.strip()[:_LONGEST_LINE] for line in reversed(output.splitlines())]
        holding = [at for at, line in enumerate(lines) if needle in line and at not in found]
        for at in holding[:_MOST_LINES_TRIED]:
            if _is_error(lines[at]) and (match := re.search(pattern or re.escape(needle), lines[at])):
                found[at] = Obstacle(kind, next(filter(None, match.groups()), needle), match[0])
                break
    distinct = {found[at].subject: found[at] for at in sorted(found)}
    return list(distinct.values())[:_MOST_OBSTACLES]


def _is_error(line: str) -> bool:
    # Gradle puts "> " before its errors, and Windows starts one with the quoted program.
    if line.startswith(_NO_ERROR) and not line.startswith("> ") and "is not recognized" not in line:
        return False
    lower = line.lower().replace("unexpected", "")
    return not line.startswith(">  ") and not any(word in lower[:80].partition("--")[0] for word in _SURVIVED)
