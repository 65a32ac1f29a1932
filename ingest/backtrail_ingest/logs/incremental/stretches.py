"""Divides the files of one sensor's log into stretches, each of which lies wholly after the one before."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.evidence.catalog import Part

_SLOW_CALL = 10 * SECOND  # an audit event's stamp may be this much earlier than that of the one before


def stretches_of(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Yields the parts of each stretch in their given order. The events of two stretches need no sorting together."""
    ordered = sorted(parts, key=_start)
    given = {part: index for index, part in enumerate(parts)}
    by_end = {it.serials[1] + step: index for index, it in enumerate(ordered) if it.serials for step in (0, 1)}
    begun = reach = 0
    recent: list[Part] = []  # those that end within a slow call of the newest event so far
    for index, part in enumerate(ordered):
        newest = max(it.last for it in (*recent, part))
        recent = [it for it in (*recent, part) if it.last >= newest - _SLOW_CALL]
        # After the clock was set back, a file continues the serials of one that seems to be later.
        reach = max(reach, index, by_end.get(part.serials[0], 0) if part.serials else 0)
        near = ordered[index + 1 : bisect_left(ordered, newest + _SLOW_CALL, key=_start)]
        if reach == index and all(_follows(it, recent, newest) for it in near):
            yield sorted(ordered[begun : index + 1], key=given.__getitem__)
            begun = index + 1


def _start(part: Part) -> int:
    return part.first_prompt or part.first


def _follows(part: Part, recent: list[Part], newest: int) -> bool:
    if not part.serials:
        return part.first > newest
    continues = all(it.serials and it.serials[1] <= part.serials[0] for it in recent)
    return continues and _start(part) >= newest - _SLOW_CALL
