"""Adds the packed connections to a store's answers, so that no reader can tell them from nodes and edges.

Packs are read before the graph. A connection that moves in between is then found twice, and never missed.
"""

import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, Protocol, cast

from backtrail_graph.errors import OutOfTimeError
from backtrail_graph.model.index_keys import SOCKET_VALUES, Key, Value, digest, searchable
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.store import Match, Occurrences, Prevalence, Scan, SearchTimeoutError, Store, TimeLimit, Window
from backtrail_graph.stores.connections.packing import counter_key
from backtrail_graph.stores.connections.packs import LONGEST_SPAN, MOST_CONNECTIONS, Pack, cause_digest
from backtrail_graph.stores.prevalence import by_host, prevalence_of

FEW_PACKS = 100
"""A text that more packs than this contain is looked for among the latest, and not through its index."""

_GROWTH = 8


class Bounds(NamedTuple):
    """The packs that a search may need: of these hosts, and begun by this time."""

    hosts: Collection[str] | None = None
    begun_by: int = TIME_MAX
    deadline: TimeLimit | None = None

    @property
    def ended_by(self) -> int:
        return min(self.begun_by + LONGEST_SPAN, TIME_MAX)


def widened(window: Window) -> tuple[int, int]:
    """Returns the earliest beginning and the latest end of a pack that overlaps the window."""
    return max(window.low - LONGEST_SPAN, -TIME_MAX), min(window.high + LONGEST_SPAN, TIME_MAX)


class PackReader(Protocol):
    """What reading needs of a store. `latest_first` orders packs by their ends, and otherwise by their beginnings."""

    def holding(self, digests: Collection[int]) -> list[Pack]: ...

    def around(
        self, windows: Sequence[Window], latest_first: bool, ops: Collection[str] | None, limit: int
    ) -> list[list[Pack]]:
        """Returns for each window a process's packs that overlap it and have one of `ops`, or else a socket's pack."""

    def latest_holding(self, digests: Collection[int], bounds: Bounds, limit: int) -> list[Pack]: ...

    def latest_containing(self, text: str, bounds: Bounds, limit: int) -> list[Pack]: ...

    def counted(self, key: str, values: Collection[Value]) -> list[Prevalence]: ...


