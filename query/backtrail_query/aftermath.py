"""All that a report needs to know of a story, beyond what a trace draws. It is frozen with each piece of evidence."""

import ipaddress
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from pydantic import BaseModel, Field

from backtrail_detect.incidents.incident import load_incidents
from backtrail_graph.linux.programs import Program, is_package_manager, runs
from backtrail_graph.model.index_keys import command_of
from backtrail_graph.model.types import Direction, Kind, Node
from backtrail_graph.ranking.impact.footprint import Category, Impact
from backtrail_graph.store import Window
from backtrail_graph.summary.addresses import monitored_addresses
from backtrail_graph.trace import Question, Trace, trace
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import by_ids
from backtrail_query.incidents.schemas import DetectionView
from backtrail_query.incidents.service import summary
from backtrail_query.schemas import ImpactView, NodeView, Subgraph, TraceView, absent
from backtrail_query.serializers import edge_view, node_views, utc
from backtrail_query.trace_serializers import present_trace

LIKELY_ENTRY = 0.5
"""The least score of an entry point that a report takes as the beginning of the story."""

_MOST_DESCRIBED = 500  # of the damaged files, which the list names in any case
_LEAST_WEIGHT = 0.5  # of a process whose command is listed; below it, another cause is as likely
_MOST_COMMANDS = 40
_FIRST_CHANGES = 4


class Effect(ImpactView):
    at: str | None = absent()
    new: bool | None = absent("The story made this file, as far as the record tells")
    likely: bool | None = absent("A server that has other clients made this file, most likely for the story")
    installed: bool | None = absent("A package manager did it")


class Aftermath(BaseModel):
    effects: list[Effect] = Field(description="Every effect singly, except shared state")
    graph: Subgraph = Field(description="The forward trace, with the effects' nodes and flows")
    commands: list[NodeView] = Field(description="The first runs of its commands, without a package manager's helpers")
    detections: list[DetectionView] = Field(description="Those about the story's processes")
    internal: list[str] = Field(description="The addresses among the nodes' peers that are monitored hosts' own")


def aftermath(reader: Reader, question: Question, shown: TraceView, benign: Collection[str] = ()) -> Aftermath:
    """Follows the story forward. After a backward trace, from its starts and the likeliest client's connections."""
    if question.direction is Direction.BACKWARD:
        question = _turned_forward(reader, shown, benign)
    question = replace(question, list_each=True)
    found = trace(reader, question)
    view = present_trace(reader, question, found)
    pairs = [pair for pair in zip(found.impact, view.impact, strict=True) if pair[0].category != Category.SHARED_STATE]
    damaged = [item for item, _ in pairs if item.category == Category.DAMAGED]
    described = [item for item, _ in pairs if item.category != Category.DAMAGED] + damaged[:_MOST_DESCRIBED]

    drawn = {node.id for node in view.nodes}
    ends = (node for item in described for node in (item.node.id, item.actor) if node and node not in drawn)
    nodes = view.nodes + node_views(reader, reader.load(ends))
    edges = view.edges + [edge_view(reader, item.edge) for item in described if item.edge]
    new = _made_files(reader, described)
    return Aftermath(
        effects=[_effect(reader, found, item, listed, new) for item, listed in pairs],
        graph=Subgraph(nodes=nodes, edges=edges, omitted=view.omitted),
        commands=node_views(reader, _commands(reader, found, described)),
        detections=_detections(reader, {node.id for node in (*nodes, *shown.nodes)}, question),
        internal=_internal(reader, [*nodes, *shown.nodes]),
    )


def _turned_forward(reader: Reader, backward: TraceView, benign: Collection[str]) -> Question:
    entries = [it for it in (*backward.entry_points, *backward.further_entry_points) if it.node not in benign]
    best = reader.load(entry.node for entry in entries[:1] if entry.score >= LIKELY_ENTRY)
    clients = {node.facts.remote_ip for node in best if node.facts.role == "server"}
    sockets = (node for node in reader.load(entry.node for entry in entries) if node.facts.role == "server")
    connections = [socket.id for socket in sockets if socket.facts.remote_ip in clients]
    starts = [*connections, *(backward.starts or [backward.start])]
    return Question(by_ids(starts, "the story"), Direction.FORWARD)


