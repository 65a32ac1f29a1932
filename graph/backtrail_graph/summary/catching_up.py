"""Counts what was stored before the graph kept tallies. The migration that added them lists the runs of that time."""

import threading
from collections.abc import Iterator

import msgspec

from backtrail_graph.model.runs import Run, run_key
from backtrail_graph.model.types import NO_BATCH, TIME_MAX, Direction, Edge, Kind, Update
from backtrail_graph.store import Scan, Store, Window
from backtrail_graph.summary.counting import TallyCounter
from backtrail_graph.tracking.reader import Reader

_UNCOUNTED = "uncounted runs"
_PROCESSES_AT_ONCE = 2_000
_lock = threading.Lock()


def catch_up(store: Store) -> None:
    """Counts the listed runs, host by host. It may be interrupted, or run twice at once."""
    with _lock:
        listed = {key: msgspec.json.decode(it, type=Run) for key, it in store.metadata.namespace(_UNCOUNTED).items()}
        for host in {run.writer.host for run in listed.values()}:
            own = {key: run for key, run in listed.items() if run.writer.host == host}
            kept = {run_key(run.writer, run.dataset) for run in store.runs([host])}
            _count(store, host, [run for key, run in sorted(own.items()) if key in kept])
            for key in own:
                store.metadata.remove(_UNCOUNTED, key)


def _count(store: Store, host: str, runs: list[Run]) -> None:
    counters = [TallyCounter(store, run.dataset) for run in runs]
    spans = [range(run.first, run.last + 1) for run in runs]
    for edges in _flows(store, host):
        nodes = store.nodes({end for edge in edges for end in (edge.source, edge.target)})
        for run, span, counter in zip(runs, spans, counters, strict=True):
            own, edges = [it for it in edges if it.first in span], [it for it in edges if it.first not in span]
            writer = msgspec.structs.replace(run.writer, run=f"{run.writer.run}, earlier")
            offset = run.offsets[-1][1] if run.offsets else 0
            counter.add([Update(writer, NO_BATCH, run.first, run.last, offset, edges=own)], nodes)
    store.summary.replace([tally for counter in counters for tally in counter.tallies()])


def _flows(store: Store, host: str) -> Iterator[list[Edge]]:
    """Yields each edge that has a process of the host at an end, once."""
    processes = [match.id for match in store.scan(Scan(Kind.PROCESS), TIME_MAX, hosts=[host])]
    reader, known = Reader(store), set(processes)
    for start in range(0, len(processes), _PROCESSES_AT_ONCE):
        windows = [Window(process) for process in processes[start : start + _PROCESSES_AT_ONCE]]
        inward = [edge for page in reader.all_edges(Direction.BACKWARD, windows) for edge in page]
        outward = [edge for page in reader.all_edges(Direction.FORWARD, windows) for edge in page]
        yield inward + [edge for edge in outward if edge.target not in known]
