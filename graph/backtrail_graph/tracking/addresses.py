"""Says which addresses and names are a host's own, and which addresses lie close together."""

import ipaddress
from collections.abc import Iterable
from functools import lru_cache

from backtrail_graph.hosts import Host
from backtrail_graph.model.types import Node

_SITE_LOCAL = [
    ipaddress.ip_network(network)
    for network in (
        "10.0.0.0/8",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "100.64.0.0/10",
        "169.254.0.0/16",
        "fc00::/7",
        "fe80::/10",
    )
]
_SUBNET_BITS = {4: 24, 6: 64}


def own_addresses(host: Host, nodes: Iterable[Node] = ()) -> set[str]:
    """Returns the addresses that were given for a host or learned at import, and those of its sockets among `nodes`."""
    seen = {node.facts.local_ip for node in nodes if node.host == host.id and node.facts.local_ip}
    return seen | {address for run in host.runs for address in run.writer.addresses}


def is_called(host: Host, name: str) -> bool:
    """Returns whether a name is the host's. Either may lack its domain, but two domains must agree."""
    own = host.name.lower()
    return name == own or name == own.partition(".")[0] or own == name.partition(".")[0]


@lru_cache(maxsize=4096)
def is_site_local(ip: str) -> bool:
    """Returns whether an address means something only within one site."""
    address = ipaddress.ip_address(ip)
    return any(address in network for network in _SITE_LOCAL)


@lru_cache(maxsize=4096)
def are_neighbours(one: str, other: str) -> bool:
    """Returns whether two addresses may belong to one site: both are private, or they are in one subnet."""
    if is_site_local(one) and is_site_local(other):
        return True
    address = ipaddress.ip_address(one)
    return ipaddress.ip_address(other) in ipaddress.ip_network((one, _SUBNET_BITS[address.version]), strict=False)
