"""Estimates how far each host's clock is from the first host's, by the connections that join them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from backtrail_graph.model.types import SECOND, Node
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader

_NEGLIGIBLE = SECOND // 20  # a network's own delay


class ClockOffset(NamedTuple):
    host: str
    ahead: int  # take this from the host's times to get the reference host's
    connections: int  # on which the estimate rests


def clock_offsets(reader: Reader, nodes: Sequence[Node], reference: str) -> list[ClockOffset]:
    """Returns the offset of each host that the nodes' joins reach, leaving out those that agree with `reference`."""
    if len({node.host for node in nodes}) < 2:
        return []
    joiner = Joiner(reader)
    joiner.load(nodes)
    samples: defaultdict[str, defaultdict[str, dict[frozenset[str], int]]] = defaultdict(lambda: defaultdict(dict))
    for socket in nodes:
        for join in joiner.joins(socket):
            if join.ahead is not None and join.peer.host != socket.host:
                connection = frozenset((socket.id, join.peer.id))
                samples[socket.host][join.peer.host][connection] = join.ahead
                samples[join.peer.host][socket.host][connection] = -join.ahead
    found, reached = {reference: ClockOffset(reference, 0, 0)}, [reference]
    for host in reached:
        for other, offsets in sorted(samples[host].items()):
            if other not in found:
                found[other] = ClockOffset(other, found[host].ahead + median_low(offsets.values()), len(offsets))
                reached.append(other)
    return [offset for offset in found.values() if abs(offset.ahead) > _NEGLIGIBLE]
