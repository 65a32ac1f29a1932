"""Finds where a backward trace's story came in from outside the record, best first."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import Direction, Kind, Node
from backtrail_graph.ranking import factors, roles
from backtrail_graph.ranking.entry_signs import Candidate, Way, was_installed, was_run
from backtrail_graph.ranking.inflows import is_service
from backtrail_graph.ranking.visits import BELIEVED, SearchResult, Visit
from backtrail_graph.store import Window
from backtrail_graph.tracking.lineage import NO_LOGIN

_MOST_ENTRIES = 20
_MOST_PER_PEER = 3
_MOST_HOPS_COMPARED = 200
_FIRST_PERSON = 1000  # lower user ids are those of services
_RIVAL = 0.85  # entry points that score within this of each other are about as believable
_BELIEVABLE_BEYOND = 0.35  # of a hop's own score


class EntryPoint(NamedTuple):
    visit: Visit
    score: float
    account: str  # of what happened
    doubt: str = ""
    is_hop: bool = False

    @property
    def reason(self) -> str:
        return self.account + f" ({self.doubt})" * bool(self.doubt) + "; the trace goes on beyond it" * self.is_hop


def entry_points(found: SearchResult) -> list[EntryPoint]:
    connections = list(_connections(found))
    inbound = sorted((_scored(it) for it in connections if it.way is not Way.DOWNLOAD), key=_rank)
    logins = {it.visit for it in connections if it.way is Way.REMOTE_LOGIN}
    entries = _first_login_first(found, _outermost_first(found, inbound[:_MOST_HOPS_COMPARED]), logins)
    entries += _earliest_first(found, [_scored(it) for it in connections if it.way is Way.DOWNLOAD])
    explained = {step.node for entry in inbound if entry.visit.weight >= BELIEVED for step in entry.visit.path()}
    explained |= {login.id for entry in inbound if (login := _login_behind(found, entry.visit))}
    entries += [_scored(it) for it in _local(found) if it.visit.node not in explained]
    entries = _behind_a_likelier(
        found, entries, {it.visit for it in connections if it.way is Way.INBOUND and it.visit.parent}
    )
    listed: defaultdict[str, dict[str, EntryPoint]] = defaultdict(dict)
    for entry in sorted(entries, key=_rank):
        facts = found.node(entry.visit.node).facts
        of_peer = listed[facts.remote_ip or facts.dns or entry.visit.node]
        if len(of_peer) < _MOST_PER_PEER:
            of_peer.setdefault(entry.reason, entry)
    return sorted((entry for of_peer in listed.values() for entry in of_peer.values()), key=_rank)[:_MOST_ENTRIES]


def _rank(entry: EntryPoint) -> tuple[float, int, str]:
    """Of equals, the one that lies earliest in time comes first."""
    return -entry.score, entry.visit.bound.time, entry.visit.node


def _scored(it: Candidate) -> EntryPoint:
    score = it.visit.weight * factors.weigh(factors.ENTRY, it).weight
    came_in = it.way in (Way.INBOUND, Way.REMOTE_LOGIN) and it.visit.parent
    return EntryPoint(it.visit, score, _REASONS[it.way](it), _doubt(it.visit) if came_in else "")


def _connections(found: SearchResult) -> Iterator[Candidate]:
    refused = _refused_starts(found)
    for visit in found.wires.values():
        socket = found.node(visit.node)
        if not roles.is_remote(socket) or visit.op == "login_failed":
            continue
        if visit.node in refused:
            yield Candidate(found, visit, Way.REFUSED_LOGIN)
        elif visit.op in ("accept", "login") or roles.is_inbound(socket):
            signed_in = visit.op == "login" or _login_behind(found, visit)
            yield Candidate(found, visit, Way.REMOTE_LOGIN if signed_in else Way.INBOUND)
        elif visit.parent:
            yield Candidate(found, visit, Way.DOWNLOAD)


def _refused_starts(found: SearchResult) -> set[str]:
    """Return the starts that are sign-ins which failed. A backward trace does not itself see what came of a start."""
    windows = [Window(start.id) for start in found.starts if start.facts.account]
    pages = found.stepper.reader.store.edges(Direction.FORWARD, windows, 1, ops=["login"]) if windows else []
    return {window.node for window, page in zip(windows, pages, strict=True) if not page}


def _local(found: SearchResult) -> Iterator[Candidate]:
    for visit in found.best.values():
        node = found.node(visit.node)
        if node.kind is not Kind.PROCESS:
            way = Way.FILE if _is_unexplained(found, visit) else None
        elif _begins_login(found, node):
            way = Way.LOCAL_LOGIN
        elif _served_unseen(found, visit):
            way = Way.SERVICE
        else:
            way = Way.ORPHAN if node.facts.parent is None and node.facts.pid is not None else None
        if way:
            yield Candidate(found, visit, way)


def _is_unexplained(found: SearchResult, visit: Visit) -> bool:
    file = found.node(visit.node)
    if not (visit.parent and visit.edge and found.rarity.was_there(file, visit.bound.time)):
        return False
    user = found.node(visit.parent.node)
    routine = roles.system_role(file) or roles.is_kept_by(user, file) or roles.is_account_check(user, file, visit.edge)
    return bool(found.rarity.suspicion(file)) or not routine


def _served_unseen(found: SearchResult, visit: Visit) -> bool:
    """Return whether this is the process of a server that did the deed, as against its master or a scheduler."""
    process = found.node(visit.node)
    acted = visit.parent is not None and not any(
        found.node(step.node).facts.exe == process.facts.exe and step.op != "exec" for step in visit.parent.path()
    )
    server = is_service(process, visit.bound.time) and not runs(process.facts, Program.SCHEDULER)
    return acted and (server or _is_nameless_service(found, visit)) and visit.op != "exec"


def _is_nameless_service(found: SearchResult, visit: Visit) -> bool:
    """Return whether a process that is known only by its pid started a shell for a service's account."""
    facts = found.node(visit.node).facts
    if not visit.parent or visit.op != "fork" or facts.exe or facts.comm or facts.parent or facts.pid == 1:
        return False
    child = found.node(visit.parent.node).facts
    outside_logins = child.session in (None, NO_LOGIN) and child.login_uid in (None, NO_LOGIN)
    return outside_logins and 0 < (child.uid or 0) < _FIRST_PERSON and runs(child, Program.SHELL)


