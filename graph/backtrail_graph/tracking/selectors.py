"""Parses selectors such as `file:/etc/passwd` into look-ups."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.five_tuple import canonical_ip, five_tuple
from backtrail_graph.model.index_keys import CONTAINER_PREFIX, Key, Value
from backtrail_graph.model.text import byte_spellings, endpoint

MAX_LENGTH = 20_000
"""A path of 4,096 bytes still fits when each is written as an escape."""

_ENDPOINT = re.compile(r"\[(?P<bracketed>.+)\](?::(?P<port6>\d{1,5}))?|(?P<plain>[^:]+):(?P<port4>\d{1,5})")
_FLOW = re.compile(r"(?:(tcp|udp)[/,])?(.+?)(?:->|-|,)(.+)")
_COMMUNITY = (Key.COMMUNITY, Key.NAT_COMMUNITY)

Lookup = tuple[tuple[Key, ...], list[Value]]


@dataclass(frozen=True)
class Selector:
    text: str
    kind: str
    keys: tuple[Key, ...]  # empty for `id:`
    values: list[Value]


def parse_selector(text: str) -> Selector:
    if len(text) > MAX_LENGTH:
        raise BadInputError(f"the selector is longer than {MAX_LENGTH:,} characters")
    kind, colon, value = text.partition(":")
    if not colon or kind not in _KINDS:
        known = ", ".join(f"{name}:" for name in (*_KINDS, "alert"))
        raise BadInputError(f"unknown selector {text[:80]!r}; start it with one of {known}")
    parse, example = _KINDS[kind]
    try:
        return Selector(text, kind, *parse(value))
    except ValueError:
        raise BadInputError(f"{text[:80]!r} is not a valid selector; write it like {kind}:{example}") from None


def parse_endpoint(text: str) -> tuple[str, int | None]:
    match = _ENDPOINT.fullmatch(text)
    if not match:
        return canonical_ip(text), None
    port = match["port4"] or match["port6"]
    if port and int(port) > 65535:
        raise ValueError(port)
    return canonical_ip(match["plain"] or match["bracketed"]), int(port) if port else None


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII | re.DOTALL):
        raise ValueError(text)
    return text


def _paths(text: str) -> list[Value]:
    return list(
        dict.fromkeys(
            form for path in byte_spellings(_matching(".+", text)) for form in (path, posixpath.normpath(path))
        )
    )


def _ip(text: str) -> Lookup:
    ip, port = parse_endpoint(text)
    return (Key.IP if port is None else Key.PEER,), [endpoint(ip, port)]


def _flow(text: str) -> Lookup:
    match = _FLOW.fullmatch(text.lower())
    if not match:
        raise ValueError(text)
    ends = (*parse_endpoint(match[2]), *parse_endpoint(match[3]))
    flows = [five_tuple(protocol, *ends) for protocol in ([match[1]] if match[1] else ["tcp", "udp"])]
    if not all(flows):
        raise ValueError(text)
    return _COMMUNITY, [flow.community_id() for flow in flows if flow]


_KINDS: dict[str, tuple[Callable[[str], Lookup], str]] = {
    "file": (lambda text: ((Key.PATH,), _paths(text)), "/etc/passwd"),
    "exe": (lambda text: ((Key.EXE,), _paths(text)), "/usr/bin/curl"),
    "pid": (lambda text: ((Key.PID,), [int(_matching(r"\d{1,10}", text))]), "412"),
    "ip": (_ip, "192.0.2.7, ip:192.0.2.7:443 or ip:[2001:db8::1]:443"),
    "sha256": (lambda text: ((Key.SHA256,), [_matching("[0-9a-f]{64}", text.lower())]), "HEX, with 64 digits"),
    "id": (lambda text: ((), [_matching(r"[\w.:~-]+", text)]), "ID, as `find` prints it"),
    "flow": (_flow, "tcp/192.0.2.1:5000-192.0.2.7:443"),
    "community": (
        lambda text: (_COMMUNITY, [_matching(r"1:[\w+/]{27}=", text)]),
        "1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
    ),
    "container": (
        lambda text: ((Key.CONTAINER,), [_matching(".+", text)[:CONTAINER_PREFIX]]),
        f"ID, with at least its first {CONTAINER_PREFIX} characters",
    ),
    "dns": (lambda text: ((Key.DNS,), [_matching(".+", text).lower().rstrip(".")]), "example.org"),
}
