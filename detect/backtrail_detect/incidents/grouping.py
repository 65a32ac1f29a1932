"""Decides which detections form one incident. The result follows from the detections alone, not from their order.

Recorded causes always connect: one process tree, one session, one connection, or a file that one tree wrote and
another ran. Logs often lack such a record, so hints connect too, but only what is suspicious without them.
Each such guess is kept with its basis.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from backtrail_detect.incidents.scoring import THRESHOLDS, Sighting, score
from backtrail_detect.model import DAY, HOUR, OriginKind

_USUAL_RUNS = 3


class _Hint(NamedTuple):
    reach: int  # how far apart in time two detections may be
    basis: str


_HINTS = {
    "address": _Hint(DAY, "both involve the address {}"),
    "client": _Hint(DAY, "both were done for the client {}"),
    "path": _Hint(DAY, "both involve {}"),
    "service": _Hint(HOUR, "one service started both within an hour, and no client is on record"),
    "account": _Hint(HOUR, "one account did both within an hour"),
}
_GAINS_A_LOGIN = ("credential-access", "privilege-escalation", "persistence")

_WAYS_BACK_IN = {
    OriginKind.JOB: ("T1053", "T1543", "T1037", "T1546", "T1547", "T1574"),
    OriginKind.LOGIN: ("T1098", "T1136", "T1556"),
    OriginKind.CONTAINER: ("T1610", "T1611", "T1543.005"),
    OriginKind.UNKNOWN: ("T1078.003", "T1068"),
}
"""For each origin, the techniques by which an intruder comes to start processes that way."""

Group = list[Sighting]
Pairs = Iterator[tuple[Sighting, Sighting, str]]
"""Detections that belong together, each two with the basis of the guess, or with none if a record proves it."""


def group(sightings: Iterable[Sighting]) -> list[Group]:
    """Returns the connected groups, each in order of time."""
    in_order = sorted(sightings, key=lambda it: (it.detection.at, it.series.rule.name, it.detection.node))
    groups = _Groups(in_order)
    groups.join(_by_cause(in_order, inferred=False))
    recorded = groups.by_member()
    groups.join(_by_cause(in_order, inferred=True))
    groups.join(_requests_of_one_client(in_order))
    while groups.join(_by_hints(in_order, groups)):
        pass
    groups.join(_repeats(groups.members()))
    _mark_guesses(groups, recorded)
    return groups.members()


class _Groups:
    """A disjoint-set forest."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self._parent = {sighting: sighting for sighting in sightings}
        self.guesses: list[tuple[Sighting, Sighting, str]] = []  # those that joined two groups

    def _leader(self, sighting: Sighting) -> Sighting:
        while (parent := self._parent[sighting]) is not sighting:
            self._parent[sighting] = self._parent[parent]
            sighting = parent
        return sighting

    def join(self, pairs: Pairs) -> bool:
        """Joins the groups of each pair, and returns whether any were apart."""
        changed = False
        for pair in pairs:
            one, other = self._leader(pair[0]), self._leader(pair[1])
            if one is not other:
                changed, self._parent[other] = True, one
                self.guesses += [pair] if pair[2] else []
        return changed

    def members(self) -> list[Group]:
        found: defaultdict[Sighting, Group] = defaultdict(list)
        for sighting in self._parent:
            found[self._leader(sighting)].append(sighting)
        return list(found.values())

    def by_member(self) -> dict[Sighting, Group]:
        return {sighting: members for members in self.members() for sighting in members}

    def scores(self) -> dict[Sighting, float]:
        scored = ((members, score(members)) for members in self.members())
        return {sighting: total for members, total in scored for sighting in members}


def _mark_guesses(groups: _Groups, recorded: dict[Sighting, Group]) -> None:
    """Gives each part of a group that records connect the guess by which it hangs on the gravest part."""
    neighbours: defaultdict[Sighting, list[tuple[Group, str]]] = defaultdict(list)
    for one, other, basis in groups.guesses:
        neighbours[recorded[one][0]].append((recorded[other], basis))
        neighbours[recorded[other][0]].append((recorded[one], basis))
    parts = ([recorded[it] for it in members if recorded[it][0] is it] for members in groups.members())
    waiting = [max(own, key=score) for own in parts if len(own) > 1]
    reached = {part[0] for part in waiting}
    while waiting:
        for part, basis in neighbours[waiting.pop()[0]]:
            if part[0] not in reached:
                reached.add(part[0])
                waiting.append(part)
                for sighting in part:
                    sighting.guess = basis


def _by_cause(sightings: Sequence[Sighting], *, inferred: bool) -> Pairs:
    """Pairs by the ties that records prove, and with `inferred` by the others too."""
    basis = "one caused the other, by a flow that is inferred" if inferred else ""
    first: dict[str, Sighting] = {}
    for sighting in sightings:
        ties = sighting.detection.ties
        for link in (ties.root, *ties.links):
            if inferred or link not in ties.inferred:
                yield first.setdefault(link, sighting), sighting, basis
    for sighting in sightings:
        ties = sighting.detection.ties
        causes = (it for it in ties.causes if it in first and (inferred or it not in ties.inferred))
        yield from ((first[cause], sighting, basis) for cause in causes)


