"""Gives a process, file or connection that two sensors of one host both saw a single node.

Each sensor is reconstructed on its own. The batches of the later one then pass through here, where each object that
the store already has is replaced by that node.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import asdict, replace

from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.runs import Run
from backtrail_graph.model.text import basename, endpoint
from backtrail_graph.model.types import SECOND, TIME_MAX, Facts, Node
from backtrail_graph.store import Store
from backtrail_ingest.stream.events import Batch, Description, Event, Flow, KnownObject, Naming, Object, ObjectKind

_SKEW = SECOND  # between two sensors' stamps of one call
_MOST_CANDIDATES = 100_000  # for one batch
_KEYS: dict[int, Key] = {ObjectKind.PROCESS: Key.PID, ObjectKind.FILE: Key.PATH, ObjectKind.SOCKET: Key.PEER}


@dataclass
class _Sighting:
    """What a batch says of an object that it is the first to name."""

    at: int
    facts: Facts = field(default_factory=Facts)
    path: bytes | None = None


class _Twin(NamedTuple):
    node: KnownObject
    stated: frozenset[str]  # the facts that the first sensor gave, which stand
    parent: str | None
    ppid: int | None


class SecondSensor:
    def __init__(self, store: Store, runs: list[Run], emit: Callable[[Batch], None]) -> None:
        """`runs` are those of the host's other sensors, whose batches are all stored."""
        self._store, self._runs, self._emit = store, runs, emit
        self._hosts = {run.writer.host for run in runs}
        self._twins: dict[Object, _Twin | None] = {}
        self._taken: set[str] = set()
        self._stated: dict[frozenset[str], frozenset[str]] = {}  # so that equal sets are kept once

    def add(self, batch: Batch) -> None:
        envelope = batch.envelope
        beside = [
            run for run in self._runs if run.first - _SKEW <= envelope.until and envelope.base <= run.last + _SKEW
        ]
        sightings = self._new_objects(batch)
        self._twins |= dict.fromkeys(sightings)
        for kind in _KEYS if beside else ():
            self._match(kind, {it: seen for it, seen in sightings.items() if it.kind == kind}, beside)
        # A session's number holds within one boot, so both sensors must call that the same.
        if same_host := [run for run in beside if run.writer.host == envelope.host.hex()]:
            envelope.boot = bytes.fromhex(same_host[0].writer.boot)
        twins = [self._twins.get(named) for named in batch.objects]
        batch.objects = [twin.node if twin else named for named, twin in zip(batch.objects, twins, strict=True)]
        in_full = self._recorded_in_full(beside, envelope.base, envelope.until)

        def is_repeat(flow: Flow) -> bool:
            between_twins = twins[flow.source] and twins[flow.target]
            return bool(between_twins) and any(envelope.base + flow.first in span for span in in_full)

        batch.events = [event for event in batch.events if not (isinstance(event, Flow) and is_repeat(event))]
        batch.events = [new for event in batch.events if (new := _new_part(event, batch.objects, twins))]
        self._emit(batch)

    def _recorded_in_full(self, runs: list[Run], first: int, last: int) -> list[range]:
        """Returns the spans of which a collector has every flow, so that a log's guesses could only mislead."""
        collected = [run for run in runs if run.writer.source == "collector" and not run.hidden]
        whole = (run for run in collected if not self._store.gaps([run.writer.host], first, last))
        return [range(span.first, span.last + 1) for run in whole for span in run.spans]

    def _new_objects(self, batch: Batch) -> dict[Object, _Sighting]:
        sightings: dict[Object, _Sighting] = {}

        def sight(index: int, offset: int) -> _Sighting | None:
            named = batch.objects[index]
            if named in self._twins or isinstance(named, KnownObject):
                return None
            return sightings.setdefault(named, _Sighting(batch.envelope.base + offset))

        for event in batch.events:
            if isinstance(event, Flow):
                sight(event.source, event.first)
                sight(event.target, event.first)
            elif isinstance(event, Description) and (seen := sight(event.object, event.at)):
                seen.facts = seen.facts.overlaid(event.facts)
            elif isinstance(event, Naming) and (seen := sight(event.object, event.at)):
                seen.path = seen.path or event.path
        return sightings

    def _match(self, kind: int, sightings: dict[Object, _Sighting], beside: list[Run]) -> None:
        wanted = {
            named: value for named, seen in sightings.items() for value in _values(named.pid, seen.facts, [seen.path])
        }
        if not wanted:
            return
        matches = self._store.lookup(_KEYS[kind], set(wanted.values()), _MOST_CANDIDATES, hosts=self._hosts)
        boots = {run.writer.boot for run in beside}
        stored: defaultdict[Value, list[Node]] = defaultdict(list)
        for node in self._store.nodes([match.id for match in matches]).values():
            for value in _values(node.facts.pid, node.facts, [name.path for name in node.names]):
                if kind == ObjectKind.FILE or node.boot in boots:
                    stored[value].append(node)
        for named, value in wanted.items():
            free = sorted(
                (it for it in stored[value] if it.id not in self._taken), key=lambda it: (it.first_seen, it.id)
            )
            if twin := _CHOOSERS[kind](sightings[named], free):
                self._taken.add(twin.id)
                stated = frozenset(name for name, fact in asdict(twin.facts).items() if fact is not None)
                known = KnownObject(named.kind, named.key, True, named.pid, twin.id)
                facts = twin.facts
                self._twins[named] = _Twin(known, self._stated.setdefault(stated, stated), facts.parent, facts.ppid)


