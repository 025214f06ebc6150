"""Removes secrets from text before it is written anywhere.

Hooks use this module, so it needs only the standard library and compiles a pattern only when the
text holds one of its clues. Every pattern is anchored or bounded, which keeps the time linear.
"""

from __future__ import annotations

import re

MARK = "[REDACTED]"

# A token starts a word, or follows an escape: a literal \n, a %3D or a terminal's colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))"
# Issuers' formats, each behind the literal clues that any match must contain.
_TOKENS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}+"),
    (("github_pat_",), r"github_pat_\w{20,}+"),
    (("glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"), r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{16,}+"),
    (("sk-",), r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}+|[\w-]{0,24}?[A-Za-z0-9]{20}[\w-]*+)"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}+"),
    (("AKIA", "ASIA", "ABIA", "ACCA"), r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("AIza", "GOCSPX-", "ya29."), r"(?:AIza|GOCSPX-|ya29\.)[\w-]{24,}+"),
    (("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}+"),
    (("hooks.slack.com/",), r"(?<=hooks\.slack\.com/)[a-z]{1,12}/[\w/]{20,}+"),
    (("/api/webhooks/",), r"(?<=/api/webhooks/)\d{10,24}/[\w-]{30,}+"),
    (("npm_", "hf_", "gsk_", "r8_", "xai-", "pplx-"), r"(?:npm_|hf_|gsk_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}+"),
    (("pypi-Ag",), r"pypi-Ag[\w-]{30,}+"),
    (("SG.",), r"SG\.[\w-]{16,32}\.[\w-]{16,}+"),
    (("_v1_", "shp", "dapi", "sbp_"), r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|dapi|sbp_)[a-f0-9]{32,}+"),
    (("dckr_pat_", "lin_api_", "hvs.", "glsa_"), r"(?:dckr_pat_|lin_api_|hvs\.|glsa_)[\w-]{24,}+"),
    (("ATATT", "sntry", "PMAK-", "ntn_"), r"(?:ATATT|sntry[su]_|PMAK-|ntn_)[\w=+/-]{40,}+"),
    (("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-[A-Z0-9]{20,}+"),
    ((":AA",), r"\d{8,10}:AA[\w-]{30,}+"),
    (("eyJ",), r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
)
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
# A block that was cut off has no END line; its body then runs for as long as it looks like base64.
_PEM = (
    rf"-----BEGIN {_PEM_LABEL}(?:(?:[^-]|-(?!----))*+-----END {_PEM_LABEL}"
    r"|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{8,}+)*+)"
)
_URL_PASSWORD = r"(://[^\s:/]{0,200}+:)(?!\d{1,5}[/?#,;])([^\s\"'<>]{1,200})(?=@[\w\[$<{])"
_HEADER = r"(?i)(\bbearer +|authorization[\"']?[:=] *[\"']?(?:basic|token|bearer) +)([\w.~+/=-]{8,}+)"
_LOGIN = r"((?<!\S)(?:-u|--user)[ =][\"']?[\w.@-]{1,64}:)(?!\d+\b)([^\s\"']{3,}+)"

# Places that hold a secret if what stands there looks like one. The clues are in lower case.
_PLACES: tuple[tuple[tuple[str, ...], str], ...] = (
    (("bearer ", "authorization"), _HEADER),
    (("://",), r"(https?://)([\w-]{20,200}+)(?=@\w)"),
    (("sig=", "signature="), r"(?i)([?&](?:sig|[\w-]{0,10}signature)=)([\w%+/=-]{16,}+)"),
    (("cookie",), r"(?i)(\b[\w.-]{0,20}?(?:session|sessid|sid|auth)\w{0,10}=)([\w%.+/=-]{16,}+)"),
    (("password ", "passphrase "),
     r"(?i)(\bpass(?:word|phrase) (?:is|was|to) [\"'`]?)([\w!@#$%^&*+]++)(?![.(/-]\w)"),
    (("token_", "secret_", "key_", "password_"),
     r"((?:TOKEN|SECRET|KEY|PASSWORD)(?:_[A-Z0-9]{1,12}){1,2}=[\"']?)((?=[\w+=-]{16})[\w+/=-]++)"),
)  # fmt: skip
# Places that hold nothing but a password.
_PASSWORD_PLACES: tuple[tuple[tuple[str, ...], str], ...] = (
    (("curl ",), _LOGIN),
    (("mysql", "mariadb"), r"(\b(?:mysql|mariadb)[\w-]{0,10}(?: [^\s|;&]{1,80}+){0,8}? -p[\"']?)([^\s\"']{3,}+)"),
    (("sshpass ",), r"(\bsshpass -p ?[\"']?)([^\s\"']++)"),
    (("password>", "secret>", "token>", "key>"),
     r"(?i)(<\w{0,20}?(?:password|secret|token|api_?key)>)([^\s<]++)(?=</)"),
    (("identified by ", "password '"), r"((?:(?i:identified by)|PASSWORD) ')([^'\n]{1,200}+)(?=')"),
)  # fmt: skip

_NAME_CLUES = ("pass", "pwd", "secret", "token", "key", "credential")
_PASSWORD_NAME = r"password|passwd|passphrase|(?<=[_-])(?:pass|pwd)|(?<=;)pwd"
_SECRET_NAME = (
    rf"(?i:{_PASSWORD_NAME}|secret|token|credentials?|secret_key_base"
    r"|(?:api|access|secret|private|auth|account|signing|encryption|master|license)[_-]?key)|(?<=[A-Z]_)KEY"
)
_VALUE = r"\\\"[^\"\\\n]{1,4096}\\\"|\"(?:[^\"\\\n]|\\.){1,4096}+\"|'[^'\n]{1,4096}'|[\"'`]?[^\s\"'`]++"
# The name may be quoted, subscripted, set in Markdown or given a type.
_SIGN = (
    r"(?:\*\*|`|\\?[\"']?\]?)(?:: ?&?(?i:str|string)(?= ?=))?"
    r"[ \t]{0,8}(?::=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?)[ \t]{0,8}"
)
_ASSIGNMENT = rf"({_SECRET_NAME})({_SIGN})({_VALUE})"
_FLAG = rf"(?<!\S)(--[\w-]{{0,30}}?(?:{_SECRET_NAME}))( )({_VALUE})"
# Says where a secret is, or stands in for one, without being one.
_REFERENCE = (
    r"(?i:none|null|nil|true|false|yes|no|on|off|undefined|str|string|required|same-origin|\*+|x+|\.+|\d{1,3})$"
    r"|\$[{(]|\$[A-Za-z_]+$|\$[A-Z_][A-Z0-9_]*$|%\w+%$|%[s(]|op://|vault:|env:|~/|\.env\b|[A-Z]+(?:_[A-Z]+)+$"
    r"|[<{\[](?!(?=\D*+\d)[^\s<>{}\[\]()\"':,.]*+$)"
    r"|(?![A-Za-z0-9/+]{40}$)\.{0,2}/[a-z._-]+(?:/|$)"
)
_CODE = r"[A-Za-z_](?:[\w.]|::)*+[(\[]|[A-Za-z_]+(?:(?:\.|::)[A-Za-z_]+)+$"
# A variable in camel case, with the comma or bracket that shows it to be code.
_VARIABLE = r"[a-z]{2,}+(?:[A-Z][a-z]++)++\d?[,;)]++"


def redact(text: str) -> str:
    """Return `text` with each secret replaced by `[REDACTED]`.

    >>> redact("postgres://app:hunter2@db/orders")
    'postgres://app:[REDACTED]@db/orders'
    """
    if "PRIVATE KEY" in text:
        text = re.sub(_PEM, lambda found: MARK + "\n" * found[0].count("\n"), text)
    for clues, pattern in _TOKENS:
        if any(clue in text for clue in clues):
            text = re.sub(_START + pattern, MARK, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_PASSWORD, _hide_password, text)
    lower = text.lower()
    for places, hide in ((_PASSWORD_PLACES, _hide_password), (_PLACES, _hide_random)):
        for clues, pattern in places:
            if any(clue in lower for clue in clues):
                text = re.sub(pattern, hide, text)
    if any(clue in lower for clue in _NAME_CLUES):
        text = re.sub(_ASSIGNMENT, _hide_assigned, text)
        if "--" in text:
            text = re.sub(_FLAG, _hide_assigned, text)
    return text


def redact_named(name: str, value: str) -> str:
    """Redact a value that is kept apart from its name, as a fact's is."""
    secret_name = re.search(rf"(?:{_SECRET_NAME})$", name.strip().replace(" ", "_"))
    if secret_name and len(value.split()) == 1 and not re.match(f"{_REFERENCE}|{_CODE}", value):
        return MARK
    return redact(value)


def _hide_password(found: re.Match[str]) -> str:
    return found[0] if re.match(_REFERENCE, found[2]) else found[1] + MARK


def _hide_random(found: re.Match[str]) -> str:
    return _hide_password(found) if _looks_random(found[2]) else found[0]


def _hide_assigned(found: re.Match[str]) -> str:
    name, sign, raw = found.groups()
    value = raw.strip("\\\"'`")
    quoted = raw[-1] in "\"'"
    if not quoted:
        value = value.rstrip(",;.)]}")
    if not value or re.match(_REFERENCE, value):
        return found[0]
    # People make up passwords and secrets out of words, but tokens are issued.
    if name.lower().startswith(("token", "credential")) and sign != "=" and re.fullmatch(_VARIABLE, raw):
        return found[0]
    if _is_secret(name, sign, value, quoted):
        return name + sign + raw.replace(value, MARK, 1)
    # What was taken for a value may hold the next assignment, as in a query string.
    return name + sign + (re.sub(_ASSIGNMENT, _hide_plainly, raw))


def _hide_plainly(found: re.Match[str]) -> str:
    return (
        found[1] + found[2] + MARK if _looks_random(found[3]) and not re.match(_CODE, found[3]) else found[0]
    )


def _is_secret(name: str, sign: str, value: str, quoted: bool) -> bool:
    password = "pass" in name.lower() or "pwd" in name.lower()
    # These names also hold counts and identifiers, as in MAX_TOKEN=4096 and PRIMARY_KEY=user_id_2.
    if name == "TOKEN" and re.fullmatch(r"\d{1,7}", value):
        return False
    if name in ("token", "KEY") and re.fullmatch(r"[a-z]+(?:_(?:[a-z]+|v?\d))+", value):
        return False
    if name == "KEY":
        return _looks_random(value) and not re.match(_CODE, value)
    if quoted:
        return password or (len(value) >= 8 and " " not in value)
    if re.match(_CODE, value):
        return False
    # Shell and query-string style has no spaces, so the value is a literal unless it names a variable.
    if sign == "=" and (name.isupper() or password):
        return not (re.fullmatch(r"[a-z_]+", value) and re.search(r"pass|pwd|secret|token", value))
    return _looks_random(value) or (password and len(value) >= 6 and bool(re.search(r"\d", value)))


def _looks_random(value: str) -> bool:
    if len(value) < 8:
        return False
    mixed_case = len(re.findall(r"[a-z][A-Z]", value[:200])) >= len(value[:200]) / 6
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value)) or (
        len(value) >= 12 and mixed_case
    )
