"""Looks up what sensors have recorded of one host. Without a store, they have recorded nothing."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter

from backtrail_graph.hosts import Host
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.text import basename
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.store import Match, Scan, Store, Window

SLACK = 2 * SECOND
"""How far a log line's stamp may be from the call that it reports. Most stamps are cut to the second."""

_PAGE = 5_000
_MOST_CANDIDATES = 500
_PROGRAM_FOLDERS = (b"/usr/bin/", b"/bin/", b"/usr/sbin/", b"/sbin/", b"/usr/local/bin/")
_FIRST_SEEN = attrgetter("first_seen")


def program_of(process: Node) -> bytes | None:
    name = process.facts.exe or process.facts.comm
    return basename(name) if name else None


class Recorded:
    def __init__(self, store: Store | None, hosts: list[Host]) -> None:
        """`hosts` are those of one name. A collector and an imported log give one machine different ids."""
        self._store = store if hosts else None
        self.hosts = hosts
        self._ids = [host.id for host in hosts]
        self._by_program: dict[bytes, list[Node]] = {}

    def __bool__(self) -> bool:
        return self._store is not None

    def covers(self, first: int, last: int) -> bool:
        """Returns whether a sensor ran at some time in the span."""
        return any(run.first - SLACK <= last and first <= run.last + SLACK for host in self.hosts for run in host.runs)

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        return self._store.nodes(ids) if self._store and ids else {}

    def parent(self, process: Node) -> Node | None:
        parent = process.facts.parent
        return self.nodes([parent]).get(parent) if parent else None

    def having(self, key: Key, values: Collection[Value], born_by: int = TIME_MAX) -> list[Node]:
        """Returns the most recently active nodes that have one of the values, in the order of their births."""
        if not self._store:
            return []
        matches = self._store.lookup(key, values, _MOST_CANDIDATES, hosts=self._ids, born_by=born_by)
        return sorted(self.nodes([match.id for match in matches]).values(), key=lambda it: (it.first_seen, it.id))

    def images(self, pid: int | None, program: bytes, first: int, last: int) -> list[Node]:
        """Returns the images of a pid that were first seen in the span, and that may run a program of that name."""
        if pid is None or not self.covers(first, last):
            return []
        found = (node for node in self.having(Key.PID, [pid], last) if node.first_seen >= first)
        return [node for node in found if (program_of(node) or program).startswith(program)]

    def started(self, program: bytes, first: int, last: int) -> list[Node]:
        """Returns the images of an installed program that were first seen in the span, oldest first."""
        if (store := self._store) and program not in self._by_program:
            paths = [folder + program for folder in _PROGRAM_FOLDERS]
            pages = self._pages(lambda after: store.lookup(Key.EXE, paths, _PAGE, hosts=self._ids, after=after))
            self._by_program[program] = sorted(pages, key=lambda node: (node.first_seen, node.id))
        nodes = self._by_program.get(program, [])
        return nodes[bisect_left(nodes, first, key=_FIRST_SEEN) : bisect_right(nodes, last, key=_FIRST_SEEN)]

    def every(self, kind: Kind, first: int, last: int) -> Iterator[Node]:
        """Yields the nodes of a kind that were active in the span, the most recently active first."""
        if store := self._store:
            scan = Scan(kind)
            for node in self._pages(lambda after: store.scan(scan, _PAGE, hosts=self._ids, born_by=last, after=after)):
                if node.last_seen < first:
                    return
                yield node

    def edges(self, direction: Direction, window: Window, limit: int = _MOST_CANDIDATES) -> list[Edge]:
        return self._store.edges(direction, [window], limit)[0] if self._store else []

    def _pages(self, page_after: Callable[[Match | None], list[Match]]) -> Iterator[Node]:
        page = page_after(None)
        while page:
            nodes = self.nodes([match.id for match in page])
            yield from (nodes[match.id] for match in page if match.id in nodes)
            page = page_after(page[-1]) if len(page) == _PAGE else []
