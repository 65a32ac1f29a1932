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
_USUAL_RUNS = 3
_REACH = {"address": DAY, "client": DAY, "path": DAY, "service": _HOUR, "account": _HOUR}
"""For each kind of hint, how far apart in time two detections may be."""

_WAYS_BACK_IN = {
    OriginKind.JOB: ("T1053", "T1543", "T1037", "T1546", "T1547", "T1574"),
    OriginKind.LOGIN: ("T1098", "T1136", "T1556"),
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
    served = (it for it in sightings if it.detection.ties.origin is not OriginKind.LOGIN)
    unusual = (it for it in served if it.weight >= THRESHOLDS["medium"])
    for kind, stretch in _sharing_hints(unusual):
        if kind in ("client", "service"):
            yield from pairwise(stretch)


def _by_hints(sightings: Sequence[Sighting], scores: dict[Sighting, float]) -> Pairs:
    """Pairs suspicious groups that share an address or a path, and draws in more around a high one."""
    high = {it for it in sightings if scores[it] >= THRESHOLDS["high"]}
    suspicious = {it for it in sightings if scores[it] >= THRESHOLDS["medium"]}
    for kind, stretch in _sharing_hints(sightings):
        if began := next((it.detection.at for it in stretch if it in high), None):
            yield from pairwise(it for it in stretch if it in suspicious or _is_drawn_in(it, kind, began))
        elif kind in ("address", "path"):
            yield from pairwise(it for it in stretch if it in suspicious)
    yield from _ways_back_in(sightings, suspicious, high)
    yield from _untraced_sequels(it for it in sightings if it in high)


def _is_drawn_in(sighting: Sighting, kind: str, began: int) -> bool:
    """Returns whether a slight detection belongs to the high group that began then, with which it shares a hint."""
    is_new = sighting.first_seen >= began
    if kind == "account":
        return is_new and sighting.detection.ties.origin is OriginKind.UNKNOWN and not sighting.routine
    return is_new or kind == "path" or (kind == "address" and not sighting.routine)


def _ways_back_in(sightings: Sequence[Sighting], suspicious: set[Sighting], high: set[Sighting]) -> Pairs:
    """Pairs a new job or login with the last change that made room for it, where one of the two is high."""
    changes: dict[tuple[str, OriginKind, bool], Sighting] = {}  # the last of a high group, and the last of any
    for sighting in sightings:
        host, rule, ties = sighting.series.host, sighting.series.rule, sighting.detection.ties
        is_job = ties.origin is OriginKind.JOB
        change = changes.get((host, ties.origin, True))
        if not change and is_job and sighting in high:
            change = changes.get((host, ties.origin, False))
        # Administrators log in after an intruder too, so a login from a known address must be high by itself.
        notable = rule.severity not in ("info", "low") if is_job else ties.untraced and sighting in suspicious
        if (
            change
            and (notable or sighting in high)
            and not ties.managed
            and sighting.detection.at - DAY <= change.detection.at <= sighting.first_seen
        ):
            yield change, sighting
        for origin, techniques in _WAYS_BACK_IN.items():
            if any(it.startswith(techniques) for it in rule.techniques):
                changes[host, origin, sighting in high] = sighting


def _untraced_sequels(high: Iterable[Sighting]) -> Pairs:
    """Pairs a high group whose cause the record cannot show with the one just before it on its host."""
    latest: dict[str, Sighting] = {}
    for sighting in high:
        ties, before = sighting.detection.ties, latest.get(sighting.series.host)
        if ties.untraced and before and sighting.detection.at - before.detection.last <= _HOUR:
            yield before, sighting
        if ties.origin is not OriginKind.JOB:  # two jobs share only cron
            latest[sighting.series.host] = sighting


def _repeats(groups: Iterable[Group]) -> Pairs:
    """Pairs the groups that hold only the same routine, slight or scheduled detections, so a flood is one incident."""
    first: dict[Hashable, Sighting] = {}
    for members in groups:
        repeated = all(it.routine or it.detection.ties.origin is OriginKind.JOB for it in members)
        usual = min(it.runs for it in members) >= _USUAL_RUNS
        if repeated or score(members) < THRESHOLDS["high" if usual else "medium"]:
            yield first.setdefault(frozenset(it.series.likeness for it in members), members[0]), members[0]
