"""The values by which nodes are looked up.

A store indexes a 64-bit digest of each, since a path or a command line can be longer than an index entry may be.
"""

from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b

from backtrail_graph.model.five_tuple import nat_tuple, own_tuple
from backtrail_graph.model.text import decode_escaped, endpoint
from backtrail_graph.model.types import SECOND, Facts, Node

CONTAINER_PREFIX = 12
"""Sensors and runtimes print this many characters of a container id."""

_SEARCHABLE_LENGTH = 1024

CUT_MARK = "\x01\x01\x01"
"""Ends a searchable text that is only the start of a command line."""

OPENED_SPAN = 60 * SECOND

Value = bytes | str | int


class Key(StrEnum):
    PATH = "path"  # any of a node's names; the others hold one value for each node
    EXE = "exe"
    COMMAND = "command"
    PID = "pid"
    PARENT = "parent"
    SESSION = "session"
    CONTAINER = "container"
    SHA256 = "sha256"
    IP = "ip"
    PEER = "peer"
    DNS = "dns"
    COMMUNITY = "community"
    NAT_COMMUNITY = "nat_community"
    OPENED = "opened"  # which end of a connection a socket is, and in which minute it opened


_PROCESS_KEYS = (Key.EXE, Key.COMMAND, Key.PID, Key.PARENT, Key.SESSION, Key.CONTAINER)

SOCKET_VALUES: dict[Key, Callable[[Node], str | None]] = {
    Key.IP: lambda socket: socket.facts.remote_ip,
    Key.PEER: lambda socket: socket.facts.remote_ip and endpoint(socket.facts.remote_ip, socket.facts.remote_port),
    Key.DNS: lambda socket: _peer_name_of(socket.facts),
    Key.COMMUNITY: lambda socket: flow.community_id() if (flow := own_tuple(socket.facts)) else None,
    Key.NAT_COMMUNITY: lambda socket: flow.community_id() if (flow := nat_tuple(socket.facts)) else None,
    Key.OPENED: lambda socket: opened(socket.facts, socket.first_seen),
}

_NOT_A_PROCESS, _NOT_A_SOCKET = (0,) * len(_PROCESS_KEYS), (0,) * len(SOCKET_VALUES)

NODE_KEYS = (Key.SHA256, *_PROCESS_KEYS, *SOCKET_VALUES)


@lru_cache(maxsize=4096)  # programs, parents and sessions repeat
def digest(value: Value) -> int:
    raw = value if isinstance(value, bytes) else str(value).encode("utf-8", "surrogateescape")
    return int.from_bytes(blake2b(raw, digest_size=8).digest(), "little", signed=True)


def command_of(facts: Facts) -> bytes | None:
    return b"\0".join(facts.argv) if facts.argv else None


def session_of(node: Node) -> str | None:
    return None if node.facts.session is None else f"{node.host}/{node.boot}/{node.facts.session}"


def opened(facts: Facts, time: int) -> str | None:
    """Returns a socket's value for `Key.OPENED`, if its other end may be on another host."""
    is_remote = bool(facts.dns) if facts.remote_ip is None else not facts.remote_ip.startswith(("127.", "::", "0."))
    return opened_at(facts.role, time) if facts.role and is_remote and facts.protocol in (None, "tcp") else None


def opened_at(role: str, time: int) -> str:
    return f"{role} {time // OPENED_SPAN}"


def keys_of(node: Node) -> list[int]:
    """Returns a digest for each of `NODE_KEYS`, in their order, with 0 where the node has no such value."""
    facts = node.facts
    values: tuple[Value | None, ...]
    content = 0 if facts.sha256 is None else digest(facts.sha256.lower())
    if node.kind == "process":
        values = facts.exe, command_of(facts), facts.pid, facts.parent, session_of(node), _container_of(facts)
        return [content, *[0 if value is None else digest(value) for value in values], *_NOT_A_SOCKET]
    if node.kind == "socket":
        values = tuple([value_of(node) for value_of in SOCKET_VALUES.values()])
        return [content, *_NOT_A_PROCESS, *[0 if value is None else digest(value) for value in values]]
    return [content, *_NOT_A_PROCESS, *_NOT_A_SOCKET]


def counted_keys_of(node: Node) -> tuple[int, int, int, int]:
    """Returns what `keys_of` does for the program, the container, the peer's address and its name."""
    facts = node.facts
    if node.kind == "process":
        return _digest_if_any(facts.exe), _digest_if_any(_container_of(facts)), 0, 0
    return 0, 0, _digest_if_any(facts.remote_ip), _digest_if_any(_peer_name_of(facts))


def _container_of(facts: Facts) -> str | None:
    return facts.container and facts.container[:CONTAINER_PREFIX]


def _peer_name_of(facts: Facts) -> str | None:
    return facts.dns and facts.dns.lower().rstrip(".")


def _digest_if_any(value: Value | None) -> int:
    return 0 if value is None else digest(value)


def searchable(facts: Facts) -> str | None:
    """Returns the text in which a free search looks, besides a node's names."""
    if facts.remote_ip:
        text = f"{endpoint(facts.remote_ip, facts.remote_port)} {facts.dns or ''}"
        return " ".join((text, *filter(None, [facts.request, *(facts.forwarded_for or ())]))).lower()
    words = b" ".join(filter(None, (facts.exe, facts.label, *(facts.argv or ()))))
    text = decode_escaped(words[:_SEARCHABLE_LENGTH].replace(b"\0", b" ")).lower()
    return text + CUT_MARK if len(words) > _SEARCHABLE_LENGTH else text or None
