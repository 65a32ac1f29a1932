"""Gathers the sealed frames that a third party needs to check a trace."""

from collections.abc import Collection, Iterable

from backtrail_graph.store import Store
from backtrail_ingest.stream.frames import decode_frame


def excerpt(store: Store, node_ids: Collection[str], origins: Collection[str]) -> list[bytes]:
    """Returns the frames that reported the edges, and those that described and named the nodes."""
    times: dict[str, set[int]] = {}
    for node in store.nodes(node_ids).values():
        moments = node.first_seen, node.facts.ended, *(time for name in node.names for time in (name.since, name.gone))
        times.setdefault(node.host, set()).update(filter(None, moments))
    return [frame for host, own in times.items() for frame in store.metadata.frames(host, origins, own)]


def as_recording(frames: Iterable[bytes]) -> bytes:
    """Joins frames into a recording, without duplicates and with each run in order."""

    def position(frame: bytes) -> tuple[bytes, bytes, int]:
        envelope = decode_frame(frame).envelope
        return envelope.host, envelope.run, envelope.seq

    ordered = sorted(set(frames), key=position)
    return b"".join(ordered)
