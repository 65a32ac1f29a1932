"""Splits one kernel's recording into a recording for each host that it played as a cgroup.

One collector can mute only one cgroup, so three of them in one guest could not each keep to their own host. The
muted outside world's processes are left out too.
"""

from collections.abc import Iterator
from hashlib import blake2b

from msgspec.structs import replace

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.events import (
    Batch,
    Decision,
    Description,
    DirectoryMove,
    Event,
    Flow,
    LevelChange,
    Object,
    ObjectKind,
    RelayedSend,
)
from bench.stories.guest.machine import HOSTS


def host_batches(batches: list[Batch], host: str, clock_error: float) -> Iterator[Batch]:
    """Yields what a collector on that host alone would have seen, under its own identity and by its own clock."""
    seen, shift = _seen_by(batches, host), round(clock_error * SECOND)
    for batch in batches:
        old = batch.envelope
        envelope = replace(
            old,
            name=host.encode(),
            base=old.base + shift,
            until=old.until + shift,
            **{
                key: blake2b(getattr(old, key) + host.encode(), digest_size=16).digest()
                for key in ("host", "boot", "run")
            },
        )
        kept = [index for index, thing in enumerate(batch.objects) if thing in seen]
        places = {index: place for place, index in enumerate(kept)}
        events = [_moved(event, places, shift) for event in batch.events if places.keys() >= _named_by(event)]
        yield Batch(envelope, [batch.objects[index] for index in kept], events)


def host_pids(batches: list[Batch], host: str) -> set[int]:
    return {process.pid for process in _processes(batches, host) if process.pid}


def _processes(batches: list[Batch], host: str) -> set[Object]:
    """Returns the processes in the host's cgroup. Containers run only on the first host, which also has process 1."""
    others = {b"/outside", *(f"/{other}".encode() for other in HOSTS if other != host)}
    is_first = host == next(iter(HOSTS))
    return {
        batch.objects[event.object]
        for batch in batches
        for event in batch.events
        if isinstance(event, Description) and (cgroup := event.facts.cgroup)
        if cgroup == f"/{host}".encode() or (is_first and cgroup not in others)
    }


def _seen_by(batches: list[Batch], host: str) -> set[Object]:
    """Returns the host's processes, and all else that they touched."""
    processes = _processes(batches, host)
    flows = (
        {batch.objects[event.source], batch.objects[event.target]}
        for batch in batches
        for event in batch.events
        if isinstance(event, Flow)
    )
    return processes | {end for ends in flows if ends & processes for end in ends if end.kind != ObjectKind.PROCESS}


def _named_by(event: Event) -> set[int]:
    if isinstance(event, Flow):
        return {event.source, event.target}
    if isinstance(event, RelayedSend):
        return {event.process, event.upstream, event.upstream if event.client is None else event.client}
    assert not isinstance(event, Decision | LevelChange), "the stories are recorded without rules"
    return set() if isinstance(event, DirectoryMove) else {event.object}


def _moved(event: Event, places: dict[int, int], shift: int) -> Event:
    if isinstance(event, Flow):
        return replace(event, source=places[event.source], target=places[event.target])
    if isinstance(event, RelayedSend):
        client = None if event.client is None else places[event.client]
        return replace(event, process=places[event.process], upstream=places[event.upstream], client=client)
    if isinstance(event, DirectoryMove | Decision | LevelChange):
        return event
    if isinstance(event, Description):
        # Unlike all other times, these two do not count from the batch's base.
        times = {name: time + shift for name in ("started", "ended") if (time := getattr(event.facts, name))}
        event = replace(event, facts=replace(event.facts, **times))
    return replace(event, object=places[event.object])
