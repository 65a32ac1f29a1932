"""Says whether the batches behind a trace were sealed, and whether their seals held."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from backtrail_graph.hosts import Host
from backtrail_graph.integrity.seal_status import SealFault
from backtrail_graph.model.origins import run_of, short_run
from backtrail_graph.model.types import Edge, Node
from backtrail_graph.tracking.reader import Reader

Status = Literal["verified", "unsealed", "failed"]


class HostSeals(NamedTuple):
    host: Host
    status: Status
    message: str
    key: str | None = None


def seals_of(reader: Reader, nodes: Iterable[Node], edges: Iterable[Edge]) -> list[HostSeals]:
    """Returns each host's seal status, from the runs that reported an edge or were recording at the time."""
    by_id = {node.id: node for node in nodes}
    flows: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in edges:
        if end := by_id.get(edge.target) or by_id.get(edge.source):
            flows[end.host].append(edge)
    seen = {node.host: node.first_seen for node in by_id.values()}
    return [
        _host_seals(
            reader.host(host),
            {run_of(edge.origin) for edge in flows[host]},
            min((edge.first for edge in flows[host]), default=moment),
            max((edge.first for edge in flows[host]), default=moment),
        )
        for host, moment in sorted(seen.items())
    ]


def _host_seals(host: Host, reporters: set[str], first: int, last: int) -> HostSeals:
    runs = [
        run for run in host.runs if short_run(run.writer.run) in reporters or (run.first <= last and run.last >= first)
    ] or host.runs
    key = next((run.custody.newest.key for run in reversed(runs) if run.custody.newest), None)
    for run in runs:
        for doubted in run.custody.doubted:
            if doubted.first <= last and doubted.last >= first:
                frame = f"frame {doubted.seq} of run {short_run(run.writer.run)}"
                return HostSeals(host, "failed", f"evidence did not verify: {frame} {SealFault[doubted.kind]}", key)
    if not key:
        return HostSeals(host, "unsealed", "evidence is unsealed: nothing shows that it was not edited")
    if any(run.custody.unsealed for run in runs):
        return HostSeals(host, "unsealed", "evidence is partly unsealed: that part may have been edited", key)
    return HostSeals(host, "verified", f"evidence verified: sealed under the host's key {key[:16]}", key)
