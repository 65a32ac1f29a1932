"""Chooses among the candidates, or says why there are none."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.hosts import Host, load_hosts
from backtrail_graph.model.text import decode_escaped, endpoint
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.alignment import MAX_SKEW
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.files import find_files
from backtrail_query.alerts.model import Clue, FileClue, FlowClue, NodeClue, ProcessClue, Quality, Subject
from backtrail_query.alerts.processes import find_processes
from backtrail_query.alerts.search import TOLERANCE, Candidate, Search
from backtrail_query.alerts.sockets import find_sockets

_SAME_MOMENT = SECOND // 4
_MOST_CANDIDATES = 10
_GONE = 600 * SECOND  # after which a host that has sent nothing is no longer waited for


class Resolution(NamedTuple):
    """The node that an alert is about, how certain that is, and why."""

    quality: Quality
    reasons: list[str]
    final: bool = False  # no later event can change it
    candidates: Sequence[Node] = ()  # the best first
    times: Sequence[tuple[int, int]] = ()  # for each, the UTC times from which to trace backward and forward

    @property
    def node(self) -> str | None:
        return self.candidates[0].id if self.candidates else None

    @property
    def at(self) -> int | None:
        return self.times[0][0] if self.times else None

    @property
    def since(self) -> int | None:
        return self.times[0][1] if self.times else None


class Resolver:
    """Knows the graph as it was when first asked, so it serves one request or one round of alerts."""

    def __init__(self, reader: Reader, aliases: Mapping[str, str]) -> None:
        self._reader = reader
        self._aliases = {alias.lower(): name for alias, name in aliases.items()}

    @cached_property
    def _hosts(self) -> dict[str, Host]:
        return load_hosts(self._reader.store)

    def resolve(self, subject: Subject, *, patient: bool) -> Resolution:
        """While `patient`, an alert whose events may yet come is pending."""
        if not subject.clues:
            return Resolution("unmatched", ["the alert names no process, file or connection"], final=True)
        search = Search(self._reader, subject, self._hosts, self._named(subject.host))
        candidates = sorted(_candidates(search), key=lambda c: (c.doubts, c.distance, c.node.id))
        if candidates:
            best = candidates[0]
            host = self._hosts[best.node.host]
            # What merely resembles the alert may be an earlier run, with the right one still on its way.
            if not (patient and _is_behind(search, host) and not best.certain and best.distance > _SAME_MOMENT):
                return _matched(search, candidates)
        return _unmatched(search, patient)

    def _named(self, name: str | None) -> list[str]:
        """By the whole name if any host has had it, and else without the domain."""
        wanted = self._aliases.get((name or "").lower(), name or "").lower().rstrip(".")
        names = {
            host.id: {host.id, *(decode_escaped(run.writer.name).lower() for run in host.runs)}
            for host in self._hosts.values()
        }
        return [host for host, own in names.items() if wanted in own] or [
            host
            for host, own in names.items()
            if any(wanted == known.partition(".")[0] or known == wanted.partition(".")[0] for known in own)
        ]


def _candidates(search: Search) -> list[Candidate]:
    first, *others = search.subject.clues
    if not isinstance(first, ProcessClue) and (found := _find(search, first)):
        return found
    related = [candidate for clue in others for candidate in _find(search, clue) if _is_busy(search, candidate)]
    if isinstance(first, ProcessClue) and (found := find_processes(search, first, _actors(search, related))):
        return found
    for candidate in related:
        candidate.certain = False
        candidate.reasons.insert(0, f"nothing fits {_wording(first)}, but the alert also names this")
    return related


def _find(search: Search, clue: Clue) -> list[Candidate]:
    match clue:
        case ProcessClue():
            return find_processes(search, clue, set())
        case FileClue():
            return find_files(search, clue)
        case FlowClue():
            return find_sockets(search, clue)
        case NodeClue():
            return [Candidate(node, 0, ["the collector named it"], True) for node in search.known([clue.id])]


def _is_busy(search: Search, candidate: Candidate) -> bool:
    return candidate.distance <= TOLERANCE or bool(search.flows(candidate.node, Direction.FORWARD))


def _actors(search: Search, related: list[Candidate]) -> set[str]:
    """Those whose use of the file or connection lies nearest to the alert's time."""
    uses = [
        (search.distance(candidate.node, edge.first, edge.last), edge.far(direction))
        for candidate in sorted(related, key=lambda c: (c.doubts, c.distance))[:_MOST_CANDIDATES]
        for direction in Direction
        for edge in search.flows(candidate.node, direction)
    ]
    return {node for distance, node in uses if distance <= min(uses)[0] + _SAME_MOMENT}


