"""Raises a finding when a host stops reporting, unless Kafka or this worker is the cause."""

import time

from backtrail_graph.hosts import Host, hosts_of
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, Finding
from backtrail_graph.store import Store
from backtrail_ingest.kafka.backlog import Backlog
from backtrail_ingest.kafka.metrics import SILENT_HOSTS
from backtrail_ingest.kafka.progress import ConsumerProgress

_RETIRED_AFTER = 86_400 * SECOND
_CHECKS_PER_TIMEOUT = 4
_RECONNECT_SECONDS = 10  # after an outage, collectors get this long to send what they have spooled


def live_hosts(store: Store) -> list[Host]:
    return list(hosts_of(run for run in store.runs() if run.dataset == LIVE).values())


def heard_at(host: Host) -> int:
    """Returns when the host's last batch was stored, by ingest's clock, since the host's own may be wrong."""
    return max(run.applied_at for run in host.runs)


class LivenessMonitor:
    def __init__(self, store: Store, backlog: Backlog, progress: ConsumerProgress, timeout: float) -> None:
        self._store = store
        self._backlog = backlog
        self._progress = progress
        self._timeout = timeout
        self._next_check = 0.0
        self._raised: set[Finding] = set()

    def check(self) -> None:
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + self._timeout / _CHECKS_PER_TIMEOUT
        silent = {_finding(host) for host in live_hosts(self._store) if self._is_silent(host)}
        if fresh := silent - self._raised:
            self._store.metadata.note(list(fresh), LIVE)
        self._raised = silent
        SILENT_HOSTS.set(len(silent))

    def _is_silent(self, host: Host) -> bool:
        key = bytes.fromhex(host.id)
        partition = self._progress.partition_of(key)
        return (
            self._timeout * SECOND < time.time_ns() - heard_at(host) < _RETIRED_AFTER
            and self._progress.current_for(partition) > min(self._timeout, _RECONNECT_SECONDS)
            and not self._backlog.holds(partition, key)
        )


def _finding(host: Host) -> Finding:
    """Builds the finding. It is equal for every worker and after a restart, so one outage makes one alert."""
    if host.runs[-1].final:
        return Finding(host.id, host.last, "", "collector_stopped", "The collector was stopped and has not come back")
    return Finding(host.id, host.last, "", "host_silent", "The host stopped reporting without a clean stop")
