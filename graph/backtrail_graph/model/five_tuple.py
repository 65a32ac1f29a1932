"""The five-tuples of a socket, as it saw them and beyond its host's NAT."""

import ipaddress
from base64 import b64encode
from functools import lru_cache
from hashlib import sha1
from socket import IPPROTO_TCP, IPPROTO_UDP
from typing import NamedTuple

from backtrail_graph.model.text import endpoint
from backtrail_graph.model.types import Facts

_PROTOCOLS = {"tcp": IPPROTO_TCP, "udp": IPPROTO_UDP}


@lru_cache(maxsize=2**16)
def canonical_ip(text: str) -> str:
    """Returns an address's standard spelling, with IPv4-mapped IPv6 as IPv4. Raises ValueError for other text."""
    address = ipaddress.ip_address(text.partition("%")[0])
    return str(getattr(address, "ipv4_mapped", None) or address)


@lru_cache(maxsize=2**16)
def _packed(ip: str) -> bytes:
    return ipaddress.ip_address(ip).packed


class FiveTuple(NamedTuple):
    protocol: str
    local_ip: str
    local_port: int
    remote_ip: str
    remote_port: int

    def mirrored(self) -> "FiveTuple":
        return FiveTuple(self.protocol, self.remote_ip, self.remote_port, self.local_ip, self.local_port)

    def community_id(self) -> str:
        """Returns the Community ID with seed 0, which is the same at both ends.

        The `communityid` package took a third of ingest's time; the tests compare this with it.
        """
        low, high = sorted([(_packed(self.local_ip), self.local_port), (_packed(self.remote_ip), self.remote_port)])
        ports = low[1].to_bytes(2) + high[1].to_bytes(2)
        hashed = bytes(2) + low[0] + high[0] + bytes([_PROTOCOLS[self.protocol], 0]) + ports
        return "1:" + b64encode(sha1(hashed, usedforsecurity=False).digest()).decode()

    def __str__(self) -> str:
        local, remote = endpoint(self.local_ip, self.local_port), endpoint(self.remote_ip, self.remote_port)
        return f"{self.protocol} {local} ↔ {remote}"


def five_tuple(
    protocol: str | None, local_ip: str | None, local_port: int | None, remote_ip: str | None, remote_port: int | None
) -> FiveTuple | None:
    """Returns the tuple, or None unless all five parts are known and consistent."""
    if not (protocol and local_ip and local_port and remote_ip and remote_port) or protocol not in _PROTOCOLS:
        return None
    if (":" in local_ip) != (":" in remote_ip) or not (0 < local_port < 65536 and 0 < remote_port < 65536):
        return None
    return FiveTuple(protocol, local_ip, local_port, remote_ip, remote_port)


def own_tuple(facts: Facts) -> FiveTuple | None:
    return five_tuple(facts.protocol, facts.local_ip, facts.local_port, facts.remote_ip, facts.remote_port)


def nat_tuple(facts: Facts) -> FiveTuple | None:
    return five_tuple(
        facts.protocol, facts.nat_local_ip, facts.nat_local_port, facts.nat_remote_ip, facts.nat_remote_port
    )


def tuples(facts: Facts) -> list[FiveTuple]:
    return [found for found in (own_tuple(facts), nat_tuple(facts)) if found]
