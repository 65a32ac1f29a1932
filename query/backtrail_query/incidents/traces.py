"""Traces from an incident, for its entry points, its impact and its graph."""

from typing import NamedTuple

from backtrail_detect.incidents import narrative
from backtrail_detect.incidents.incident import Incident
from backtrail_detect.incidents.scoring import opening
from backtrail_detect.model import OriginKind
from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Direction
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents.starts import starts_of
from backtrail_query.schemas import ClockOffsetView, EntryPointView, ImpactView, Subgraph, TraceView
from backtrail_query.serializers import node_views
from backtrail_query.service import trace_view

_ORIGIN_SCORE = 0.5
_RIVAL_SHARE = 1 / 3  # of the best entry point's score; below that come files and processes that merely have no past


class Story(NamedTuple):
    entry_points: list[EntryPointView]
    impact: list[ImpactView]
    graph: Subgraph  # the causes, the detections and the effects
    clock_offsets: list[ClockOffsetView]


def origins(reader: Reader, incident: Incident) -> list[EntryPointView]:
    """Returns the connection on which the incident's first request or login arrived, if that was recorded."""
    ties = opening(incident.sightings).detection.ties
    reason = "its login came from here" if ties.origin is OriginKind.LOGIN else "its first request came from here"
    return [
        EntryPointView(node=socket.id, name=short_name(socket), score=_ORIGIN_SCORE, reason=reason)
        for socket in reader.load([ties.entry])
    ]


def entry_points(reader: Reader, incident: Incident) -> list[EntryPointView]:
    return _ways_in(reader, incident, _trace(reader, incident, Direction.BACKWARD))


def story(reader: Reader, incident: Incident) -> Story:
    """Returns what the incident's two traces say together."""
    views = backward, forward = [_trace(reader, incident, direction) for direction in Direction]
    named = (it for sentence in narrative.account(reader, incident) for it in sentence.nodes)
    nodes = [*node_views(reader, reader.load(named)), *(node for view in views for node in view.nodes)]
    graph = Subgraph(
        nodes=list({node.id: node for node in nodes}.values()),
        edges=list({(it.source, it.target, it.op, it.first): it for view in views for it in view.edges}.values()),
        omitted=list({it.model_dump_json(): it for view in views for it in view.omitted}.values()),
    )
    offsets = {it.host_id: it for view in views for it in view.clock_offsets}
    return Story(_ways_in(reader, incident, backward), forward.impact, graph, list(offsets.values()))


def _ways_in(reader: Reader, incident: Incident, backward: TraceView) -> list[EntryPointView]:
    """Returns the trace's likely entry points, without the peers that the incident itself called once it had begun.

    The login with which it began comes before later ones, by which the intruder only came back.
    """
    first = opening(incident.sightings).detection
    began = first.at
    nodes = {node.id: node for node in reader.load(entry.node for entry in backward.entry_points)}
    called = {
        node.id
        for node in nodes.values()
        if node.facts.role == "client" and reader.host(node.host).to_utc(node.first_seen) > began
    }
    entries = [entry for entry in backward.entry_points if entry.node not in called] or backward.entry_points
    entries = [entry for entry in entries if entry.score >= entries[0].score * _RIVAL_SHARE]
    best = nodes.get(entries[0].node) if entries else None
    came_back = best and best.facts.role == "server" and reader.host(best.host).to_utc(best.first_seen) > began
    if came_back and first.ties.origin is OriginKind.LOGIN and (login := origins(reader, incident)):
        own = next((it for it in entries if it.node == login[0].node), login[0])
        return [own.model_copy(update={"score": entries[0].score}), *(it for it in entries if it.node != own.node)]
    return entries


def _trace(reader: Reader, incident: Incident, direction: Direction) -> TraceView:
    return trace_view(reader, Question(starts_of(incident, direction), direction))
