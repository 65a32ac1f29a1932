"""The questions about incidents, answered as public JSON."""

from backtrail_detect.incidents import narrative
from backtrail_detect.incidents.incident import Incident, find_incident, load_incidents
from backtrail_detect.incidents.scoring import THRESHOLDS, Sighting
from backtrail_detect.incidents.triage import load_suppressions
from backtrail_detect.model import TACTICS
from backtrail_graph.errors import NoMatchError
from backtrail_graph.hosts import hosts_named, load_hosts
from backtrail_graph.model.times import format_time, parse_end, parse_time
from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents import traces
from backtrail_query.incidents.schemas import (
    DetectionView,
    IncidentList,
    IncidentQuery,
    IncidentSummary,
    IncidentView,
    SentenceView,
    SuppressionList,
    SuppressionView,
)
from backtrail_query.schemas import EntryPointView
from backtrail_query.serializers import node_view

_TRACED = 5  # how many of a list's incidents get their entry points from a trace; the others' come from their origins
_MOST_DETECTIONS = 500


def select_incidents(store: Store, query: IncidentQuery) -> list[Incident]:
    """Returns all that pass the query's filters, the best first."""
    hosts = set(hosts_named(store, query.host)) if query.host else None
    since = parse_time(query.since) if query.since else 0
    until = parse_end(query.until) if query.until else TIME_MAX
    statuses = query.status or ("new", "investigating")
    return [
        it
        for it in load_incidents(store)
        if it.status in statuses and since <= it.last and it.first <= until and (not hosts or hosts & {*it.hosts})
    ]


def incident_list(reader: Reader, query: IncidentQuery, *, quick: bool = False) -> IncidentList:
    """With `quick`, only the first incident is traced, and only if it is notable and its client is not on record."""
    selected = select_incidents(reader.store, query)
    page = [it for it in selected[: query.limit] if _is_recorded(reader, it)]
    traced = page[:_TRACED]
    if quick:
        traced = [it for it in page[:1] if it.score >= THRESHOLDS["medium"] and not traces.origins(reader, it)]
    entry_points = {it.id: traces.entry_points(reader, it) for it in traced}
    summaries = [summary(reader, it, entry_points.get(it.id)) for it in page]
    return IncidentList(incidents=summaries, total=len(selected))


def incident_view(reader: Reader, incident_id: str) -> IncidentView:
    incident = find_incident(reader.store, incident_id)
    if not _is_recorded(reader, incident):
        raise NoMatchError(f"the graph no longer holds the events of incident {incident.id}")
    story = traces.story(reader, incident)
    sentences = narrative.account(reader, incident, [entry.node for entry in story.entry_points])
    account = [SentenceView(text=it.text, at=format_time(it.at), nodes=it.nodes) for it in sentences]
    return IncidentView(**story._asdict() | dict(summary(reader, incident, story.entry_points)), account=account)


def summary(reader: Reader, incident: Incident, entry_points: list[EntryPointView] | None = None) -> IncidentSummary:
    """Describes an incident without running a trace."""
    listed = set(sorted(incident.sightings, key=lambda it: -it.weight)[:_MOST_DETECTIONS])
    reader.load(it.detection.node for it in listed)
    tactics, closed = {it.series.rule.tactic for it in incident.sightings}, incident.status == "closed"
    return IncidentSummary(
        id=incident.id,
        title=narrative.title(incident),
        score=incident.score,
        severity=incident.severity,
        hosts=[reader.host(host).name for host in incident.hosts],
        first=format_time(incident.first),
        last=format_time(incident.last),
        tactics=[tactic for tactic in TACTICS if tactic in tactics],
        entry_points=entry_points or traces.origins(reader, incident),
        detections=[
            detection_view(reader, it) for it in incident.sightings if it in listed and reader.load([it.detection.node])
        ],
        count=sum(it.count for it in incident.sightings),
        status=incident.status,
        owner=incident.triage.owner,
        case=incident.triage.case,
        verdict=incident.triage.verdict if closed else None,
        closing_reason=incident.triage.reason if closed else None,
        reopened=incident.reopened or None,
    )


def suppression_list(store: Store) -> SuppressionList:
    hosts = load_hosts(store)
    return SuppressionList(
        suppressions=[
            SuppressionView(
                id=it.likeness,
                rule=it.rule,
                host=hosts[it.host].name if it.host in hosts else it.host,
                description=it.description,
                incident=it.incident,
                reason=it.reason,
                author=it.author,
                created=format_time(it.created),
            )
            for it in sorted(load_suppressions(store.metadata).values(), key=lambda it: (-it.created, it.rule))
        ]
    )


def _is_recorded(reader: Reader, incident: Incident) -> bool:
    """Returns whether the graph still holds any of the incident's processes, which retention may have removed."""
    return bool(reader.load(it.detection.node for it in incident.sightings[-_MOST_DETECTIONS:]))


def detection_view(reader: Reader, sighting: Sighting) -> DetectionView:
    rule, detection = sighting.series.rule, sighting.detection
    return DetectionView(
        rule=rule.name,
        title=rule.title,
        author=rule.author or None,
        severity=rule.severity,
        at=format_time(detection.at),
        tactic=rule.tactic or None,
        techniques=list(rule.techniques),
        reason=detection.reason,
        node=node_view(reader, reader.node(detection.node)),
        target=detection.target or None,
        count=sighting.count,
        routine=sighting.routine or None,
        suppressed=sighting.suppressed or None,
        from_command=detection.from_command or None,
        attempted=detection.attempted or None,
        guess=sighting.guess or None,
    )
