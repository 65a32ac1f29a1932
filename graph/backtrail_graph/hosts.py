"""What is known about each host, gathered from the runs that it has sent."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.origins import run_of, short_run
from backtrail_graph.model.runs import LIVE, Run, undivided
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import TIME_MAX, Edge, Writer
from backtrail_graph.store import Store


@dataclass
class Host:
    runs: list[Run]  # oldest first

    @property
    def writer(self) -> Writer:
        return self.runs[-1].writer

    @property
    def id(self) -> str:
        return self.writer.host

    @property
    def name(self) -> str:
        return decode_escaped(self.writer.name)

    @property
    def live(self) -> bool:
        return any(run.dataset == LIVE for run in self.runs)

    @cached_property
    def first(self) -> int:
        return min(run.first for run in self.runs)

    @cached_property
    def last(self) -> int:
        return max(run.last for run in self.runs)

    @cached_property
    def delta(self) -> int:
        """Returns the longest time for which a continuing flow can go unreported."""
        return max(run.writer.delta for run in self.runs)

    def end_of(self, edge: Edge) -> int:
        """Returns when a flow ended whose end was never reported, as when its collector was killed, or `TIME_MAX`.

        The next collector reports an interval afresh if it goes on. A mapping can last until the next boot.
        """
        own = [run for run in self.runs if short_run(run.writer.run) == run_of(edge.origin)]
        if not own:
            return TIME_MAX
        ended, writer = max(run.last for run in own), own[0].writer
        later = (run for run in self.runs if run.first > ended and run.writer.source == writer.source)
        return min((run.first for run in later if edge.interval or run.writer.boot != writer.boot), default=TIME_MAX)

    @cached_property
    def _offsets(self) -> list[tuple[int, int]]:
        starts = {run.first: 0 for run in self.runs}
        return sorted((starts | {since: offset for run in self.runs for since, offset in run.offsets}).items())

    def utc_offset(self, time: int) -> int:
        """Returns UTC minus stream time. It is 0 until the host's clock is set back, since stream time never is."""
        before = bisect_left(self._offsets, (time + 1,))
        return self._offsets[before - 1][1] if before else 0

    def to_utc(self, time: int) -> int:
        return time if time == TIME_MAX else time + self.utc_offset(time)

    def from_utc(self, time: int) -> int:
        """Returns the latest stream time at which the host's clock showed this."""
        return next((time - offset for since, offset in reversed(self._offsets) if since <= time - offset), time)


def hosts_of(runs: Iterable[Run]) -> dict[str, Host]:
    grouped = defaultdict(list)
    for run in sorted(undivided(runs), key=lambda run: (run.last, run.dataset)):
        grouped[run.writer.host].append(run)
    return {host: Host(own) for host, own in grouped.items()}


def load_hosts(store: Store, ids: Collection[str] | None = None) -> dict[str, Host]:
    return hosts_of(store.runs(ids))


def hosts_named(store: Store, name: str) -> list[str]:
    """Returns the ids of the hosts that have had this name, or this id."""
    hosts = load_hosts(store)
    found = [
        host.id
        for host in hosts.values()
        if name == host.id or any(decode_escaped(run.writer.name).lower() == name.lower() for run in host.runs)
    ]
    if not found:
        known = ", ".join(sorted({host.name for host in hosts.values()})[:10]) or "none"
        raise NoMatchError(f"no host is called {name!r}; known hosts: {known}")
    return found
