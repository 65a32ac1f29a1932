"""Finds the most recently active of a search's matches, at a cost that does not grow with their number.

An index gives a value's matches in no useful order, so a common value would have them all read and sorted. But its
latest matches lie close together among the latest nodes, which another index gives in order.
"""

from collections.abc import Callable
from enum import Enum, auto

from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.store import Match

_FEW = 1_000  # matches beyond the page, which are quick to sort
_NODES_PER_MATCH = 200  # a value that is rarer than this among the latest nodes is left to its index


class Plan(Enum):
    ANY = auto()  # any matches, through the value's index
    LATEST = auto()  # the matches among the latest nodes, in order
    SORTED = auto()  # all matches, through the value's index, and then sorted


Fetch = Callable[[Plan, int, int], list[Match]]
"""Returns up to so many matches by a plan. The last argument is the number of nodes that `LATEST` may look at."""


def latest_matches(fetch: Fetch, limit: int, *, indexed: bool) -> list[Match]:
    if not indexed:
        return fetch(Plan.LATEST, limit, TIME_MAX)
    enough = min(limit + _FEW, TIME_MAX)
    if len(some := fetch(Plan.ANY, enough, 0)) < enough:
        return sorted(some, reverse=True)[:limit]
    latest = fetch(Plan.LATEST, limit, limit * _NODES_PER_MATCH)
    return latest if len(latest) == limit else fetch(Plan.SORTED, limit, 0)
