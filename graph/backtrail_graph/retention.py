"""Removes old live data, in transactions small enough for ingest to go on beside them. Imports are never touched.

A flow goes once it ended before the horizon. A process goes once it was last seen before the horizon and has no child
left, so whatever runs keeps its ancestors, with the programs that they loaded; the collector describes each living
process again every ten minutes. Any other node goes with its last edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.runs import LIVE, Run, run_key
from backtrail_graph.model.types import SECOND, TIME_MAX, Gap

ORIGINS = [*sorted(LINEAGE), "load"]
"""Edges of these operations are removed only with their process."""

ROWS_PER_TRANSACTION = 2_000
BUCKET = 60 * SECOND
SHORTEST = 3_600 * SECOND
"""Nothing younger is removed, for any reason: a living process must have been described again since the horizon."""


class Pruner(Protocol):
    """What retention needs of a store. Each generator yields how many it removed, after each transaction."""

    def histogram(self) -> dict[int, int]:
        """Counts the removable edges that ended in each `BUCKET`, by the bucket's number.

        A packed connection counts as one.
        """

    def note(self, gaps: list[Gap], horizon: int) -> None:
        """Replaces the live gaps before the horizon with these, and removes the live records before it."""

    def flows(self, horizon: int) -> Iterator[int]: ...

    def processes(self, horizon: int) -> Iterator[int]:
        """Removes old childless processes with their edges, and then the parents that this leaves childless."""

    def objects(self, horizon: int) -> Iterator[int]: ...

    def forget_runs(self, keys: list[str]) -> None: ...


@dataclass
class Removed:
    flows: int = 0
    processes: int = 0
    objects: int = 0


def horizon_for_size(pruner: Pruner, most_edges: int) -> int:
    """Returns the earliest horizon that leaves at most that many removable edges."""
    kept = 0
    for bucket, edges in sorted(pruner.histogram().items(), reverse=True):
        kept += edges
        if kept > most_edges:
            return (bucket + 1) * BUCKET
    return 0


def expire(pruner: Pruner, runs: list[Run], horizon: int) -> Removed:
    """Removes the live data before the horizon.

    It may be interrupted at any point: the gap is recorded first, and the next pass removes the rest.
    """
    live = sorted((run for run in runs if run.dataset == LIVE), key=lambda run: run.last)
    hosts = sorted({run.writer.host for run in live if run.first < horizon})
    if not hosts:
        return Removed()
    pruner.note(
        [Gap(host, "retention", 1, -TIME_MAX, horizon - 1, "older events were removed") for host in hosts], horizon
    )
    removed = Removed(sum(pruner.flows(horizon)), sum(pruner.processes(horizon)), sum(pruner.objects(horizon)))
    pruner.forget_runs(_superseded(live, horizon))
    return removed


def _superseded(live: list[Run], horizon: int) -> list[str]:
    """Returns the keys of the old runs, except each host's last, which names it and shows its collector's downtime."""
    old = [run for run in live if run.last < horizon]
    last = {run.writer.host: run for run in old}
    return [run_key(run.writer, LIVE) for run in old if run is not last[run.writer.host]]
