"""Tells the monitored hosts' addresses from outside ones."""

import ipaddress

from backtrail_graph.store import Store
from backtrail_graph.summary.tallies import Order, Scope, Topic

_MOST_ADDRESSES = 100_000


def monitored_addresses(store: Store) -> set[str]:
    """Returns the addresses that any host was given at import, or has used on a connection."""
    used = store.summary.totals(Topic.ADDRESS, Scope(), Order.LATEST, _MOST_ADDRESSES)
    return {total.subject for total in used} | {address for run in store.runs() for address in run.writer.addresses}


def is_local(peer: str) -> bool:
    """Returns whether an address or a name stands for the host itself, or for no one host."""
    try:
        address = ipaddress.ip_address(peer)
    except ValueError:
        return peer == "localhost"
    return address.is_loopback or address.is_unspecified or address.is_multicast or address.is_link_local
