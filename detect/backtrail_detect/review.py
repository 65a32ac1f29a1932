"""Runs the rules over what a store holds: after an import, and when the rules change.

It reads the graph and not the batches, so its result does not depend on the order in which evidence arrived.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice

from backtrail_detect import storage
from backtrail_detect.events.event import INFLOWS, START, Event, events_of
from backtrail_detect.events.process import Process, Processes
from backtrail_detect.examiner import Examiner
from backtrail_detect.model import DAY, Series
from backtrail_detect.recording import Recorder
from backtrail_detect.rules.catalog import rules_in_force
from backtrail_detect.rules.conditions import Rule
from backtrail_detect.rules.matcher import Matcher
from backtrail_graph.hosts import load_hosts
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.store import Scan, Store, Window
from backtrail_graph.tracking.reader import Reader

_PROCESSES_IN_A_SCAN = 100_000
_PROCESSES_IN_A_ROUND = 2_000
_PLENTIFUL = frozenset({"read", "receive", "send"})  # most of a graph's edges, which rules want of few processes

_Wanted = Callable[[Process, str], bool]


def review(store: Store) -> None:
    """Replaces every host's detections with those that the rules in force give."""
    hosts = [*load_hosts(store), *(where.host for where in storage.revisions(store.metadata))]
    review_spans(store, dict.fromkeys(hosts, (0, TIME_MAX)))


def review_spans(store: Store, spans: Mapping[str, tuple[int, int]]) -> None:
    """Replaces the detections of hosts whose evidence has changed, from the first changed day to the present.

    Later days count too, since what was written in the span may have been run after it.
    """
    matcher, hosts = Matcher(rules_in_force(store.metadata)), load_hosts(store, list(spans))
    for host, (first, _) in spans.items():
        day = hosts[host].to_utc(first) // DAY if host in hosts else 0
        recorder = Recorder(store.metadata, host, replace_from=day)
        if host in hosts:
            _examine(store, matcher, recorder, host, hosts[host].from_utc(day * DAY))
        recorder.save()


def try_rules(store: Store, rules: Iterable[Rule]) -> Iterator[Series]:
    """Yields what these rules alone find on each host, and stores nothing."""
    matcher = Matcher(rules)
    for host in load_hosts(store):
        recorder = Recorder(store.metadata, host, replace_from=0)
        _examine(store, matcher, recorder, host, 0)
        yield from recorder.found


def stored_events(store: Store, kinds: frozenset[str]) -> Iterator[Event]:
    """Yields all the store's events of these kinds."""
    return (event for host in load_hosts(store) for events in _rounds(store, kinds, _any, host, 0) for event in events)


def _examine(store: Store, matcher: Matcher, recorder: Recorder, host: str, since: int) -> None:
    examiner = Examiner(matcher)
    for events in _rounds(store, matcher.events, matcher.may_match, host, since):
        examiner.examine(recorder, events)
    examiner.settle(Reader(store), recorder, TIME_MAX)


def _rounds(store: Store, kinds: frozenset[str], wanted: _Wanted, host: str, since: int) -> Iterator[Iterator[Event]]:
    """Yields the events of some processes at a time, each round with caches of its own, which bounds the memory."""
    ids = _processes(store, host, since)
    while own := list(islice(ids, _PROCESSES_IN_A_ROUND)):
        processes = Processes(Reader(store))
        processes.load(set(own))
        nodes = processes.reader.load(own)
        starts = [node for node in nodes if node.first_seen >= since and START in kinds]
        by_ops: defaultdict[frozenset[str], list[Node]] = defaultdict(list)
        for node in nodes:
            process = processes.get(node.id)
            by_ops[frozenset(op for op in _PLENTIFUL if not wanted(process, op))].append(node)
        edges = (
            _edges(processes.reader, alike, kinds - unwanted - {START}, since) for unwanted, alike in by_ops.items()
        )
        yield events_of(processes, starts, list(chain.from_iterable(edges)))


def _any(_process: Process, _op: str) -> bool:
    return True


def _processes(store: Store, host: str, since: int) -> Iterator[str]:
    """Yields the ids of the host's processes that were active since then, those that ended first coming first."""
    pages, last = [], None
    while page := store.scan(Scan(Kind.PROCESS), _PROCESSES_IN_A_SCAN, hosts=[host], after=last):
        pages.append(" ".join(match.id for match in reversed(page) if match.last_seen >= since))  # a seventh the size
        last = page[-1]
        if len(page) < _PROCESSES_IN_A_SCAN or last.last_seen < since:
            break
    return chain.from_iterable(map(str.split, reversed(pages)))


def _edges(reader: Reader, nodes: list[Node], ops: frozenset[str], since: int) -> list[Edge]:
    windows = [Window(node.id, low=since) for node in nodes]
    sides = (Direction.BACKWARD, ops & INFLOWS), (Direction.FORWARD, ops - INFLOWS)
    pages = (page for direction, own in sides if own for page in reader.all_edges(direction, windows, own))
    return [edge for page in pages for edge in page if edge.first >= since]
