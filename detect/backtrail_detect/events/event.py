"""An event: a process started, or did something to a file, a socket or another process."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from backtrail_detect.events.process import Process, Processes
from backtrail_graph.model.operations import LINEAGE, OPERATIONS, SIGN_INS, SPAWN, Actor
from backtrail_graph.model.types import TIME_MAX, Edge, Kind, Name, Node

START = "start"

INFLOWS = frozenset(op for op, it in OPERATIONS.items() if it.actor is Actor.TARGET) | SIGN_INS
"""The operations whose edge points at the process that acts."""

EVENTS = (START, *(op for op in OPERATIONS if op not in {*LINEAGE, SPAWN, "map", "transfer", "copy_up"}))

_TRAFFIC = ("send", "receive")
_DATA = (*_TRAFFIC, "read", "write")


class Event:
    __slots__ = ("_path", "at", "edge", "op", "process")

    def __init__(self, process: Process, edge: Edge | None = None) -> None:
        self.process, self.edge = process, edge
        self.op = edge.op if edge else START
        self.at = edge.first if edge else process.node.first_seen
        self._path: bytes | None = None

    @property
    def path(self) -> bytes:
        """Returns the target's path at the time, which is empty if it has none."""
        if self._path is None:
            self._path = name.path if (name := self._name()) else b""
        return self._path

    @property
    def target_id(self) -> str:
        if not self.edge:
            return self.process.node.id
        return self.edge.source if self.op in INFLOWS else self.edge.target

    @property
    def target(self) -> Node:
        """Returns what the process acted on. For a start, that is the process itself."""
        return self.process.processes.reader.node(self.target_id)

    def _name(self) -> Name | None:
        """Returns the name that the target had at the time. For a rename, that is its new name."""
        names = self.target.names
        if len(names) < 2:
            return names[0] if names else None
        if self.op == "write":  # the name under which it was opened, though shred renames it in the same instant
            return min(names, key=lambda name: (name.until < self.at, name.since, name.path))
        removed = [name for name in names if self.op == "unlink" and name.gone >= self.at]
        held = [name for name in names if name.since <= self.at < name.until]
        if removed or not held:
            return min(removed or names, key=lambda name: (abs((name.gone or name.since) - self.at), name.path))
        return max(held, key=lambda name: (name.since, name.path))

    @property
    def old_name(self) -> Name | None:
        """Returns the name that a rename took away."""
        gone = [name for name in self.target.names if self.op == "rename" and self.at <= name.until < TIME_MAX]
        return min(gone, key=lambda name: name.gone, default=None)


def _without_repeats(edges: Collection[Edge]) -> list[Edge]:
    """Returns the edges, but only the first and the last where a process moves data to or from one node again."""
    others: list[Edge] = []
    runs: defaultdict[tuple[str, str, str], list[Edge]] = defaultdict(list)
    for edge in edges:
        (runs[edge.source, edge.target, edge.op] if edge.op in _DATA else others).append(edge)
    return others + [edge for run in runs.values() for edge in (run if len(run) < 3 else (min(run), max(run)))]


def events_of(processes: Processes, nodes: Collection[Node], edges: Collection[Edge]) -> Iterator[Event]:
    """Yields the start of each program among the nodes, and an event for each edge on which a process acts."""
    reader, edges = processes.reader, _without_repeats(edges)
    # A busy server's sockets are most of the graph, and few rules get as far as looking at them.
    reader.load({it.source if it.op in INFLOWS else it.target for it in edges if it.op not in _TRAFFIC})
    processes.load({*(node.id for node in nodes), *(it.target if it.op in INFLOWS else it.source for it in edges)})
    processes.changed({edge.source for edge in edges if edge.op == "load"})
    for node in nodes:
        if node.kind is Kind.PROCESS and (process := processes.get(node.id)).described and not process.is_copy:
            yield Event(process)
    for edge in edges:
        if (process := processes.get(edge.target if edge.op in INFLOWS else edge.source)).node.kind is Kind.PROCESS:
            yield Event(process, edge)
