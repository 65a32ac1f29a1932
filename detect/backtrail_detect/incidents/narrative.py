"""Puts an incident into words: its title, and an account in which each sentence names its nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail_detect.incidents.incident import Incident
from backtrail_detect.incidents.scoring import THRESHOLDS, Sighting
from backtrail_detect.model import SEVERITIES, OriginKind
from backtrail_graph.model.text import escape_controls, short_name
from backtrail_graph.tracking.reader import Reader

_OUTCOMES_IN_A_TITLE = 3
_LONGEST_ACCOUNT = 12
_OPENINGS = {
    OriginKind.SERVER: "A request to {}",
    OriginKind.LOGIN: "A login",
    OriginKind.JOB: "A job started by {}",
    OriginKind.CONTAINER: "A process in a container",
    OriginKind.SERVICE: "The service {}",
    OriginKind.UNKNOWN: "A process of unknown origin",
}


class Sentence(NamedTuple):
    text: str
    at: int
    nodes: list[str]


def headline(incidents: Sequence[Incident]) -> str:
    """Counts the open incidents by severity, and names the first."""
    if not (incidents := [it for it in incidents if it.status != "closed"]):
        return "No incidents"
    counts = Counter(incident.severity for incident in incidents)
    worst, *lesser = (severity for severity in reversed(SEVERITIES) if counts[severity])
    others = "".join(f", {counts[severity]:,} {severity}" for severity in lesser)
    first = f"{title(incidents[0])} (backtrail incidents {incidents[0].id})"
    return escape_controls(f"{counts[worst]:,} {worst} incident{'s' * (counts[worst] > 1)}{others}: {first}")


def opening(incident: Incident) -> Sighting:
    """Returns the detection that shows best how the incident began: the first that is not routine or slight."""
    least = min(max(it.weight for it in incident.sightings), THRESHOLDS["medium"])
    return next(it for it in incident.sightings if it.weight >= least)


def title(incident: Incident) -> str:
    """Returns how it began and its gravest outcomes, one for each tactic. A lone rule gives its own title."""
    strongest = _strongest(incident)
    telling = [it for it in strongest if it.series.rule.outcome and it.weight >= strongest[0].weight / 3]
    if len(strongest) == 1 or not telling:
        return strongest[0].series.rule.title
    chosen: dict[str, Sighting] = {}
    # Of equal weights, what came later says more, and looking around says least.
    for it in sorted(telling, key=lambda it: (it.series.rule.tactic == "discovery", -it.weight, -it.detection.at)):
        if all(it.series.rule.outcome != other.series.rule.outcome for other in chosen.values()):
            chosen.setdefault(it.series.rule.tactic, it)
    in_order = sorted(list(chosen.values())[:_OUTCOMES_IN_A_TITLE], key=lambda it: it.detection.at)
    *others, last = (it.series.rule.outcome for it in in_order)
    return f"{_beginning(opening(incident))} led to {', '.join(others)}{' and ' * bool(others)}{last}"


def account(reader: Reader, incident: Incident) -> Iterator[Sentence]:
    """Yields how it began, and then the strongest detection of each rule in order of time, one for each act."""
    first = opening(incident)
    ties, host = first.detection.ties, reader.host(first.series.host).name
    client = "".join(f" from {short_name(socket)}" for socket in reader.load([ties.entry]))
    began = f"It began on {host} with {_beginning(first)[0].lower()}{_beginning(first)[1:]}{client}."
    yield Sentence(began, first.detection.at, [node.id for node in reader.load([ties.entry, ties.root])])

    counts: defaultdict[str, int] = defaultdict(int)
    for sighting in incident.sightings:
        counts[sighting.series.rule.name] += sighting.count
    acts = {(it.detection.node, it.detection.target): it for it in reversed(_strongest(incident)[:_LONGEST_ACCOUNT])}
    for sighting in sorted(acts.values(), key=lambda it: it.detection.at):
        detection, others = sighting.detection, counts[sighting.series.rule.name] - 1
        where = f"On {reader.host(sighting.series.host).name}, " if len(incident.hosts) > 1 else ""
        again = f" The same rule matched {others:,} more {'time' if others == 1 else 'times'}." if others else ""
        nodes = [node.id for node in reader.load([detection.node, detection.target])]
        yield Sentence(f"{where}{detection.reason.rstrip('.')}.{again}", detection.at, nodes)


def _strongest(incident: Incident) -> list[Sighting]:
    """Returns the weightiest detection of each rule, the weightiest first."""
    best: dict[str, Sighting] = {}
    for sighting in sorted(incident.sightings, key=lambda it: (-it.weight, it.series.rule.supporting)):
        best.setdefault(sighting.series.rule.name, sighting)
    return list(best.values())


def _beginning(sighting: Sighting) -> str:
    ties = sighting.detection.ties
    return _OPENINGS[ties.origin].format(ties.starter or "a server")