def _outermost_first(found: SearchResult, inbound: list[EntryPoint]) -> list[EntryPoint]:
    """A connection is only a hop if a believable earlier one is reached through it alone."""
    if len(inbound) < 2:
        return inbound
    import networkx as nx  # takes longer to load than most traces take to make

    paths: nx.DiGraph[str] = nx.DiGraph()
    for visit in (visit for entry in inbound for visit in entry.visit.path()):
        paths.add_edge(visit.parent.node if visit.parent else "", visit.node)
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_nodes_from(paths)
    tree.add_edges_from((above, node) for node, above in nx.immediate_dominators(paths, "").items())
    result = []
    for entry in inbound:
        behind = nx.descendants(tree, entry.visit.node)
        # Behind an address that was asked about lies the server that answered it, whose other clients are no hops.
        outer = [
            other.score
            for other in inbound
            if (other.visit.node in behind or _was_passed_on(other.visit, entry.visit))
            and other.score >= _BELIEVABLE_BEYOND * entry.score
            and any(step.op == "transfer" for step in other.visit.path())
        ]
        hop = entry._replace(score=_RIVAL * min(outer, default=0), is_hop=True)
        result.append(hop if outer else entry)
    return result


def _was_passed_on(request: Visit, hop: Visit) -> bool:
    """Returns whether a server recorded that it sent into the hop's connection because of this request."""
    beyond = list(takewhile(lambda step: step.node != hop.node, request.path()))
    return len(beyond) <= request.depth and any(step.op == "send" and step.edge and step.edge.cause for step in beyond)


def _behind_a_likelier(found: SearchResult, entries: list[EntryPoint], clients: set[Visit]) -> list[EntryPoint]:
    """Says of each client that lost to another address that it is less likely, so that no bystander reads as guilty."""
    best = min(entries, key=_rank, default=None)
    address = best and found.node(best.visit.node).facts.remote_ip

    def marked(entry: EntryPoint) -> EntryPoint:
        lost = entry.visit in clients and found.node(entry.visit.node).facts.remote_ip != address
        return entry._replace(doubt="a less likely way in") if address and lost and not entry.is_hop else entry

    return list(map(marked, entries))


def _first_login_first(found: SearchResult, entries: list[EntryPoint], logins: set[Visit]) -> list[EntryPoint]:
    """Of logins from one address that are about as believable, the later ones are only its return."""
    by_address: defaultdict[str | None, list[EntryPoint]] = defaultdict(list)
    for entry in entries:
        if entry.visit in logins:
            by_address[found.node(entry.visit.node).facts.remote_ip].append(entry)
    scores: dict[Visit, float] = {}
    for own in by_address.values():
        best = max(entry.score for entry in own)
        rivals = [entry for entry in own if entry.score >= _RIVAL * best]
        rivals.sort(key=lambda entry: found.node(entry.visit.node).first_seen)
        ranked = sorted((entry.score for entry in rivals), reverse=True)
        scores |= {entry.visit: score for entry, score in zip(rivals, ranked, strict=True)}
    return [entry._replace(score=scores.get(entry.visit, entry.score)) for entry in entries]


def _earliest_first(found: SearchResult, downloads: list[EntryPoint]) -> list[EntryPoint]:
    """Of downloads that are about as believable, the later ones were probably fetched because of the first."""
    best = max((entry.score for entry in downloads), default=0)
    rivals = [entry for entry in downloads if entry.score >= _RIVAL * best]
    first = min(rivals, key=lambda entry: found.node(entry.visit.node).first_seen, default=None)
    return [entry if entry is first else entry._replace(score=_RIVAL * entry.score) for entry in downloads]


