"""Knows what in an output says that a command cannot work on this machine, and what is only an outage."""

from __future__ import annotations

# In lower case. These pass by themselves, so they say nothing about the machine or the code.
_OUTAGES = (
    *("rate limit", "ratelimit", "rate-limit", "too many requests", "toomanyrequests", "quota exceeded"),
    *("service unavailable", "bad gateway", "gateway timeout", "gateway time-out", "temporarily unavailable"),
    *("temporary failure in name resolution", "temporary failure resolving", "could not resolve host"),
    *("name or service not known", "network is unreachable", "no such host", "unknownhostexception"),
    *("eai_again", "getaddrinfo enotfound", "etimedout", "econnreset", "socket hang up"),
    *("connection timed out", "connection reset by peer", "read timed out", "tls handshake timeout"),
    *("i/o timeout", "spurious network error", "try again later"),
    *(
        f"{word} {status}"
        for word in ("http", "error", "error:", "status code", "status code:")
        for status in (429, 502, 503, 504)
    ),
)


def is_outage(output: str) -> bool:
    end = output[-4000:].lower()
    return any(sign in end for sign in _OUTAGES)
