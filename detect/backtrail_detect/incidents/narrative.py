"""Puts an incident into words: its title, and an account in which each sentence names its nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail_detect.incidents.incident import Incident
from backtrail_detect.incidents.scoring import THRESHOLDS, Sighting, opening
from backtrail_detect.model import SEVERITIES, Detection, OriginKind
from backtrail_graph.model.text import escape_controls, short_name
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs.host_names import NO_HOST

_OUTCOMES_IN_A_TITLE = 3
_LONGEST_ACCOUNT = 12
_MOST_OF_A_RULE = 3
_AS_WEIGHTY = 0.8
_AIMS = ("privilege-escalation", "persistence", "credential-access", "exfiltration", "impact", "command-and-control")
_AIM_OVER_MEANS = 1.5  # a title says what the intruder achieved before it says how
_GUESSED_PASSWORD = "T1110"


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


def title(incident: Incident) -> str:
    """Returns how it began and its gravest outcomes. A lone rule gives its own title."""
    strongest, first = _strongest(incident), opening(incident.sightings)
    guessed = _is_guessed_login(first)
    telling = [
        it
        for it in strongest
        if it.series.rule.outcome
        and it.weight >= strongest[0].weight / 3
        and not (guessed and _is_guessed_login(it))
        and (len(incident.hosts) > 1 or not it.series.rule.supporting)
    ]
    if len(strongest) == 1 or not telling:
        return strongest[0].series.rule.title
    *others, last = (it.series.rule.outcome for it in sorted(_gravest(telling), key=lambda it: it.detection.at))
    outcomes = f"{', '.join(others)}{' and ' * bool(others)}{last}"
    if beginning := _beginning(first):
        return _capitalised(f"{beginning}{' with a guessed password' * guessed} led to {outcomes}")
    return _capitalised(outcomes) if others else strongest[0].series.rule.title


def _gravest(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Returns a few that say different things, with different tactics as far as there are any."""

    def rank(it: Sighting) -> tuple[bool, float, bool, int]:
        weight = it.weight * (_AIM_OVER_MEANS if it.series.rule.tactic in _AIMS else 1)
        # Of equals, an act says more than a program's start, and what came later more than what came before.
        return _says_little(it), -weight, not it.detection.target, -it.detection.at

    distinct: list[Sighting] = []
    for sighting in sorted(sightings, key=rank):
        if not any(_says_it_too(other, sighting) or _is_same_act(other, sighting) for other in distinct):
            distinct.append(sighting)
    distinct = [it for it in distinct if not any(_says_it_too(other, it) for other in distinct if other is not it)]
    first_of_tactic = {it.series.rule.tactic: it for it in reversed(distinct)}.values()
    distinct.sort(key=lambda it: (_says_little(it), it not in first_of_tactic))
    return distinct[:_OUTCOMES_IN_A_TITLE]


def _says_little(sighting: Sighting) -> bool:
    return sighting.series.rule.tactic == "discovery" or sighting.series.rule.supporting


def _says_it_too(one: Sighting, other: Sighting) -> bool:
    """Returns whether the first makes the second needless, as "a reverse shell" does "a shell"."""
    words, others = ({*it.series.rule.outcome.split()} - {"a", "an", "the"} for it in (one, other))
    return others <= words


def _is_same_act(one: Sighting, other: Sighting) -> bool:
    ours, theirs = one.detection, other.detection
    if ours.node != theirs.node:
        return False
    one_is_its_start = not (ours.target and theirs.target)
    return ours.target == theirs.target or (one_is_its_start and one.series.rule.tactic == other.series.rule.tactic)


def account(reader: Reader, incident: Incident, traced: Sequence[str] = ()) -> Iterator[Sentence]:
    """Yields how it began, and then its chief acts in order of time. `traced` has its entry points, best first."""
    yield _first_sentence(reader, opening(incident.sightings), traced)
    acts = sorted(_chief_acts(incident), key=lambda it: it.detection.at)
    last_of_rule, untold = {it.series.rule.name: it for it in acts}, Counter[str]()
    for sighting in incident.sightings:
        untold[sighting.series.rule.name] += sighting.count - (sighting in acts)
    guesses = {""}
    for sighting in acts:
        detection, rule = sighting.detection, sighting.series.rule.name
        text = f"On {reader.host(sighting.series.host).name}, " if len(incident.hosts) > 1 else ""
        text += f"{detection.reason.rstrip('.')}{_doubt(detection)}."
        if (others := untold[rule]) and sighting is last_of_rule[rule]:
            text += f" The same rule matched {others:,} more {'time' if others == 1 else 'times'}."
        if sighting.guess not in guesses:
            text += f" Its link to the rest is a guess: {sighting.guess}."
            guesses.add(sighting.guess)
        yield Sentence(text, detection.at, [node.id for node in reader.load([detection.node, detection.target])])


