"""Decides which detections form one incident. The result follows from the detections alone, not from their order.

Recorded causes always connect: one process tree, one session, one connection, or a file that one tree wrote and
another ran. Logs often lack such a record, so hints connect too, but only what is suspicious without them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

from backtrail_detect.incidents.scoring import THRESHOLDS, Sighting, score
from backtrail_detect.model import DAY, OriginKind
from backtrail_graph.model.types import SECOND

_HOUR = 3_600 * SECOND
_REACH = {"address": DAY, "client": DAY, "service": _HOUR, "account": _HOUR}
"""For each kind of hint, how far apart in time two detections may be."""

_WAYS_BACK_IN = {
    OriginKind.JOB: ("T1053", "T1543", "T1037", "T1546", "T1547", "T1574"),
    OriginKind.LOGIN: ("T1098", "T1136", "T1556", "T1003"),
}
"""For each origin, the techniques by which an intruder comes to start processes that way."""

Group = list[Sighting]
Pairs = Iterator[tuple[Sighting, Sighting]]


def group(sightings: Iterable[Sighting]) -> list[Group]:
    """Returns the connected groups, each in order of time."""
    in_order = sorted(sightings, key=lambda it: (it.detection.at, it.series.rule.name, it.detection.node))
    groups = _Groups(in_order)
    groups.join(_by_cause(in_order))
    groups.join(_requests_of_one_client(in_order))
    while groups.join(_by_hints(in_order, groups.scores())):
        pass
    groups.join(_repeats(groups.members()))
    return groups.members()


class _Groups:
    """A disjoint-set forest."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self._parent = {sighting: sighting for sighting in sightings}

    def _leader(self, sighting: Sighting) -> Sighting:
        while (parent := self._parent[sighting]) is not sighting:
            self._parent[sighting] = self._parent[parent]
            sighting = parent
        return sighting

    def join(self, pairs: Pairs) -> bool:
        """Joins the groups of each pair, and returns whether any were apart."""
        changed = False
        for pair in pairs:
            one, other = map(self._leader, pair)
            changed |= one is not other
            self._parent[other] = one
        return changed

    def members(self) -> list[Group]:
        found: defaultdict[Sighting, Group] = defaultdict(list)
        for sighting in self._parent:
            found[self._leader(sighting)].append(sighting)
        return list(found.values())

    def scores(self) -> dict[Sighting, float]:
        scored = ((members, score(members)) for members in self.members())
        return {sighting: total for members, total in scored for sighting in members}


def _by_cause(sightings: Sequence[Sighting]) -> Pairs:
    first: dict[str, Sighting] = {}
    for sighting in sightings:
        for link in (sighting.detection.ties.root, *sighting.detection.ties.links):
            yield first.setdefault(link, sighting), sighting
    yield from ((first[cause], it) for it in sightings for cause in it.detection.ties.causes if cause in first)


def _sharing_hints(sightings: Iterable[Sighting]) -> Iterator[tuple[str, list[Sighting]]]:
    """Yields the kind of each hint, with each stretch of sightings that have the hint and are near in time."""
    stretches: defaultdict[str, list[list[Sighting]]] = defaultdict(lambda: [[]])
    for sighting in sightings:
        for hint in sighting.detection.ties.hints:
            current = stretches[hint][-1]
            if current and sighting.detection.at - current[-1].detection.last > _REACH[hint.partition(":")[0]]:
                stretches[hint].append([])
            stretches[hint][-1].append(sighting)
    return ((hint.partition(":")[0], stretch) for hint, own in stretches.items() for stretch in own)


def _requests_of_one_client(sightings: Sequence[Sighting]) -> Pairs:
    """Pairs the unusual things that a server did for one client, or for clients that the record does not tell apart.

    Each command of a web shell is a process tree of its own, and says little alone.
    """
    unusual = (
        it
        for it in sightings
        if it.detection.ties.origin is OriginKind.SERVER and (not it.routine or it.weight >= THRESHOLDS["medium"])
    )
    for kind, stretch in _sharing_hints(unusual):
        if kind in ("client", "service"):
            yield from pairwise(stretch)


def _by_hints(sightings: Sequence[Sighting], scores: dict[Sighting, float]) -> Pairs:
    suspicious = [it for it in sightings if scores[it] >= THRESHOLDS["medium"]]
    for kind, stretch in _sharing_hints(suspicious):
        if kind == "address" or any(scores[it] >= THRESHOLDS["high"] for it in stretch):
            yield from pairwise(stretch)
    # Whatever else an intruder's address did belongs to the incident, however harmless it looks.
    for kind, stretch in _sharing_hints(it for it in sightings if not it.routine or scores[it] >= THRESHOLDS["high"]):
        if kind == "address" and any(scores[it] >= THRESHOLDS["high"] for it in stretch):
            yield from pairwise(stretch)
    yield from _ways_back_in(suspicious, scores)


def _ways_back_in(suspicious: Sequence[Sighting], scores: dict[Sighting, float]) -> Pairs:
    """Pairs an incident that added a job, an account or a key with the suspicious jobs or logins that follow it."""
    opened: dict[tuple[str, OriginKind], Sighting] = {}
    for sighting in suspicious:
        host, ties = sighting.series.host, sighting.detection.ties
        opener = opened.get((host, ties.origin))
        if opener and not ties.managed and sighting.detection.at - opener.detection.at <= DAY:
            yield opener, sighting
        for origin, techniques in _WAYS_BACK_IN.items():
            opens = any(technique.startswith(techniques) for technique in sighting.series.rule.techniques)
            if opens and scores[sighting] >= THRESHOLDS["high"]:
                opened[host, origin] = sighting


def _repeats(groups: Iterable[Group]) -> Pairs:
    """Pairs the groups that hold only the same routine detections, so that a flood makes one incident."""
    first: dict[Hashable, Sighting] = {}
    for members in groups:
        if all(it.routine for it in members):
            yield first.setdefault(frozenset(it.series.likeness for it in members), members[0]), members[0]
