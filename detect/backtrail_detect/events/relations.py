"""The ways in which a rule can look from an event to others, such as `parent` or `caused_by`.

Each looks at a bounded number of edges and processes, so that no rule can stall ingest.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from backtrail_detect.events.event import Event
from backtrail_detect.events.process import Process
from backtrail_detect.model import OriginKind
from backtrail_graph.linux.places import Role, place_of
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import SECOND, Direction, Edge, Kind, Node
from backtrail_graph.store import Window

_MOST_PROCESSES = 48
_MOST_EDGES = 300
_MOST_WRITES = 8
_WRITES = ("write", "create", "rename")
_INPUTS = ("read", "load")
_DEEDS = {
    Direction.BACKWARD: (*_INPUTS, "accept", "receive"),
    Direction.FORWARD: (*_WRITES, "connect", "send", "unlink", "truncate", "chmod", "setuid", "namespace", "ptrace"),
}
_NO_CARRIERS = (Role.DEVICE, Role.LOG, Role.STATE, Role.CONFIGURATION, Role.LOCALE, Role.LIBRARY)
_SAME_PIPELINE = SECOND // 2


def writes(process: Process, node: Node, until: int) -> list[Edge]:
    """Returns the last writes to a file, a pipe or memory. A pipe's reader may be logged before its writer."""
    edges = process.processes.edges(Direction.BACKWARD, node.id, _WRITES, _MOST_WRITES * 2)
    return [edge for edge in edges if edge.first <= until + SECOND * (node.kind is Kind.PIPE)]


def _writers(process: Process, node: Node, until: int) -> Iterator[Process]:
    sources = dict.fromkeys(edge.source for edge in writes(process, node, until))
    return map(process.processes.get, islice(sources, _MOST_WRITES))


def _feeders(process: Process, until: int) -> Iterator[Process]:
    """Yields the writers of the pipes and files that the process read, except of those that everything uses."""
    for edge in process.changed_inputs:
        source = process.processes.reader.node(edge.source)
        shared = (path := source.path) and any(place_of(path, role) for role in _NO_CARRIERS)
        if edge.first <= until + SECOND and source.kind is not Kind.PROCESS and not shared:
            yield from _writers(process, source, min(edge.last, until))


def _reach(first: Iterable[Process], following: Callable[[Process], Iterable[Process]]) -> Iterator[Event]:
    """Yields the nearest processes, breadth first. What lies behind a daemon is not followed."""
    waiting, seen = deque(first), set[Process]()
    while waiting and len(seen) < _MOST_PROCESSES:
        if (process := waiting.popleft()) not in seen:
            seen.add(process)
            yield Event(process)
            waiting.extend(() if process.daemon else following(process))


def _parent(event: Event) -> Iterable[Event]:
    return [Event(parent)] if (parent := event.process.parent) else []


def _ancestors(event: Event) -> Iterable[Event]:
    return map(Event, islice(event.process.image.line(), 1, _MOST_PROCESSES))


def _siblings(event: Event) -> Iterator[Event]:
    """Yields the programs that the same parent started at nearly the same time, as a shell does for a pipeline."""
    process, processes = event.process, event.process.processes
    above, born = process.previous, process.node.first_seen
    parent = above.previous if above and above.is_copy else above
    if not parent or parent.daemon not in (None, OriginKind.UNKNOWN):  # what a daemon starts is unrelated
        return

    def started_by(parents: Iterable[str]) -> list[str]:
        windows = [Window(it, born - _SAME_PIPELINE, born + _SAME_PIPELINE) for it in parents]
        pages = processes.reader.store.edges(Direction.FORWARD, windows, _MOST_PROCESSES, ops=LINEAGE)
        return [edge.target for page in pages for edge in page]

    children = started_by([parent.node.id])
    for node in processes.reader.load(children + started_by(children))[: _MOST_PROCESSES * 2]:
        if node.id != process.node.id:
            yield Event(processes.get(node.id))


def _did(event: Event) -> Iterator[Event]:
    process = event.process
    for direction, ops in _DEEDS.items():
        for edge in process.processes.edges(direction, process.node.id, ops, _MOST_EDGES):
            yield Event(process, edge)


def _written_by(event: Event) -> Iterable[Event]:
    return _reach(_writers(event.process, event.target, event.at), lambda process: _feeders(process, event.at))


def _fed_by(event: Event) -> Iterable[Event]:
    return _reach([event.process], lambda process: _feeders(process, event.at))


def _caused_by(event: Event) -> Iterable[Event]:
    def causes(process: Process) -> list[Process]:
        return [*filter(None, [process.previous]), *_feeders(process, event.at)]

    return _reach(causes(event.process), causes)


RELATIONS: dict[str, Callable[[Event], Iterable[Event]]] = {
    "parent": _parent,
    "ancestor": _ancestors,
    "sibling": _siblings,
    "did": _did,
    "written_by": _written_by,
    "fed_by": _fed_by,
    "caused_by": _caused_by,
}
