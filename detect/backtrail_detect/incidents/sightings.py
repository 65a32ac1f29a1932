"""Sets each stored detection against its host's history, and thins out those that are routine."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain

from backtrail_detect.incidents.scoring import ROUTINE_RUNS, Sighting
from backtrail_detect.model import Detection, Series

_KEPT_AT_EACH_END = 20


def sightings_of(stored: Iterable[Series], suppressed: Container[str]) -> Iterator[Sighting]:
    """Yields the detections of series that are in order of day.

    A job that matches a rule every minute would swamp the grouping within days. So of a routine likeness, only the
    first and the last detections are yielded, and those in a tree with something unusual. The last counts the rest.
    """
    alike: defaultdict[str, list[Series]] = defaultdict(list)
    for series in stored:
        alike[series.likeness].append(series)
    roots = {key: {it.ties.root for it in _detections(own)} for key, own in alike.items()}
    unusual = {root for own in roots.values() if len(own) < ROUTINE_RUNS for root in own}
    for likeness, own in alike.items():
        detections, runs = list(_detections(own)), len(roots[likeness])
        middle = detections[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
        kept = detections
        if middle:
            in_unusual_trees = (it for it in middle if it.ties.root in unusual)
            kept = [*detections[:_KEPT_AT_EACH_END], *in_unusual_trees, *detections[-_KEPT_AT_EACH_END:]]
        first_seen = min(it.at for it in own[0].detections)
        found = [Sighting(own[-1], it, it.count, runs, first_seen, likeness in suppressed) for it in kept]
        found[-1].count += sum(it.count for it in detections) - sum(it.count for it in kept)
        yield from found


def _detections(series: Iterable[Series]) -> Iterator[Detection]:
    return chain.from_iterable(it.detections for it in series)
