"""The types of a parsed rule document."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network


def as_ipv6(network: IPv4Network | IPv6Network) -> IPv6Network:
    """Maps an IPv4 network into IPv6, so that a socket of one family cannot evade a rule written for the other."""
    if isinstance(network, IPv6Network):
        return network
    return IPv6Network(f"::ffff:{network.network_address}/{96 + network.prefixlen}")


@dataclass(frozen=True)
class Condition:
    """A comparison with one value of `uid`, `exe` or another key of `who`."""

    key: str
    value: int | str  # under `uid` and the other ids, a text is an account's name


@dataclass(frozen=True)
class Combination:
    key: str  # all, any, or not
    parts: tuple["Who", ...]


Who = Condition | Combination

EVERYONE = Combination("all", ())


@dataclass(frozen=True)
class What:
    """The operations that a rule is about. An empty list sets no condition."""

    key: str
    under: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    mode_bits: int = 0
    networks: tuple[IPv6Network, ...] = ()
    excepted_networks: tuple[IPv6Network, ...] = ()
    ports: tuple[int, ...] = ()
    signals: tuple[int, ...] = ()
    to_collector: bool = False
    to: Who = EVERYONE
    lists: tuple[str, ...] = ()
    hashes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Rule:
    name: str
    then: str
    who: Who = EVERYONE
    what: What | None = None
    enforced: bool = False  # true only if both the document and the rule enforce it
    seconds: int = 300  # how long an escalation lasts


@dataclass(frozen=True)
class Document:
    text: str
    version: str
    level: str
    rules: tuple[Rule, ...]