def _commands(reader: Reader, found: Trace, items: list[Impact]) -> list[Node]:
    """Returns the first run of each command. Those that had an effect come first."""
    own = [node for node in found.nodes if node.kind is Kind.PROCESS]
    if story := found.story:
        own = reader.load(it for it in story.found.own if story.found.best[it].weight > _LEAST_WEIGHT)
    parents = {it.id: it.facts for it in reader.load(filter(None, (process.facts.parent for process in own)))}
    acted = {item.actor for item in items}
    first_runs: dict[tuple[str, bytes | None], Node] = {}
    for process in sorted(own, key=lambda it: (it.first_seen, it.id)):
        facts, parent = process.facts, parents.get(process.facts.parent or "")
        if facts.argv and not (parent and parent.argv == facts.argv) and not runs(facts, Program.LOGIN_SERVER):
            first_runs.setdefault((process.host, command_of(facts)), process)
    chosen = sorted(first_runs.values(), key=lambda it: it.id not in acted)
    return list(islice((it for it in chosen if not _is_package_helper(reader, it)), _MOST_COMMANDS))


def _effect(reader: Reader, found: Trace, item: Impact, listed: ImpactView, new: set[str]) -> Effect:
    actor = reader.node(item.actor) if item.actor else item.node
    visit = found.story.found.best.get(item.node.id) if found.story else None
    return Effect(
        **dict(listed),
        at=utc(reader.host(item.node.host), item.edge.first if item.edge else item.node.first_seen),
        new=item.node.id in new or None,
        likely=bool(visit and visit.likely and item.category == Category.FILE_LEFT) or None,
        installed=is_package_manager(actor.facts) or _is_package_helper(reader, actor) or None,
    )


def _is_package_helper(reader: Reader, process: Node) -> bool:
    """Returns whether a package manager started the process. A package's own scripts are not its helpers."""
    if runs(process.facts, Program.SHELL) or runs(process.facts, Program.INTERPRETER):
        return False
    return any(is_package_manager(parent.facts) for parent in reader.load(filter(None, [process.facts.parent])))


def _made_files(reader: Reader, items: list[Impact]) -> set[str]:
    """Returns the files that the story created, or whose record begins with its command line that writes them."""
    files = list({item.node.id: item.node for item in items if item.node.kind is Kind.FILE}.values())
    began = min((item.edge.first for item in items if item.edge), default=0)
    pages = reader.store.edges(Direction.BACKWARD, [Window(file.id) for file in files], _FIRST_CHANGES, farthest=True)
    actors = {item.actor for item in items}
    return {
        file.id
        for file, page in zip(files, pages, strict=True)
        for edge in page
        if edge.first >= began or edge.source in actors
        if edge.op == "create" or (edge.op == "write" and edge.from_command and edge.first <= file.first_seen)
    }


def _detections(reader: Reader, nodes: set[str], question: Question) -> list[DetectionView]:
    incidents = [it for it in load_incidents(reader.store) if any(s.detection.node in nodes for s in it.sightings)]
    return [
        detection
        for incident in incidents
        for detection in summary(reader, incident).detections
        if not (detection.routine or detection.suppressed)
        if detection.node.id in nodes or question.selector.text == f"incident:{incident.id}"
    ]


def _internal(reader: Reader, nodes: list[NodeView]) -> list[str]:
    sockets = reader.load(node.id for node in nodes if node.remote)
    joiner = Joiner(reader)
    joiner.load(sockets)
    own = monitored_addresses(reader.store)
    peers = (it.facts.remote_ip for it in sockets if it.facts.remote_ip in own or joiner.joins(it))
    return sorted({peer for peer in peers if peer and not ipaddress.ip_address(peer).is_loopback})