def _is_behind(search: Search, host: Host) -> bool:
    newest = host.runs[-1]
    sending = host.live and not newest.final and time.time_ns() - newest.applied_at < _GONE
    return sending and host.last < search.time_on(host.id) + _SAME_MOMENT


def _may_change(search: Search, best: Candidate, host: Host) -> bool:
    """The record stops short of the alert, or the other end of a connection may still come in."""
    return host.last < search.time_on(host.id) or (_is_behind(search, host) and best.node.kind is not Kind.SOCKET)


def _matched(search: Search, candidates: list[Candidate]) -> Resolution:
    best, *others = candidates
    # A rival is not clearly farther from the alert than the best is.
    reach = best.distance + max(best.distance, _SAME_MOMENT)
    rivals = [other for other in others if other.doubts == best.doubts and other.distance < reach]
    reasons = list(dict.fromkeys(best.reasons))
    if search.subject.host and best.node.host not in search.named and best.node.kind is not Kind.SOCKET:
        reasons.append(f"it is on {search.hosts[best.node.host].name}, and the alert says {search.subject.host}")
    if rivals:
        reasons.append(f"{len(rivals)} more {'fits' if len(rivals) == 1 else 'fit'} about as well")
    quality: Quality = "ambiguous" if rivals else "exact" if best.certain else "probable"
    companions = (Candidate(node, best.distance, [], False) for node in best.companions)
    listed = [best, *rivals, *companions][:_MOST_CANDIDATES]
    final = quality == "exact" and not _may_change(search, best, search.hosts[best.node.host])
    times = [_trace_times(search, candidate) for candidate in listed]
    return Resolution(quality, reasons, final, [candidate.node for candidate in listed], times)


def _trace_times(search: Search, best: Candidate) -> tuple[int, int]:
    """Where the two traces start, in UTC. A sensor's clock may be early or late, and neither must cut the cause off."""
    node, at = best.node, search.time_on(best.node.host) + best.shift
    (inflows,) = search.reader.store.edges(Direction.BACKWARD, [Window(node.id)], 1, farthest=True)
    born = max([node.first_seen, *(edge.first for edge in inflows if edge.first <= at + MAX_SKEW)])
    backward = at if at >= born else max(born, min(node.last_seen, born + TOLERANCE))
    forward = max(node.first_seen, min(at - search.subject.delay, node.last_seen) - TOLERANCE)
    if node.kind is Kind.SOCKET:
        forward = node.first_seen
    elif node.kind is Kind.FILE:  # a scan may report a change long after its first effects
        (changes,) = search.reader.store.edges(Direction.BACKWARD, [Window(node.id, high=backward)], 1)
        forward = min([forward, *(change.first for change in changes)])
    host = search.hosts[node.host]
    return host.to_utc(min(backward, TIME_MAX - 1)), host.to_utc(forward)


def _unmatched(search: Search, patient: bool) -> Resolution:
    subject, clue = search.subject, search.subject.clues[0]
    ids = search.named if search.named and not isinstance(clue, FlowClue) else list(search.hosts)
    behind = sorted(search.hosts[host].name for host in ids if _is_behind(search, search.hosts[host]))
    covering = [host for host in search.recorded(0) if host in ids]
    unknown = subject.host and not search.named and not isinstance(clue, FlowClue)
    reasons = [f"nothing fits {_wording(clue)} around {format_time(subject.at)}"]
    if unknown:
        reasons.append(f"no host is called {subject.host}, so all were searched")
    if behind:
        reasons.append(f"the events of {', '.join(behind[:5])} have not arrived up to that time")
    elif not covering:
        reasons.append(f"the graph has no record of {subject.host if ids is search.named else 'any host'} at that time")
    return Resolution("pending" if patient and (behind or unknown or not covering) else "unmatched", reasons)


def _wording(clue: Clue) -> str:
    match clue:
        case ProcessClue():
            parts = (
                clue.exe or clue.name,
                clue.pid and f"with pid {clue.pid}",
                clue.container and f"in {clue.container}",
            )
            return " ".join(["the process", *(part for part in parts if part)])
        case FileClue():
            return f"the file {clue.path or clue.sha256}"
        case FlowClue():
            ends = [endpoint(end.ip or "*", end.port) for end in (clue.source, clue.destination)]
            return f"the connection {' ↔ '.join(ends) if ends != ['*', '*'] else clue.community_id}"
        case NodeClue():
            return f"the node {clue.id}"
