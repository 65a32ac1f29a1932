"""Parses selectors such as `file:/etc/passwd`, as people type or paste them, into look-ups and scans."""

import ipaddress
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.five_tuple import canonical_ip, five_tuple
from backtrail_graph.model.index_keys import CONTAINER_PREFIX, Key, Value
from backtrail_graph.model.text import basename, byte_spellings, decode_escaped, endpoint, refang, unquote
from backtrail_graph.model.types import Kind, Node
from backtrail_graph.store import Scan

MAX_LENGTH = 20_000
"""A path of 4,096 bytes still fits when each is written as an escape."""

_ENDPOINT = re.compile(r"\[(?P<bracketed>.+)\](?::(?P<port6>\d{1,5}))?|(?P<plain>[^:]+):(?P<port4>\d{1,5})")
_FLOW = re.compile(r"(?:(tcp|udp)[/,])?(.+?)(?:->|-|,)(.+)")
_COMMUNITY = (Key.COMMUNITY, Key.NAT_COMMUNITY)
_NAMES_MANY = frozenset({"ip", "dns", "sha256", "user", "session", "incident", "any"})


class Pattern(NamedTuple):
    """A test that no index answers. The store's scan finds the candidates."""

    scan: Scan
    accepts: Callable[[Node], bool]


class _Parsed(NamedTuple):
    keys: tuple[Key, ...] = ()
    values: Sequence[Value] = ()
    patterns: Sequence[Pattern] = ()


@dataclass(frozen=True)
class Selector:
    text: str
    kind: str
    keys: tuple[Key, ...] = ()
    values: Sequence[Value] = ()  # of the keys; without keys, they are ids, or what `find` resolves for this kind
    patterns: Sequence[Pattern] = ()  # if the look-up matches nothing, the first of these that matches holds
    parts: Sequence["Selector"] = ()

    @property
    def names_many(self) -> bool:
        """Returns whether a trace starts from every match by default."""
        return self.kind in _NAMES_MANY


def parse_selector(text: str) -> Selector:
    if len(text) > MAX_LENGTH:
        raise BadInputError(f"the selector is longer than {MAX_LENGTH:,} characters")
    whole = unquote(text)
    kind, colon, value = (text if whole == text.strip() else whole).partition(":")
    kind = kind.strip().lower()
    if not colon or kind not in _KINDS:
        known = ", ".join(f"{name}:" for name in (*_KINDS, "alert", "incident"))
        raise BadInputError(f"unknown selector {text[:80]!r}; start it with one of {known}")
    parse, example = _KINDS[kind]
    try:
        # A name may really end in a space or a quote, so paths are tried as typed too.
        return Selector(text, kind, *parse(value if kind in ("file", "exe") else unquote(value)))
    except ValueError:
        raise BadInputError(f"{text[:80]!r} is not a valid selector; write it like {kind}:{example}") from None


def any_of(selectors: Sequence[Selector]) -> Selector:
    """Returns a selector that matches whatever one of these does."""
    if len(selectors) == 1:
        return selectors[0]
    parts = [part for selector in selectors for part in selector.parts or [selector]]
    return Selector(" ".join(selector.text for selector in selectors), "any", parts=parts)


def by_ids(ids: Iterable[str], text: str) -> Selector:
    """Returns a selector of these nodes, from all of which a trace starts. Errors call it by the text."""
    return Selector(text, "any", values=list(ids))


def containing(text: str) -> Selector:
    """Returns a selector of the nodes whose path, command line or address contains the text, in any case."""
    wanted = text.lower()

    def accepts(node: Node) -> bool:
        facts = node.facts
        peer = facts.remote_ip and endpoint(facts.remote_ip, facts.remote_port)
        words = b" ".join(word for word in (facts.exe, facts.label, *(facts.argv or ())) if word)
        texts = (f"{peer or ''} {facts.dns or ''}", decode_escaped(words), *_paths_of(node))
        texts += (facts.request or "", *(facts.forwarded_for or ()))
        return any(wanted in each.lower() for each in texts)

    return Selector(text, "text", patterns=[Pattern(Scan(text=wanted), accepts)])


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


def _wildcard(text: str, kind: Kind, texts_of: Callable[[Node], Iterable[str]]) -> Pattern:
    """Returns the pattern in which `*` stands for any text, and every other character for itself."""
    glob = re.sub(r"[?[]", r"[\g<0>]", text)
    scan = Scan(kind, max(text.split("*"), key=len).lower())
    return Pattern(scan, lambda node: any(fnmatchcase(each, glob) for each in texts_of(node)))


def _paths_of(node: Node) -> list[str]:
    return [decode_escaped(name.path) for name in node.names]


def _command_of(node: Node) -> str:
    return decode_escaped(b" ".join(node.facts.argv or ())).lower()


