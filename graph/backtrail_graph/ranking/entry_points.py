"""Where a backward trace's story came in from outside the record, best first."""

import ipaddress
from typing import NamedTuple

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import Kind, Node
from backtrail_graph.ranking import path_classes
from backtrail_graph.ranking.search import SearchResult
from backtrail_graph.ranking.visits import Visit
from backtrail_graph.tracking.lineage import NO_LOGIN

_MOST_ENTRIES = 20
_RIVAL = 0.85
_SUSPECT_CODE = {"bad": 0.8, "changed": 0.6, "unknown": 0.42}


class EntryPoint(NamedTuple):
    visit: Visit
    score: float
    reason: str


def entry_points(found: SearchResult) -> list[EntryPoint]:
    weighed = [visit for visit in found.wires.values() if found.node(visit.node).facts.remote_ip]
    inbound = [_inbound(found, visit) for visit in weighed if _is_inbound(found, visit)]
    entries = _outermost_first(found, inbound)
    outbound = [_outbound(found, visit) for visit in weighed if visit.parent and not _is_inbound(found, visit)]
    entries += _earliest_first(found, outbound)
    explained = {login.id for entry in inbound if entry.visit.parent and (login := _login_behind(found, entry.visit))}
    entries += [
        entry for node, visit in found.best.items() if node not in explained and (entry := _local(found, visit))
    ]
    return sorted(entries, key=lambda entry: (-entry.score, entry.visit.node))[:_MOST_ENTRIES]


def _is_inbound(found: SearchResult, visit: Visit) -> bool:
    return visit.op == "accept" or path_classes.is_inbound(found.node(visit.node))


def _outermost_first(found: SearchResult, inbound: list[EntryPoint]) -> list[EntryPoint]:
    """A connection is only a hop if a believable earlier one is reached through it alone."""
    if len(inbound) < 2:
        return inbound
    import networkx as nx  # takes longer to load than most traces take to make

    paths: nx.DiGraph[str] = nx.DiGraph()
    paths.add_node(found.start.id)
    paths.add_edges_from(
        (visit.parent.node, visit.node) for entry in inbound for visit in entry.visit.path() if visit.parent
    )
    paths.add_edges_from((found.start.id, start.id) for start in found.starts[1:])
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_nodes_from(paths)
    tree.add_edges_from((above, node) for node, above in nx.immediate_dominators(paths, found.start.id).items())
    result = []
    for entry in inbound:
        behind = nx.descendants(tree, entry.visit.node)
        outer = [other.score for other in inbound if other.visit.node in behind and other.score >= 0.35 * entry.score]
        hop = entry._replace(score=0.8 * min(outer, default=0), reason=f"{entry.reason}; the trace goes on beyond it")
        result.append(hop if outer else entry)
    return result


def _earliest_first(found: SearchResult, outbound: list[EntryPoint]) -> list[EntryPoint]:
    """Of downloads that are about as believable, the later ones were probably fetched because of the first."""
    best = max((entry.score for entry in outbound), default=0)
    rivals = [entry for entry in outbound if entry.score >= _RIVAL * best]
    first = min(rivals, key=lambda entry: found.node(entry.visit.node).first_seen, default=None)
    return [entry if entry is first else entry._replace(score=_RIVAL * entry.score) for entry in outbound]


def _inbound(found: SearchResult, visit: Visit) -> EntryPoint:
    socket = found.node(visit.node)
    if not (visit.parent and visit.edge):
        return EntryPoint(visit, 0.5, f"{short_name(socket)} opened this connection")
    server = found.node(visit.parent.node)
    reason = f"{short_name(socket)} connected to {short_name(server)}"
    if port := socket.facts.local_port:
        reason += f" on port {port}"
    login = _login_behind(found, visit)
    if login:
        reason += f", and {_user(login)} logged in"
    elif (action := visit.parent.edge) and action.first >= visit.bound.time:
        delay = format_duration(action.first - visit.bound.time)
        reason += f", which {_doing(found, visit.parent)} {delay} later"
    if visit.likely:
        reason += " (the likeliest of its connections)"
    return EntryPoint(visit, visit.weight * (0.85 if login else 1) * _remoteness(socket), reason)


def _login_behind(found: SearchResult, visit: Visit) -> Node | None:
    """The process in which a login over this connection began."""
    assert visit.parent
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


def _outbound(found: SearchResult, visit: Visit) -> EntryPoint:
    assert visit.parent
    socket, client = found.node(visit.node), found.node(visit.parent.node)
    peer = f"{socket.facts.dns} ({short_name(socket)})" if socket.facts.dns else short_name(socket)
    reason, prior = f"{short_name(client)} received data from {peer}", 0.5
    if _was_run(found, visit):
        processes = (found.node(step.node) for step in visit.path())
        packaged = any(node.kind is Kind.PROCESS and path_classes.is_package_manager(node) for node in processes)
        reason += ", and what was installed from it ran" if packaged else ", and code ran after it"
        prior = 0.97 if packaged else 0.65
    return EntryPoint(visit, visit.weight * prior * _remoteness(socket), reason)


def _local(found: SearchResult, visit: Visit) -> EntryPoint | None:
    node = found.node(visit.node)
    if _begins_login(found, node):
        return EntryPoint(visit, visit.weight * 0.45, f"{_user(node)} logged in, as session {node.facts.session}")
    if node.kind is Kind.PROCESS and node.facts.parent is None:
        return EntryPoint(visit, visit.weight * 0.2, f"the record does not show what started {short_name(node)}")
    if not visit.parent or not found.rarity.was_there(node, visit.bound.time):
        return None
    user = found.node(visit.parent.node)
    if suspect := found.rarity.suspicion(node):
        reason = (
            f"{short_name(user)} ran {decode_escaped(node.path or b'')}, which is {suspect.verdict}: {suspect.reason}"
        )
        return EntryPoint(visit, visit.weight * _SUSPECT_CODE[suspect.verdict], reason)
    if path_classes.system_file(node):
        return None
    ran = visit.op == "load" or (path_classes.is_named_by(user, node) and visit.parent.op in LINEAGE)
    reason = (
        f"{decode_escaped(node.path or b'')} was already there, and {short_name(user)} {'ran' if ran else 'read'} it"
    )
    return EntryPoint(
        visit,
        visit.weight * (0.4 if ran else 0.3 if path_classes.is_secret(node) else 0.25) * found.rarity.of(node),
        reason,
    )


def _was_run(found: SearchResult, visit: Visit) -> bool:
    """Whether, on the way from here to the start, something was loaded or its reader then started a program."""
    carriers = (step for step in visit.path() if found.node(step.node).kind is not Kind.PROCESS)
    return any(step.op == "load" or step.parent.op in LINEAGE for step in carriers if step.parent)


def _begins_login(found: SearchResult, process: Node) -> bool:
    facts = process.facts
    if facts.session in (None, NO_LOGIN) or facts.login_uid in (None, NO_LOGIN) or facts.parent not in found.best:
        return False
    parent = found.node(facts.parent).facts
    return parent.session != facts.session and parent.exe is not None and b"cron" not in parent.exe


def _user(process: Node) -> str:
    facts = process.facts
    return decode_escaped(facts.user) if facts.user and facts.uid == facts.login_uid else f"user {facts.login_uid}"


def _doing(found: SearchResult, visit: Visit) -> str:
    assert visit.parent
    return "started a process" if visit.op in LINEAGE else f"acted on {short_name(found.node(visit.parent.node))}"


def _remoteness(socket: Node) -> float:
    return 0.85 if ipaddress.ip_address(socket.facts.remote_ip or "::").is_loopback else 1
