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
_REACH = {"address": DAY, "client": DAY, "path": DAY, "service": _HOUR, "account": _HOUR}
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
    served = (it for it in sightings if it.detection.ties.origin is OriginKind.SERVER)
    unusual = (it for it in served if it.weight >= THRESHOLDS["medium"])
    for kind, stretch in _sharing_hints(unusual):
        if kind in ("client", "service"):
            yield from pairwise(stretch)


def _by_hints(sightings: Sequence[Sighting], scores: dict[Sighting, float]) -> Pairs:
    """Pairs suspicious groups that share an address or a path, and draws in more around a high one."""
    high = {it for it in sightings if scores[it] >= THRESHOLDS["high"]}
    suspicious = {it for it in sightings if scores[it] >= THRESHOLDS["medium"]}
    for kind, stretch in _sharing_hints(sightings):
        near_high = not high.isdisjoint(stretch)
        if kind == "path":
            yield from pairwise(it for it in stretch if near_high or it in suspicious)
        elif kind == "address":  # whatever unusual thing an intruder's address did belongs to the incident
            yield from pairwise(it for it in stretch if it in suspicious or (near_high and not it.routine))
        elif near_high:
            yield from pairwise(it for it in stretch if it in suspicious or _is_stray(it))
    yield from _ways_back_in(sightings, suspicious, high)


def _is_stray(sighting: Sighting) -> bool:
    return sighting.detection.ties.origin is OriginKind.UNKNOWN and not sighting.routine


def _ways_back_in(sightings: Sequence[Sighting], suspicious: set[Sighting], high: set[Sighting]) -> Pairs:
    """Pairs a high group with what follows on its host and may be its doing.

    That is a suspicious job or login that is new since the group added a job, an account or a key. It is also any high
    group whose cause the record cannot show.
    """
    opened: dict[tuple[str, OriginKind], Sighting] = {}
    latest: dict[str, Sighting] = {}
    first_seen: dict[str, int] = {}
    for sighting in sightings:
        host, rule, ties, at = (
            sighting.series.host,
            sighting.series.rule,
            sighting.detection.ties,
            sighting.detection.at,
        )
        since, opener = first_seen.setdefault(sighting.series.likeness, at), opened.get((host, ties.origin))
        notable = sighting in suspicious or (ties.origin is OriginKind.JOB and rule.severity not in ("info", "low"))
        if opener and notable and not ties.managed and at - DAY <= opener.detection.at <= since:
            yield opener, sighting
        if sighting not in high:
            continue
        if ties.untraced and host in latest and at - latest[host].detection.last <= _HOUR:
            yield latest[host], sighting
        if ties.origin is not OriginKind.JOB:  # two jobs share only cron
            latest[host] = sighting
        for origin, techniques in _WAYS_BACK_IN.items():
            if any(technique.startswith(techniques) for technique in rule.techniques):
                opened[host, origin] = sighting


def _repeats(groups: Iterable[Group]) -> Pairs:
    """Pairs the groups that hold only the same routine, slight or scheduled detections, so a flood is one incident."""
    first: dict[Hashable, Sighting] = {}
    for members in groups:
        repeated = all(it.routine or it.detection.ties.origin is OriginKind.JOB for it in members)
        if repeated or score(members) < THRESHOLDS["medium"]:
            yield first.setdefault(frozenset(it.series.likeness for it in members), members[0]), members[0]
