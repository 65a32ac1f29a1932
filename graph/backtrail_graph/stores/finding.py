"""Finds the most recently active of a search's matches, at a cost that does not grow with their number.

An index gives a value's matches in no useful order, so a common value would have them all read and sorted. But its
latest matches lie close together among the latest nodes, which another index gives in order. Those are read in slices,
so that a search that runs out of time keeps what it has found.
"""

from typing import Protocol

from backtrail_graph.errors import OutOfTimeError
from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.store import Match, SearchTimeoutError, TimeLimit

_FEW = 1_000  # matches beyond the page, which are quick to sort
_NODES_PER_MATCH = 200  # a value that is rarer than this among the latest nodes is left to its index
_FIRST_SLICE = 2_000
_LARGEST_SLICE = 32_000


class Search(Protocol):
    """One search, in each of the ways in which a store can run it."""

    @property
    def is_indexed(self) -> bool:
        """Returns whether an index gives the candidates, so that `through_index` may be called."""

    def through_index(self, limit: int, *, in_order: bool) -> list[Match]:
        """Returns the latest matches, for which all must be sorted, or else any."""

    def between(self, oldest: int, newest: int, limit: int) -> list[Match]:
        """Returns the latest matches among the nodes that were last seen in this span, in order."""

    def time_at_rank(self, newest: int, rank: int) -> int | None:
        """Returns the time back to which that many nodes were last seen, or None if there are fewer."""


def latest_matches(search: Search, limit: int, newest: int, deadline: TimeLimit | None) -> list[Match]:
    enough = min(limit + _FEW, TIME_MAX)
    found: list[Match] = []
    try:
        if search.is_indexed and len(some := search.through_index(enough, in_order=False)) < enough:
            return sorted(some, reverse=True)[:limit]
        nodes_left, size = limit * _NODES_PER_MATCH if search.is_indexed else TIME_MAX, _FIRST_SLICE
        while nodes_left > 0:
            oldest = search.time_at_rank(newest, min(size, nodes_left))
            found += search.between(-TIME_MAX if oldest is None else oldest, newest, limit - len(found))
            if oldest is None or len(found) == limit:
                return found
            if deadline and deadline.passed:
                raise OutOfTimeError("the search ran out of time; narrow it")
            newest, nodes_left, size = oldest - 1, nodes_left - size, min(size * 4, _LARGEST_SLICE)
        return search.through_index(limit, in_order=True)
    except OutOfTimeError as error:
        raise SearchTimeoutError(str(error), found) from error
