"""Chooses the hours of the archive that a trace needs, from the nodes at which it stands.

An exact trace needs every hour in which one of its nodes has a flow that the node's bound admits. The default view
needs those too, except of a hub such as a server or a log, which has flows in most hours. Of a hub it needs what the
ranking would weigh: its birth, and the hour nearest to its bound.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_graph.model.five_tuple import tuples
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.summary.tallies import HOUR
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector
from backtrail_ingest.archive.catalog import Catalog, Report
from backtrail_ingest.archive.index import SEARCHABLE, Part, Role, node_term, value_term
from backtrail_query.history.frontier import frontier_of

_FEW_HOURS = 4  # a node with flows in more is a hub
_INPUTS = ("load", "read", "map")
_INPUTS_PER_PROCESS = 500
_CAUSE_BEFORE_EFFECT = 60 * SECOND  # so that a request just before the full hour is loaded with what it caused
_CONNECTION_SLACK = 600 * SECOND  # for clocks that differ, and the wait in a server's backlog
_DESCRIBED_AGAIN = 660 * SECOND  # a collector describes what is in use every ten minutes


class HostHour(NamedTuple):
    host: str
    hour: int


@dataclass
class Needs:
    hours: dict[HostHour, None] = field(default_factory=dict)  # the most needed first
    passed_over: set[HostHour] = field(default_factory=set)

    def add(self, parts: Iterable[Part]) -> None:
        self.hours |= dict.fromkeys(HostHour(part.host, part.hour) for part in parts)


class Planner:
    def __init__(self, catalog: Catalog, question: Question, report: Report) -> None:
        self._catalog = catalog
        self._question = question
        self._report = report
        self._backward = question.direction is Direction.BACKWARD
        self._role = Role.TARGET if self._backward else Role.SOURCE
        self._holding: dict[tuple[str, Role], list[Part]] = {}

    def for_selector(self, selector: Selector, hosts: Iterable[str], every: bool) -> list[Part]:
        """Returns the parts that hold a selector's matches: all of them, or the one from which a trace starts."""
        terms = set(_selector_terms(selector))
        wanted = dict.fromkeys(self._parts(hosts), terms) if terms else {}
        found = {part for parts in self._catalog.search(wanted, self._report).values() for part in parts}
        at = TIME_MAX if self._question.at is None else self._question.at
        earlier = sorted((part for part in found if part.first <= at), key=lambda part: -part.first)
        later = [] if self._backward else sorted(found.difference(earlier), key=lambda part: part.first)
        return (earlier + later)[: None if every else 1]

    def for_trace(self, reader: Reader) -> Needs:
        frontier, needs = frontier_of(reader, self._question), Needs()
        windows = frontier.windows
        nodes = reader.load(window.node for window in windows)
        if self._backward and not self._question.exact:
            windows = windows + self._inputs(reader, windows)
        self._search(
            [(reader.node(window.node), self._role) for window in windows]
            + [(node, Role.BORN) for node in nodes if self._backward]
            + [(node, Role.ENDED) for node in frontier.affected]
        )
        needs.add(part for node in nodes for part in self._describing(node))
        needs.add(self._other_ends(frontier.blind_spots))
        hubs = []
        for window in windows:
            parts = self._with_flows(reader.node(window.node), window)
            is_hub = len({part.hour for part in self._holding[window.node, self._role]}) > _FEW_HOURS
            if window.node in frontier.whole or not is_hub or not parts:
                needs.add(parts)
            else:
                hubs.append((window, parts))
        self._add_hubs(reader, hubs, needs)
        for node in frontier.affected:  # or what has long gone would be listed for cleaning up
            needs.add(sorted(self._holding[node.id, Role.ENDED], key=lambda part: part.first)[-1:])
        needs.passed_over -= needs.hours.keys()
        return needs

    def _inputs(self, reader: Reader, windows: list[Window]) -> list[Window]:
        """Returns the files that the story's processes read. One seems harmless until its writer is restored."""
        processes = [window for window in windows if reader.node(window.node).kind is Kind.PROCESS]
        pages = reader.store.edges(Direction.BACKWARD, processes, _INPUTS_PER_PROCESS, ops=_INPUTS)
        bounds: dict[str, int] = {}
        for window, page in zip(processes, pages, strict=True):
            for edge in page:
                bounds[edge.source] = max(bounds.get(edge.source, -TIME_MAX), min(edge.last, window.high))
        files = (node for node in reader.load(bounds) if node.kind is Kind.FILE)
        return [Window(file.id, high=bounds[file.id]) for file in files if self._question.filters.admits_node(file)]

    def _with_flows(self, node: Node, window: Window) -> list[Part]:
        """Returns the parts in which the node has flows that the window may admit, the nearest to its bound first."""
        parts = self._holding[node.id, self._role]
        within = (part for part in parts if part.first <= window.high and part.last >= window.low)
        return sorted(within, key=lambda part: part.first, reverse=self._backward)

    def _add_hubs(self, reader: Reader, hubs: list[tuple[Window, list[Part]]], needs: Needs) -> None:
        nearest = reader.store.edges(self._question.direction, [window for window, _ in hubs], 1)
        for (window, parts), edges in zip(hubs, nearest, strict=True):
            if not self._backward:
                needs.add(parts[:1])
                needs.add(part for part in parts if part.first <= window.low + _CAUSE_BEFORE_EFFECT)
            elif not edges or edges[0].first <= parts[0].last:  # or else the graph has nearer flows
                needs.add(parts[:1])
                needs.add(part for part in parts if part.last >= window.high - _CAUSE_BEFORE_EFFECT)
            needs.add(part for part in self._holding.get((window.node, Role.BORN), ()) if part in parts)
            needs.passed_over.update(HostHour(part.host, part.hour) for part in parts)

    def _describing(self, node: Node) -> list[Part]:
        """Returns the parts that should describe a node that is known only from its flows."""
        if node.kind is Kind.PIPE or node.names or node.facts.exe or node.facts.protocol or node.facts.label:
            return []
        since = node.first_seen - _DESCRIBED_AGAIN
        return [part for part in self._parts([node.host]) if part.first <= node.first_seen and part.last >= since]

    def _other_ends(self, sockets: list[Node]) -> list[Part]:
        """Returns the parts that describe these connections, on the hosts that had the peers' addresses."""
        by_hour = defaultdict(list)
        for part in self._parts(self._catalog.hosts) if sockets else ():
            by_hour[part.hour].append(part)
        wanted: defaultdict[Part, set[int]] = defaultdict(set)
        for socket in sockets:
            first, last = socket.first_seen - _CONNECTION_SLACK, socket.first_seen + _CONNECTION_SLACK
            for part in (part for hour in {first // HOUR, last // HOUR} for part in by_hour[hour]):
                for flow in (flow for flow in tuples(socket.facts) if flow.remote_ip in part.addresses):
                    if part.host == socket.host or not flow.remote_ip.startswith(("127.", "::1")):
                        wanted[part].add(value_term(flow.community_id()))
        return [part for parts in self._catalog.search(wanted, self._report).values() for part in parts]

    def _search(self, wanted: list[tuple[Node, Role]]) -> None:
        """Learns which parts hold each node in its role."""
        wanted = [(node, role) for node, role in wanted if (node.id, role) not in self._holding]
        terms: defaultdict[str, set[int]] = defaultdict(set)
        for node, role in wanted:
            terms[node.host].add(node_term(node.id, role))
        found = self._catalog.search({part: terms[part.host] for part in self._parts(terms)}, self._report)
        self._holding |= {(node.id, role): found.get(node_term(node.id, role), []) for node, role in wanted}

    def _parts(self, hosts: Iterable[str]) -> list[Part]:
        since, until = self._question.filters.since, self._question.filters.until
        return [part for part in self._catalog.parts(hosts) if part.last >= since and part.first <= until]


def can_search_for(selector: Selector) -> bool:
    return any(_selector_terms(selector))


def _selector_terms(selector: Selector) -> Iterator[int]:
    if selector.keys and SEARCHABLE.issuperset(selector.keys):
        yield from map(value_term, selector.values)
    elif selector.kind in ("id", "any"):
        ids = (str(value) for value in selector.values if re.fullmatch("[0-9a-f]{32}", str(value)))
        yield from (node_term(node, role) for node in ids for role in (Role.SOURCE, Role.TARGET))
