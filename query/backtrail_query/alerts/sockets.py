"""Finds the connection that an alert names, from its whole tuple or from the part that sensor and graph share."""

from enum import IntEnum

from backtrail_graph.model.five_tuple import five_tuple, tuples
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import endpoint
from backtrail_graph.model.types import SECOND, Facts, Node
from backtrail_graph.tracking.alignment import MAX_SKEW
from backtrail_query.alerts.model import End, FlowClue
from backtrail_query.alerts.search import Candidate, Search, timing

_IDLE = 600 * SECOND
"""How far from its recorded activity a whole tuple still counts: keep-alives and late notices leave no flow."""

_QUARTER_HOUR = 900 * SECOND
_WIDEST_ZONE = 14 * 3600 * SECOND


class _Fit(IntEnum):
    WHOLE = 0
    PART = 1
    TRANSLATED = 2
    BLURRED = 3


_REASONS = {
    _Fit.WHOLE: "it has the same addresses and ports",
    _Fit.PART: "only part of the tuple is known, and that part agrees",
    _Fit.TRANSLATED: "the peer and the client's port agree, and the local end differs, as behind NAT",
    _Fit.BLURRED: "only the peer agrees; the local end is private and the alert's is not, as behind NAT",
}


def find_sockets(search: Search, clue: FlowClue) -> list[Candidate]:
    # Hosts are not narrowed by name: a network sensor is seldom on either end.
    whole = five_tuple(clue.protocol, clue.source.ip, clue.source.port, clue.destination.ip, clue.destination.port)
    community = whole.community_id() if whole else clue.community_id
    slack = _WIDEST_ZONE if search.subject.zoneless else _IDLE
    found = [
        _whole(search, node)
        for key in (Key.COMMUNITY, Key.NAT_COMMUNITY)
        for node in search.nearby(key, [community] if community else [], None, slack)
    ]
    if not any(candidate and candidate.certain for candidate in found):
        hosts = search.recorded(MAX_SKEW)
        for end in (clue.source, clue.destination):
            if end.ip:
                nodes = search.nearby(Key.PEER if end.port else Key.IP, [endpoint(end.ip, end.port)], hosts, MAX_SKEW)
                found += [_partial(search, clue, node) for node in nodes]
    best_first = sorted(filter(None, found), key=lambda candidate: (candidate.doubts, candidate.distance))
    return _one_end_each(search, clue, list({c.node.id: c for c in reversed(best_first)}.values())[::-1])


def _whole(search: Search, node: Node) -> Candidate | None:
    distance = search.distance(node, node.first_seen, node.last_seen)
    if distance <= _IDLE:
        near = distance <= MAX_SKEW
        return Candidate(node, distance, [_REASONS[_Fit.WHOLE], timing(distance)], near, 0 if near else _Fit.TRANSLATED)
    if not search.subject.zoneless:
        return None
    shift = round((node.first_seen - search.time_on(node.host)) / _QUARTER_HOUR) * _QUARTER_HOUR
    distance = search.distance(node, node.first_seen, node.last_seen, shift)
    if abs(shift) > _WIDEST_ZONE or distance > MAX_SKEW:
        return None
    zone = f"the sensor's time has no zone, and fits if that is UTC{-shift / 3600 / SECOND:+g}"
    return Candidate(node, distance, [_REASONS[_Fit.WHOLE], zone], False, _Fit.PART, shift)


def _partial(search: Search, clue: FlowClue, node: Node) -> Candidate | None:
    facts = node.facts
    distance = search.distance(node, node.first_seen, node.last_seen)
    if distance > MAX_SKEW or (clue.protocol and facts.protocol and clue.protocol != facts.protocol):
        return None
    fits = (_fit(facts, clue.source, clue.destination), _fit(facts, clue.destination, clue.source))
    fit = min((fit for fit in fits if fit is not None), default=None)
    if fit is None:
        return None
    return Candidate(node, distance, [_REASONS[fit], timing(distance)], fit is _Fit.WHOLE, fit)


def _fit(facts: Facts, near: End, far: End) -> _Fit | None:
    local, remote = End(facts.local_ip, facts.local_port), End(facts.remote_ip, facts.remote_port)
    if not _agree(far, remote):
        return None
    if _agree(near, local) or (facts.nat_local_ip and _agree(near, End(facts.nat_local_ip, facts.nat_local_port))):
        return _Fit.WHOLE if all((near.ip, near.port, far.ip, far.port)) and near == local else _Fit.PART
    if not (far.ip and far.port):
        return None
    if facts.role == "server" or (near.port and near.port == local.port):
        return _Fit.TRANSLATED
    return _Fit.BLURRED if local.is_private and near.ip and not near.is_private else None


def _agree(one: End, other: End) -> bool:
    """Nothing that both know differs. A socket that is bound to any address does not know its own."""
    same_ip = not one.ip or other.ip in (None, "0.0.0.0", "::", one.ip)
    return same_ip and (not one.port or not other.port or one.port == other.port)


def _one_end_each(search: Search, clue: FlowClue, candidates: list[Candidate]) -> list[Candidate]:
    """The two ends of one connection are no rivals. The end on the alert's host stands for both, or else the client."""

    def rank(candidate: Candidate) -> tuple[bool, bool, bool]:
        node = candidate.node
        return node.host not in search.named, node.facts.role == "server", node.facts.local_ip != clue.source.ip

    kept: list[Candidate] = []
    by_mirror: dict[object, list[Candidate]] = {}
    for candidate in sorted(candidates, key=rank):
        flows = tuples(candidate.node.facts)
        twins = [twin for flow in flows for twin in by_mirror.get(flow, ())]
        twin = min(twins, key=lambda twin: abs(twin.node.first_seen - candidate.node.first_seen), default=None)
        if twin and twin.doubts <= candidate.doubts:
            twin.companions.append(candidate.node)
            twin.reasons.append(f"its other end is on {search.hosts[candidate.node.host].name}")
            continue
        kept.append(candidate)
        for flow in flows:
            by_mirror.setdefault(flow.mirrored(), []).append(candidate)
    return kept
