"""Counts a value's nodes on each host, at a cost that does not grow with their number.

A program, a peer or a container can have millions of nodes. So for those keys a store keeps a counter for each value
and host, in the transactions that add and remove nodes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from backtrail_graph.model.index_keys import Key, counted_keys_of
from backtrail_graph.model.types import Node
from backtrail_graph.store import Prevalence

COUNTED = (Key.EXE, Key.CONTAINER, Key.IP, Key.DNS)
"""The keys that have counters, in the order of `counted_keys_of`."""

_FEW = 1_000  # nodes, which are quick to read


class CounterChange(NamedTuple):
    key: str
    digest: int
    host: str
    nodes: int  # how many more there are
    first: int
    last: int


def counter_changes(nodes: Iterable[Node], stored: Mapping[str, Sequence[int]]) -> list[CounterChange]:
    """Returns what writing these nodes does to the counters.

    `stored` has, for each node that exists, its first and last time and then its digest for each key, or None.
    """
    totals: dict[tuple[Key, int, str], list[int]] = {}

    def add(counter: tuple[Key, int, str], more: int, first: int, last: int) -> None:
        if total := totals.get(counter):
            total[:] = total[0] + more, min(total[1], first), max(total[2], last)
        else:
            totals[counter] = [more, first, last]

    for node in nodes:
        if node.kind != "process" and node.kind != "socket":
            continue
        if (row := stored.get(node.id)) is None:
            for key, new in zip(COUNTED, counted_keys_of(node), strict=True):
                if new:
                    add((key, new, node.host), 1, node.first_seen, node.last_seen)
            continue
        first, last = min(node.first_seen, row[0]), max(node.last_seen, row[1])
        for key, new, old in zip(COUNTED, counted_keys_of(node), row[2:], strict=True):
            if old and new and new != old:
                add((key, old, node.host), -1, row[0], row[1])
            if now := new or old:
                add((key, now, node.host), int(now != old), first, last)
    return sorted(CounterChange(key.value, digest, host, *total) for (key, digest, host), total in totals.items())


def by_host(rows: Iterable[Prevalence]) -> list[Prevalence]:
    """Adds up the rows of each host."""
    totals: dict[str, Prevalence] = {}
    for row in rows:
        host, nodes, first, last = totals.get(row.host, row._replace(nodes=0))
        totals[host] = Prevalence(host, nodes + row.nodes, min(first, row.first), max(last, row.last))
    return list(totals.values())


def prevalence_of(
    key: Key, most: int, from_nodes: Callable[[int], list[Prevalence]], from_counters: Callable[[], list[Prevalence]]
) -> list[Prevalence]:
    """Reads the nodes of a rare value and the counters of a common one. `from_nodes` reads up to so many."""
    if key not in COUNTED or most <= _FEW:
        return from_nodes(most)
    rows = from_nodes(_FEW)
    return rows if sum(row.nodes for row in rows) < _FEW else from_counters()
