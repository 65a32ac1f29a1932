"""Relays: the single sends within an interval, each with the receive that caused it.

A proxy cannot know which request will matter, so it keeps them all. They are packed outside the graph's edges, and a
trace opens them only where it passes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from backtrail_graph.model.types import Relay

_Row = tuple[int, int, int, int, int, int, int, int, bool]
_CHANNELS = msgspec.msgpack.Decoder(tuple[list[bytes], msgspec.Raw])
_UNPACK = msgspec.msgpack.Decoder(tuple[list[bytes], list[_Row]])


class RelayPack(NamedTuple):
    """The relays of one process in one batch."""

    process: str
    first: int
    last: int
    packed: bytes

    def channels(self) -> set[str]:
        """Returns the sockets and pipes at either end of the relays, without unpacking those."""
        return {channel.hex() for channel in _CHANNELS.decode(self.packed)[0]}

    def relays(self) -> Iterator[Relay]:
        channels, rows = _UNPACK.decode(self.packed)
        ids = [channel.hex() for channel in channels]
        for offset, upstream, thread, position, client, wait, heard_thread, heard_position, guessed in rows:
            at = self.first + offset
            heard = ids[client], at - wait, heard_thread, heard_position
            yield Relay(self.process, at, ids[upstream], thread, position, *heard, guessed)


def pack_relays(relays: Iterable[Relay]) -> Iterator[RelayPack]:
    by_process: defaultdict[str, list[Relay]] = defaultdict(list)
    for relay in relays:
        by_process[relay.process].append(relay)
    for process, own in by_process.items():
        first, last = min(it.at for it in own), max(it.at for it in own)
        places: dict[str, int] = {}
        rows = [
            (
                it.at - first,
                places.setdefault(it.upstream, len(places)),
                it.thread,
                it.position,
                places.setdefault(it.client, len(places)),
                it.at - it.heard,
                it.heard_thread,
                it.heard_position,
                it.guessed,
            )
            for it in own
        ]
        yield RelayPack(process, first, last, msgspec.msgpack.encode(([*map(bytes.fromhex, places)], rows)))
