"""Raises a finding when a host stops reporting, and none when the fault is Kafka's or our own."""

import time

from backtrail_graph.hosts import Host, hosts_of
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, Finding
from backtrail_graph.store import Store
from backtrail_ingest.kafka.backlog import Backlog
from backtrail_ingest.kafka.metrics import SILENT_HOSTS
from backtrail_ingest.kafka.progress import Progress

_RETIRED = 86_400 * SECOND
_LOOKS_PER_PATIENCE = 4
_RECONNECT_SECONDS = 10  # after an outage, collectors get this long to send what they have spooled


def live_hosts(store: Store) -> list[Host]:
    return list(hosts_of(run for run in store.runs() if run.dataset == LIVE).values())


def heard_at(host: Host) -> int:
    """By ingest's clock, since the host's own may be wrong."""
    return max(run.applied_at for run in host.runs)


class Silence:
    def __init__(self, store: Store, backlog: Backlog, progress: Progress, patience: float) -> None:
        self._store = store
        self._backlog = backlog
        self._progress = progress
        self._patience = patience
        self._next_look = 0.0
        self._raised: set[Finding] = set()

    def look(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + self._patience / _LOOKS_PER_PATIENCE
        silent = {_finding(host) for host in live_hosts(self._store) if self._is_silent(host)}
        if fresh := silent - self._raised:
            self._store.ledger.note(list(fresh), LIVE)
        self._raised = silent
        SILENT_HOSTS.set(len(silent))

    def _is_silent(self, host: Host) -> bool:
        key = bytes.fromhex(host.id)
        partition = self._progress.partition_of(key)
        return (
            self._patience * SECOND < time.time_ns() - heard_at(host) < _RETIRED
            and self._progress.current_for(partition) > min(self._patience, _RECONNECT_SECONDS)
            and not self._backlog.holds(partition, key)
        )


def _finding(host: Host) -> Finding:
    """The same for every worker and after a restart, so that one silence is one alert."""
    if host.runs[-1].final:
        return Finding(host.id, host.last, "", "collector_stopped", "The collector was stopped and has not come back")
    return Finding(host.id, host.last, "", "host_silent", "The host stopped reporting without a clean stop")