def _login_behind(found: SearchResult, visit: Visit) -> Node | None:
    """Return the process in which a login over this connection began."""
    if not visit.parent:
        return None
    line = [visit.parent]
    while line[-1].op in LINEAGE and line[-1].parent:
        line.append(line[-1].parent)
    processes = [found.node(step.node) for step in line]
    # sshd hands the connection on to a child of the process that began the login.
    while len(processes) < len(line) + 2 and (parent := processes[0].facts.parent) in found.best:
        if not any(edge.source == visit.node for edge in found.edges.get(parent, ())):
            break
        processes.insert(0, found.node(parent))
    return next((process for process in processes if _begins_login(found, process)), None)


def _begins_login(found: SearchResult, process: Node) -> bool:
    facts = process.facts
    if facts.session in (None, NO_LOGIN) or facts.login_uid in (None, NO_LOGIN) or facts.parent not in found.best:
        return False
    parent = found.node(facts.parent).facts
    return parent.session != facts.session and parent.exe is not None and not runs(parent, Program.SCHEDULER)


def _user(process: Node) -> str:
    facts = process.facts
    return decode_escaped(facts.user) if facts.user and facts.uid == facts.login_uid else f"user {facts.login_uid}"


def _user_of(it: Candidate) -> str:
    assert it.visit.parent
    return short_name(it.found.node(it.visit.parent.node))


def _inbound_reason(it: Candidate) -> str:
    visit, facts = it.visit, it.node.facts
    if not visit.parent:
        deed = f"logged in as {decode_escaped(facts.account)}" if facts.account else "opened this connection"
        return f"{short_name(it.node)} {deed}" + (f" with {facts.request}" if facts.request else "")
    reason = f"{short_name(it.node)} connected to {_user_of(it)}"
    if facts.local_port:
        reason += f" on port {facts.local_port}"
    if facts.request:
        reason += f" with {facts.request}"
    login, action = _login_behind(it.found, visit), visit.parent.edge
    if it.way is Way.REMOTE_LOGIN:
        user = decode_escaped(facts.account) if facts.account else _user(login) if login else "someone"
        reason += f", and {user} logged in"
    elif visit.edge and visit.edge.inferred and visit.edge.detail:
        reason += f" ({visit.edge.detail.removeprefix(f'{facts.request}; ')})"
    elif action and visit.parent.parent and action.first >= visit.bound.time:
        target = short_name(it.found.node(visit.parent.parent.node))
        verb = "passed it on to" if action.op == "send" and action.cause else "acted on"
        deed = "started a process" if action.op in LINEAGE else f"{verb} {target}"
        reason += f", which {deed} {format_duration(action.first - visit.bound.time)} later"
    return reason


def _doubt(visit: Visit) -> str:
    """Returns a word of doubt if, at any server on the way, another connection could be the one."""
    if visit.likely:
        return "the likeliest of its connections"
    return "the likeliest of several ways in" * any(step.likely for step in visit.path() if step.location.on_wire)


def _download_reason(it: Candidate) -> str:
    facts, peer = it.node.facts, short_name(it.node)
    if facts.dns and facts.remote_ip:
        peer = f"{facts.dns} ({peer})"
    assert it.visit.edge
    verb = "was told to fetch" if it.visit.edge.from_command else "received"
    sequel = ", and what was installed from it ran" if was_installed(it) else ", and code ran after it" * was_run(it)
    return f"{_user_of(it)} {verb} data from {peer}{sequel}"


def _file_reason(it: Candidate) -> str:
    path, use = decode_escaped(it.node.path or b""), f"{_user_of(it)} {'ran' if was_run(it) else 'read'}"
    if suspicion := it.found.rarity.suspicion(it.node):
        return f"{use} {path}, which is {suspicion.verdict}: {suspicion.reason}"
    # Only a collector that hid nothing would have shown the file being made.
    runs_of_host = it.found.stepper.reader.host(it.node.host).runs
    if all(run.writer.source == "collector" and not run.hidden and not run.blind for run in runs_of_host):
        return f"{path} was already there, and {use} it"
    return f"{use} {path}, and the record does not show where that came from"


_REASONS: dict[Way, Callable[[Candidate], str]] = {
    Way.INBOUND: _inbound_reason,
    Way.REMOTE_LOGIN: _inbound_reason,
    Way.REFUSED_LOGIN: lambda it: f"{it.node.facts.remote_ip} failed to log in",
    Way.DOWNLOAD: _download_reason,
    Way.FILE: _file_reason,
    Way.SERVICE: lambda it: f"{short_name(it.node)} acts for others, and the record does not show who asked it to",
    Way.LOCAL_LOGIN: lambda it: f"{_user(it.node)} logged in, as session {it.node.facts.session}",
    Way.ORPHAN: lambda it: f"the record does not show what started {short_name(it.node)}",
}