def _chief_acts(incident: Incident) -> list[Sighting]:
    """Returns the strongest detection of each rule and then, while there is room, a few unlike ones."""
    strongest, acts = _strongest(incident), list[Sighting]()
    for sighting in (*strongest, *(it for it in incident.sightings if it.weight >= THRESHOLDS["medium"])):
        of_rule = [it for it in acts if it.series.rule.name == sighting.series.rule.name]
        is_told = len(of_rule) >= _MOST_OF_A_RULE or any(
            it.series.likeness == sighting.series.likeness or it.detection.node == sighting.detection.node
            for it in of_rule
        )
        if len(acts) < _LONGEST_ACCOUNT and not is_told and not any(_is_same_act(it, sighting) for it in acts):
            acts.append(sighting)
    return acts


def _doubt(detection: Detection) -> str:
    if detection.attempted:
        return " (by its command line; no record confirms it)"
    return " (by its command line)" if detection.from_command else ""


def _first_sentence(reader: Reader, first: Sighting, traced: Sequence[str]) -> Sentence:
    """Says how the incident began, and claims no more than the record shows."""
    ties, host = first.detection.ties, reader.host(first.series.host).name
    began = "It began" if host == NO_HOST else f"It began on {host}"
    entry = ties.entry
    if ties.origin is OriginKind.SERVER and entry in ties.inferred:  # a trace weighs more evidence than a tie does
        best = (it for it in reader.load(traced[:1]) if it.host == first.series.host and it.facts.role == "server")
        entry = next((socket.id for socket in best), entry)
    client = "".join(f" from {short_name(socket)}" for socket in reader.load([entry]))
    if ties.origin is OriginKind.SERVER and not client:
        below = ties.starter or "an unrecorded process with a web server's account"
        text = f"{began} below {below}, probably with a request, though none is on record."
    elif ties.origin is OriginKind.LOGIN and not client:
        text = f"{began} in a login whose client is not on record."
    elif not _beginning(first):
        text = f"{began} with a process whose origin the record does not show."
    else:
        doubt = ", the likeliest of those on record" if ties.entry in ties.inferred else ""
        text = f"{began} with {_beginning(first, with_client=False)}{client}{doubt}."
    return Sentence(text, first.detection.at, [node.id for node in reader.load([entry, ties.root])])


def _strongest(incident: Incident) -> list[Sighting]:
    """Returns for each rule the first detection that is about as weighty as any. The weightiest rule comes first."""
    most = {it.series.rule.name: it.weight for it in sorted(incident.sightings, key=lambda it: it.weight)}
    weighty = (it for it in reversed(incident.sightings) if it.weight >= most[it.series.rule.name] * _AS_WEIGHTY)
    first = {it.series.rule.name: it for it in weighty}.values()
    return sorted(first, key=lambda it: (-most[it.series.rule.name], it.series.rule.supporting, it.detection.at))


def _beginning(sighting: Sighting, *, with_client: bool = True) -> str:
    """Returns a noun phrase for what started the detection's tree, which is empty if that is unknown."""
    ties = sighting.detection.ties
    match ties.origin:
        case OriginKind.SERVER:
            return f"a request to {'the ' * (' ' in ties.starter)}{ties.starter or 'a server'}"
        case OriginKind.LOGIN if _is_guessing(sighting) and not _is_guessed_login(sighting):
            return "failed logins"
        case OriginKind.LOGIN:
            client = f" from {ties.client}" if ties.client and with_client else ""
            return f"a login as {ties.account}{client}" if ties.account else f"a login{client}"
        case OriginKind.JOB:
            return f"a job started by {ties.starter}" if ties.starter else "a job"
        case OriginKind.CONTAINER:
            return "a process in a container"
    return f"the service {ties.starter}" if ties.origin is OriginKind.SERVICE and ties.starter else ""


def _is_guessing(sighting: Sighting) -> bool:
    return any(it.startswith(_GUESSED_PASSWORD) for it in sighting.series.rule.techniques)


def _is_guessed_login(sighting: Sighting) -> bool:
    return _is_guessing(sighting) and sighting.series.rule.tactic == "initial-access"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