def _spellings(text: str) -> list[Value]:
    paths = [*byte_spellings(text), *byte_spellings(_matching(".+", unquote(text)))]
    return list(dict.fromkeys(form for path in paths for form in (path, posixpath.normpath(path))))


def _file(text: str) -> _Parsed:
    patterns = [_wildcard(unquote(text), Kind.FILE, _paths_of)] if "*" in text else []
    return _Parsed((Key.PATH,), _spellings(text), patterns)


def _exe(text: str) -> _Parsed:
    def names(process: Node) -> list[str]:
        exe = process.facts.exe or b""
        return [decode_escaped(exe if "/" in text else basename(exe))]

    patterns = [_wildcard(unquote(text), Kind.PROCESS, names)] if "*" in text or "/" not in text else []
    return _Parsed((Key.EXE,), _spellings(text), patterns)


def _command(text: str) -> _Parsed:
    wanted = _matching(".+", text).lower()
    patterns = [Pattern(Scan(Kind.PROCESS, wanted), lambda process: wanted in _command_of(process))]
    if "*" in wanted:
        patterns.append(_wildcard(f"*{wanted}*", Kind.PROCESS, lambda process: [_command_of(process)]))
    return _Parsed(patterns=patterns)


def _without_url(text: str) -> str:
    """Returns an indicator's address or name, which reports defang and often give as a URL."""
    text = refang(text)
    return urlsplit(text).netloc.rpartition("@")[2] if "://" in text else text


def _ip(text: str) -> _Parsed:
    text = _without_url(text)
    if "/" not in text:
        ip, port = parse_endpoint(text)
        return _Parsed((Key.IP if port is None else Key.PEER,), [endpoint(ip, port)])
    network = ipaddress.ip_network(text, strict=False)
    octets = str(network.network_address).split(".")[: network.prefixlen // 8] if network.version == 4 else []

    def accepts(socket: Node) -> bool:
        return socket.facts.remote_ip is not None and ipaddress.ip_address(socket.facts.remote_ip) in network

    return _Parsed(patterns=[Pattern(Scan(Kind.SOCKET, ".".join(octets)), accepts)])


def _dns(text: str) -> _Parsed:
    return _Parsed((Key.DNS,), [_matching(".+", re.split("[/:]", _without_url(text))[0]).lower().rstrip(".")])


def _flow(text: str) -> _Parsed:
    match = _FLOW.fullmatch(refang(text).lower().replace(" ", ""))
    if not match:
        raise ValueError(text)
    ends = (*parse_endpoint(match[2]), *parse_endpoint(match[3]))
    flows = [five_tuple(protocol, *ends) for protocol in ([match[1]] if match[1] else ["tcp", "udp"])]
    if not all(flows):
        raise ValueError(text)
    return _Parsed(_COMMUNITY, [flow.community_id() for flow in flows if flow])


def _audit_key(text: str) -> _Parsed:
    return _Parsed(patterns=[Pattern(Scan(Kind.PROCESS, facts={"audit_keys": [_matching(".+", text)]}), bool)])


_KINDS: dict[str, tuple[Callable[[str], _Parsed], str]] = {
    "file": (_file, "/etc/passwd"),
    "exe": (_exe, "/usr/bin/curl"),
    "pid": (lambda text: _Parsed((Key.PID,), [int(_matching(r"\d{1,10}", text))]), "412"),
    "ip": (_ip, "192.0.2.7, ip:192.0.2.7:443, ip:[2001:db8::1]:443 or ip:192.0.2.0/24"),
    "sha256": (lambda text: _Parsed((Key.SHA256,), [_matching("[0-9a-f]{64}", text.lower())]), "HEX, with 64 digits"),
    "id": (lambda text: _Parsed(values=[_matching(r"[\w.:~-]+", text)]), "ID, as `find` prints it"),
    "flow": (_flow, "tcp/192.0.2.1:5000-192.0.2.7:443"),
    "community": (
        lambda text: _Parsed(_COMMUNITY, [_matching(r"1:[\w+/]{27}=", text)]),
        "1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
    ),
    "container": (
        lambda text: _Parsed((Key.CONTAINER,), [_matching(".+", text)[:CONTAINER_PREFIX]]),
        f"ID, with at least its first {CONTAINER_PREFIX} characters",
    ),
    "dns": (_dns, "example.org"),
    "host": (lambda text: _Parsed(values=[_matching(".+", text)]), "web1"),
    "user": (lambda text: _Parsed(values=[_matching(".+", text)]), "www-data or user:33"),
    "session": (lambda text: _Parsed(values=[_matching(r"(\w+/\w+/)?\d{1,10}", text)]), "7"),
    "cmd": (_command, "TEXT"),
    "key": (_audit_key, "NAME, as an audit rule's -k gives it"),
}
