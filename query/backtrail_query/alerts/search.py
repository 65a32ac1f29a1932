"""What the searches for a process, a file and a connection share."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_graph.hosts import Host
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Edge, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.model import Subject

TOLERANCE = 2 * SECOND
"""How far two programs on one host may disagree about the time of one event."""

_MOST = 200


@dataclass
class Candidate:
    node: Node
    distance: int  # between the alert's time and the node's activity
    reasons: list[str]
    certain: bool  # the alert names it, as opposed to describing it
    doubts: int = 0  # only candidates with as few doubts compete
    shift: int = 0  # what had to be added to the alert's time
    companions: list[Node] = field(default_factory=list)  # the other end of a connection


class Search(NamedTuple):
    reader: Reader
    subject: Subject
    hosts: dict[str, Host]  # all of them
    named: list[str]  # the ids of those that the alert names

    def time_on(self, host: str) -> int:
        return self.hosts[host].from_utc(self.subject.at)

    def distance(self, node: Node, first: int, last: int, shift: int = 0) -> int:
        """How far the alert lies from a span of the node's time, after allowing for the sensor's delay."""
        at = self.time_on(node.host) + shift
        return max(first - at, at - self.subject.delay - last, 0)

    def recorded(self, slack: int) -> list[str]:
        """The hosts that were being recorded at the alert's time."""
        return [
            host.id
            for host in self.hosts.values()
            if host.first - slack <= self.time_on(host.id) <= host.last + slack + self.subject.delay
        ]

    def nearby(self, key: Key, values: Collection[Value], hosts: Collection[str] | None, slack: int) -> list[Node]:
        """The nodes with one of the values that were active at the alert's time, or last before it."""
        times = [self.time_on(host) for host in (self.hosts if hosts is None else hosts)]
        if not values or not times:
            return []
        lookup = self.reader.store.lookup
        matches = lookup(key, values, _MOST, hosts=hosts, born_by=min(max(times) + slack, TIME_MAX))
        if len(matches) == _MOST:  # those born just after the alert may have crowded the others out
            matches += lookup(key, values, _MOST, hosts=hosts, born_by=min(max(times) + SECOND // 100, TIME_MAX))
        return self.known([match.id for match in matches])

    def known(self, ids: list[str]) -> list[Node]:
        """A host that has appeared since the search began is left to the next."""
        return [node for node in self.reader.load(ids) if node.host in self.hosts]

    def flows(self, node: Node, direction: Direction) -> list[Edge]:
        """Some of the node's flows around the alert's time."""
        at = self.time_on(node.host)
        window = Window(node.id, max(at - self.subject.delay - TOLERANCE, -TIME_MAX), min(at + TOLERANCE, TIME_MAX))
        return self.reader.store.edges(direction, [window], _MOST)[0]


def timing(distance: int, what: str = "active") -> str:
    if distance < SECOND // 1000:
        return f"it was {what} at the alert's time"
    return f"it was {what} {format_duration(distance)} from the alert's time"
