"""Pairs the connections that one host opened with those that another took, when only their times can tell."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from backtrail_graph.model.types import SECOND

MAX_SKEW = 5 * SECOND
"""How far apart the clocks of two hosts may be."""

_JITTER = SECOND // 10  # how much the delay between the two ends varies from one connection to the next
_MAX_JITTER = SECOND
_MOST_OFFSETS = 200
_COST_OF_UNPAIRED = 0.25


class Alignment(NamedTuple):
    pairs: list[tuple[int, int]]  # the places of a client and its server
    offset: int  # by which the server's times are later
    score: float  # about one for each pair that keeps to the offset, less a part for each end that has no pair


def align(clients: Sequence[int], servers: Sequence[int], delay: int = 0) -> Alignment:
    """Finds the one offset between two clocks that fits the most connections, and pairs the sorted times by it.

    A server's time may also be up to `delay` late, as when it is that of a sign-in and someone typed a password.
    """
    possible = [
        (client, server, servers[server] - time)
        for client, time in enumerate(clients)
        for server in range(bisect_left(servers, time - MAX_SKEW), bisect_right(servers, time + MAX_SKEW + delay))
    ]
    if not possible:
        return Alignment([], 0, 0)
    offsets = [difference for _, _, difference in possible[:_MOST_OFFSETS]]
    offset = max(offsets, key=lambda it: (sum(_fit(_miss(time + it, servers)) for time in clients), -abs(it)))
    pairs: dict[int, tuple[int, int]] = {}
    taken = set()
    for client, server, difference in sorted(possible, key=lambda it: abs(it[2] - offset)):
        if client not in pairs and server not in taken and abs(difference - offset) <= _MAX_JITTER + delay:
            pairs[client] = server, difference
            taken.add(server)
    fits = sum(_fit(abs(difference - offset)) for _, difference in pairs.values())
    score = fits - _COST_OF_UNPAIRED * (len(clients) + len(servers) - 2 * len(pairs))
    offset = median_low(difference for _, difference in pairs.values())
    return Alignment([(client, server) for client, (server, _) in pairs.items()], offset, score)


def _miss(time: int, times: Sequence[int]) -> int:
    """Returns the distance from a time to the nearest of the sorted times."""
    index = bisect_left(times, time)
    return min(abs(other - time) for other in times[max(index - 1, 0) : index + 1])


def _fit(miss: int) -> float:
    return 1 / (1 + miss / _JITTER)
