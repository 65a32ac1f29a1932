"""Opens a process's packed relays where a trace passes, and gives them as edges."""

from collections.abc import Iterator, Set

from backtrail_graph.model.relays import RelayPack
from backtrail_graph.model.types import SECOND, Edge, Kind, Relay
from backtrail_graph.tracking.reader import Reader

SENDS = ("send", "write")
RECEIVES = ("receive", "read")

LONGEST_WAIT = 60 * SECOND
"""From a receive until it is passed on, or from a send until it is received."""

MOST_PACKS = 2_000
"""A trace reads this many of one process's packs. A busy process fills two in a second."""

_SEQUENCE_NUMBERS = 2**32
_MOST_BYTES_APART = 2**24


def bytes_between(earlier: int, later: int) -> int | None:
    """Returns how far one position on a connection lies beyond another, or None if the two cannot be compared."""
    distance = (later - earlier) % _SEQUENCE_NUMBERS
    return distance if earlier and later and distance <= _MOST_BYTES_APART else None


class Relays:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._channels: dict[RelayPack, set[str]] = {}
        self._unpacked: dict[RelayPack, list[Relay]] = {}

    def packs(self, process: str, low: int, high: int) -> list[RelayPack]:
        """Returns the packs that begin within the span, earliest first."""
        return self._reader.store.relays(process, low, high, MOST_PACKS)[::-1]

    def naming(self, channels: Set[str], packs: list[RelayPack]) -> Iterator[RelayPack]:
        """Yields the packs in which a relay has one of these sockets or pipes at either end."""
        for pack in packs:
            if pack not in self._channels:
                self._channels[pack] = pack.channels()
            if not channels.isdisjoint(self._channels[pack]):
                yield pack

    def of(self, pack: RelayPack) -> list[Relay]:
        if pack not in self._unpacked:
            self._unpacked[pack] = sorted(pack.relays(), key=lambda relay: relay.at)
        return self._unpacked[pack]

    def into(self, channel: str, packs: list[RelayPack]) -> Iterator[Relay]:
        """Yields the relays into a socket or pipe. A pack is opened only once it is reached."""
        return (it for pack in self.naming({channel}, packs) for it in self.of(pack) if it.upstream == channel)

    def send(self, relay: Relay) -> Edge:
        op = SENDS[self._reader.node(relay.upstream).kind is not Kind.SOCKET]
        cause = relay.heard if relay.client else 0
        times = relay.at, relay.at
        ends = relay.process, relay.upstream
        return Edge(
            *ends, op, *times, thread=relay.thread, position=relay.position, cause=cause, cause_guessed=relay.guessed
        )

    def receive(self, relay: Relay) -> Edge | None:
        """Returns the receive that caused the send, unless there was none or the graph has lost its client."""
        if not (relay.client and self._reader.load([relay.client])):
            return None
        times = relay.heard, relay.heard
        return Edge(
            relay.client, relay.process, "receive", *times, thread=relay.heard_thread, position=relay.heard_position
        )