class WithPackedConnections(Store):
    """A store lists this first among its bases, and then the class that answers for its graph."""

    packs: PackReader

    @property
    def _graph(self) -> Store:
        return cast(Store, super())

    def edges(
        self,
        direction: Direction,
        windows: Sequence[Window],
        limit: int,
        *,
        farthest: bool = False,
        ops: Collection[str] | None = None,
    ) -> list[list[Edge]]:
        latest_first = (direction is Direction.BACKWARD) != farthest
        packed = self._packed_edges(direction, windows, limit, latest_first, ops)
        pages = self._graph.edges(direction, windows, limit, farthest=farthest, ops=ops)
        return [
            sorted(_united(ours, page), key=_time_of(direction), reverse=latest_first)[:limit] if ours else page
            for ours, page in zip(packed, pages, strict=True)
        ]

    def degrees(self, direction: Direction, windows: Sequence[Window], cap: int) -> list[int]:
        packed = self._packed_edges(direction, windows, cap, True, None)
        degrees = self._graph.degrees(direction, windows, cap)
        return [min(len(ours) + degree, cap) for ours, degree in zip(packed, degrees, strict=True)]

    def _packed_edges(
        self,
        direction: Direction,
        windows: Sequence[Window],
        limit: int,
        latest_first: bool,
        ops: Collection[str] | None,
    ) -> list[list[Edge]]:
        time_of, sign = _time_of(direction), 1 if latest_first else -1

        def nearest(window: Window, first_page: list[Pack]) -> list[Edge]:
            def fetch(size: int) -> list[Pack]:
                return first_page if size == first_size else self.packs.around([window], latest_first, ops, size)[0]

            found: list[Edge] = []
            nearness: list[int] = []  # a heap of that of the `limit` nearest
            for pack in _all(fetch, first_size):
                if len(nearness) == limit and nearness[0] >= (pack.last if latest_first else -pack.first):
                    break
                for edge in pack.edges_of(window.node):
                    in_window = edge.near(direction) == window.node and window.low <= time_of(edge) <= window.high
                    if in_window and (ops is None or edge.op in ops):
                        found.append(edge)
                        (heapq.heappushpop if len(nearness) == limit else heapq.heappush)(
                            nearness, sign * time_of(edge)
                        )
            return found

        first_size = _first_size(limit)
        pages = self.packs.around(windows, latest_first, ops, first_size)
        return [nearest(window, page) if page and limit else [] for window, page in zip(windows, pages, strict=True)]

    def caused(self, process: str, causes: Collection[int], limit: int) -> list[Edge]:
        wanted = set(causes) - {0}
        packs = self.packs.holding([cause_digest(process, cause) for cause in wanted])
        edges = (edge for pack in packs for edge in pack.edges_of(process))
        ours = [edge for edge in edges if edge.source == process and edge.cause in wanted]
        return _united(ours, self._graph.caused(process, causes, limit))[:limit]

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        """Only what the graph lacks is looked for in packs, so one that has just moved is taken from its pack."""
        found = self._graph.nodes(ids)
        missing = set(ids) - found.keys()
        for pack in self.packs.holding([digest(it) for it in missing]) if missing else ():
            found |= {it.id: pack.socket(it) for it in pack.entries(even_moved=True) if it.id in missing}
        return found

    def lookup(
        self,
        key: Key,
        values: Collection[Value],
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        in_graph = partial(self._graph.lookup, key, values, limit, hosts=hosts, born_by=born_by, after=after)
        if key not in SOCKET_VALUES:
            return in_graph(deadline=deadline)
        packs = partial(
            self.packs.latest_holding, [digest(it) for it in values], _bounds(hosts, born_by, after, deadline)
        )
        ours = _latest(packs, _has(key, values), limit, born_by, after)
        return _with_graph(ours, partial(in_graph, deadline=deadline), limit)

    def scan(
        self,
        scan: Scan,
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        in_graph = partial(self._graph.scan, scan, limit, hosts=hosts, born_by=born_by, after=after, deadline=deadline)
        if scan.kind not in (None, Kind.SOCKET):
            return in_graph()
        packs = partial(self.packs.latest_containing, scan.text, _bounds(hosts, born_by, after, deadline))
        return _with_graph(_latest(packs, partial(_passes, scan), limit, born_by, after), in_graph, limit)

    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        packed = [[it.first_seen for it in self._having(key, [value], cap, None)] for value in values]
        return [
            Occurrences(min(nodes + len(ours), cap), min([earliest, *ours]))
            for ours, (nodes, earliest) in zip(packed, self._graph.occurrences(key, values, cap), strict=True)
        ]

    def prevalence(
        self, key: Key, values: Collection[Value], deadline: TimeLimit | None = None, most: int = TIME_MAX
    ) -> list[Prevalence]:
        def from_sockets(limit: int) -> list[Prevalence]:
            return [
                Prevalence(it.host, 1, it.first_seen, it.last_seen) for it in self._having(key, values, limit, deadline)
            ]

        ours = prevalence_of(key, most, from_sockets, partial(self.packs.counted, counter_key(key), values))
        return by_host(ours + self._graph.prevalence(key, values, deadline, most))

    def _having(self, key: Key, values: Collection[Value], limit: int, deadline: TimeLimit | None) -> Iterator[Node]:
        if key not in SOCKET_VALUES:
            return iter(())
        fetch = partial(self.packs.latest_holding, [digest(it) for it in values], Bounds(deadline=deadline))
        sockets = (socket for pack in _all(fetch, _first_size(limit)) for socket in pack.sockets())
        return islice(filter(_has(key, values), sockets), limit)


def _time_of(direction: Direction) -> Callable[[Edge], int]:
    return attrgetter("first" if direction is Direction.BACKWARD else "last")


def _united(packed: list[Edge], stored: list[Edge]) -> list[Edge]:
    return list({edge.key: edge for edge in packed + stored}.values())


def _bounds(hosts: Collection[str] | None, born_by: int, after: Match | None, deadline: TimeLimit | None) -> Bounds:
    return Bounds(hosts, min(born_by, after.last_seen) if after else born_by, deadline)


def _first_size(limit: int) -> int:
    return 2 + min(limit // MOST_CONNECTIONS, 100)


def _all(fetch: Callable[[int], list[Pack]], size: int) -> Iterator[Pack]:
    """Yields each of an ordered list of packs. It asks for ever more of them, since several may end at one time."""
    seen: set[int | str] = set()
    while True:
        page = fetch(size)
        yield from (pack for pack in page if pack.handle not in seen)
        if len(page) < size:
            return
        seen, size = seen | {pack.handle for pack in page}, size * _GROWTH


def _has(key: Key, values: Collection[Value]) -> Callable[[Node], bool]:
    wanted, value_of = {digest(value) for value in values}, SOCKET_VALUES[key]
    return lambda socket: (value := value_of(socket)) is not None and digest(value) in wanted


def _passes(scan: Scan, socket: Node) -> bool:
    if scan.text and scan.text not in (searchable(socket.facts) or ""):
        return False
    held = ((getattr(socket.facts, name), values) for name, values in scan.facts.items())
    return not scan.facts or any(it in values for own, values in held for it in (own if type(own) is list else [own]))


def _latest(
    fetch: Callable[[int], list[Pack]], accepts: Callable[[Node], bool], limit: int, born_by: int, after: Match | None
) -> list[Match]:
    """Returns the most recently active of the sockets that are accepted, from packs that come latest first."""
    best: list[Match] = []  # a heap
    try:
        for pack in _all(fetch, _first_size(limit)) if limit else ():
            if len(best) == limit and best[0].last_seen > pack.last:
                break
            for socket in filter(accepts, pack.sockets()):
                match = Match(socket.last_seen, socket.id)
                if socket.first_seen <= born_by and (after is None or match < after):
                    (heapq.heappushpop if len(best) == limit else heapq.heappush)(best, match)
    except OutOfTimeError as error:
        raise SearchTimeoutError(str(error), []) from error
    return best


def _with_graph(packed: list[Match], in_graph: Callable[[], list[Match]], limit: int) -> list[Match]:
    def merged(ours: list[Match], stored: list[Match]) -> list[Match]:
        return sorted({match.id: match for match in ours + stored}.values(), reverse=True)[:limit]

    try:
        return merged(packed, in_graph())
    except SearchTimeoutError as error:
        error.found = merged([it for it in packed if error.found and it > error.found[-1]], error.found)
        raise