def _values(pid: int | None, facts: Facts, paths: Iterable[bytes | None]) -> list[Value]:
    """Returns the values by which an object is looked up."""
    if pid is not None:
        return [pid]
    return [endpoint(facts.remote_ip, facts.remote_port)] if facts.remote_ip else [path for path in paths if path]


def _agree(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _same_program(one: Facts, other: Facts) -> bool:
    """Returns whether two images may run one program. Some sensors name a script or a link, and others what ran."""
    if not (one.exe and other.exe) or basename(one.exe) == basename(other.exe):
        return True
    return any(basename(a.exe or b"") in map(basename, (b.argv or ())[:2]) for a, b in ((one, other), (other, one)))


def _process(seen: _Sighting, nodes: list[Node]) -> Node | None:
    facts = seen.facts
    nodes = [node for node in nodes if _same_program(node.facts, facts)]
    # An orphan's parent changes, so only two processes that were first met late must agree on it.
    met_later = (
        it
        for it in nodes
        if not it.facts.started and it.first_seen >= seen.at - _SKEW and _agree(it.facts.ppid, facts.ppid)
    )
    if facts.started:
        born = [node for node in nodes if abs((node.facts.started or 0) - seen.at) <= _SKEW]
        found = min(born, key=lambda it: (it.facts.argv != facts.argv, abs(it.first_seen - seen.at)), default=None)
    else:
        alive = [it for it in nodes if it.first_seen - _SKEW <= seen.at <= (it.facts.ended or TIME_MAX - _SKEW) + _SKEW]
        found = next(reversed([it for it in alive if it.first_seen <= seen.at] or alive[:1]), None)
    return found or next(met_later, None)


def _file(seen: _Sighting, nodes: list[Node]) -> Node | None:
    def has_path_then(node: Node) -> bool:
        named = any(name.path == seen.path and seen.at - _SKEW <= name.until for name in node.names)
        return named and (node.facts.started or 0) <= seen.at + _SKEW

    nodes = [node for node in nodes if _agree(node.facts.inode, seen.facts.inode) and has_path_then(node)]
    if seen.facts.started:
        return min(nodes, key=lambda node: abs((node.facts.started or node.first_seen) - seen.at), default=None)
    # Without an inode, a path that several containers have is anyone's guess.
    return nodes[0] if len(nodes) == 1 or (nodes and seen.facts.inode) else None


def _socket(seen: _Sighting, nodes: list[Node]) -> Node | None:
    facts = seen.facts
    alike = (it for it in nodes if _agree(it.facts.role, facts.role) and _agree(it.facts.local_port, facts.local_port))
    near = (node for node in alike if abs(node.first_seen - seen.at) <= _SKEW)
    return min(near, key=lambda node: abs(node.first_seen - seen.at), default=None)


_CHOOSERS: dict[int, Callable[[_Sighting, list[Node]], Node | None]] = {
    ObjectKind.PROCESS: _process,
    ObjectKind.FILE: _file,
    ObjectKind.SOCKET: _socket,
}


def _new_part(event: Event, objects: list[Object], twins: list[_Twin | None]) -> Event | None:
    """Returns the event without what the first sensor has said already."""
    if isinstance(event, Description) and (twin := twins[event.object]):
        # The stores index a socket by its whole tuple, so an end's address is said again.
        stated = twin.stated if objects[event.object].kind != ObjectKind.SOCKET else ()
        return replace(event, facts=replace(event.facts, **dict.fromkeys(stated)))
    if isinstance(event, Flow) and event.op in LINEAGE and (child := twins[event.target]) and child.parent:
        parent = twins[event.source]
        is_known = objects[event.source].pid == child.ppid or (parent is not None and parent.node.id == child.parent)
        return None if is_known or event.inferred else event
    return event