def _sharing_hints(sightings: Iterable[Sighting]) -> Iterator[tuple[str, str, list[Sighting]]]:
    """Yields each hint's kind and basis, with each stretch of sightings that have the hint and are near in time."""
    stretches: defaultdict[str, list[list[Sighting]]] = defaultdict(lambda: [[]])
    for sighting in sightings:
        for hint in sighting.detection.ties.hints:
            current = stretches[hint][-1]
            if current and sighting.detection.at - current[-1].detection.last > _HINTS[hint.partition(":")[0]].reach:
                stretches[hint].append([])
            stretches[hint][-1].append(sighting)
    for hint, own in stretches.items():
        kind, _, value = hint.partition(":")
        basis = _HINTS[kind].basis.format(value[max(value.find("/"), 0) :])  # a path has its host's id before it
        yield from ((kind, basis, stretch) for stretch in own)


def _chained(sightings: Iterable[Sighting], basis: str) -> Pairs:
    return ((one, other, basis) for one, other in pairwise(sightings))


def _requests_of_one_client(sightings: Sequence[Sighting]) -> Pairs:
    """Pairs the unusual things that a server did for one client, or for clients that the record does not tell apart.

    Each command of a web shell is a process tree of its own, and says little alone.
    """
    served = (it for it in sightings if it.detection.ties.origin is not OriginKind.LOGIN)
    unusual = (it for it in served if it.weight >= THRESHOLDS["medium"])
    for kind, basis, stretch in _sharing_hints(unusual):
        if kind in ("client", "service"):
            yield from _chained(stretch, basis)


def _by_hints(sightings: Sequence[Sighting], groups: _Groups) -> Pairs:
    """Pairs suspicious groups that share an address or a path, and draws in more around a high one."""
    scores, members = groups.scores(), groups.by_member()
    high = {it for it in sightings if scores[it] >= THRESHOLDS["high"]}
    suspicious = {it for it in sightings if scores[it] >= THRESHOLDS["medium"]}
    for kind, basis, stretch in _sharing_hints(sightings):
        if began := next((it.detection.at for it in stretch if it in high), None):
            yield from _chained((it for it in stretch if it in suspicious or _is_drawn_in(it, kind, began)), basis)
        elif kind in ("address", "path"):
            yield from _chained((it for it in stretch if it in suspicious), basis)
    yield from _ways_back_in(sightings, suspicious, high)
    yield from _untraced_sequels((it for it in sightings if it in high), members)


def _is_drawn_in(sighting: Sighting, kind: str, began: int) -> bool:
    """Returns whether a slight detection belongs to the high group that began then, with which it shares a hint."""
    is_new = sighting.first_seen >= began
    if kind == "service" and sighting.series.rule.severity == "info":
        return False  # a server goes on with its other work
    if kind == "account":
        return is_new and sighting.detection.ties.origin is OriginKind.UNKNOWN and not sighting.routine
    return is_new or kind == "path" or (kind == "address" and not sighting.routine)


def _ways_back_in(sightings: Sequence[Sighting], suspicious: set[Sighting], high: set[Sighting]) -> Pairs:
    """Pairs a new job, login, container or orphan with the last change that made room for it, if one is high."""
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
            yield change, sighting, "one made room for the other, whose cause is not on record"
        for origin, techniques in _WAYS_BACK_IN.items():
            if any(it.startswith(techniques) for it in rule.techniques):
                changes[host, origin, sighting in high] = sighting


def _untraced_sequels(high: Iterable[Sighting], members: dict[Sighting, Group]) -> Pairs:
    """Pairs a high group whose cause the record cannot show with the one just before it on its host."""
    latest: dict[str, Sighting] = {}
    verdicts: dict[tuple[Sighting, Sighting, bool], bool] = {}
    for sighting in high:
        ties, before = sighting.detection.ties, latest.get(sighting.series.host)
        if ties.untraced and before and sighting.detection.at - before.detection.last <= HOUR:
            earlier, later, is_login = members[before], members[sighting], ties.origin is OriginKind.LOGIN
            if (key := (earlier[0], later[0], is_login)) not in verdicts:
                verdicts[key] = _may_have_led_to(earlier, later, is_login=is_login)
            if verdicts[key]:
                yield before, sighting, "both are grave and within an hour on one host, and no cause is on record"
        if ties.origin is not OriginKind.JOB:  # two jobs share only cron
            latest[sighting.series.host] = sighting


def _may_have_led_to(earlier: Group, later: Group, *, is_login: bool) -> bool:
    """Returns False if the two deal with different outside addresses, or the first gained nothing to log in with."""
    ours, theirs = (
        {hint for it in members for hint in it.detection.ties.hints if hint.startswith("address:")}
        for members in (earlier, later)
    )
    if ours and theirs and ours.isdisjoint(theirs):
        return False
    return not is_login or any(it.series.rule.tactic in _GAINS_A_LOGIN for it in earlier)


def _repeats(groups: Iterable[Group]) -> Pairs:
    """Pairs the groups that hold only the same routine, slight or scheduled detections, so a flood is one incident."""
    first: dict[Hashable, Sighting] = {}
    for members in groups:
        repeated = all(it.routine or it.detection.ties.origin is OriginKind.JOB for it in members)
        usual = min(it.runs for it in members) >= _USUAL_RUNS
        if repeated or score(members) < THRESHOLDS["high" if usual else "medium"]:
            alike = first.setdefault(frozenset(it.series.likeness for it in members), members[0])
            yield alike, members[0], "they are alike, though nothing connects them"
