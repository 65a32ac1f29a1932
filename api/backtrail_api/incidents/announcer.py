"""Tells the webhooks when an incident opens, grows more severe or reopens."""

import time

from pydantic import BaseModel
from sqlalchemy import select

from backtrail_api.database import Database
from backtrail_api.database.tables import Delivery, Webhook
from backtrail_detect.incidents.incident import Incident, load_incidents
from backtrail_detect.model import SEVERITIES, short_id
from backtrail_graph.model.times import format_time
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_query.incidents import service, traces
from backtrail_query.incidents.schemas import IncidentSummary

_ANNOUNCED = "announced-incidents"
_LEAST = SEVERITIES.index("medium")


class _Event(BaseModel):
    type: str
    timestamp: str
    data: IncidentSummary


def announce_incidents(database: Database, store: Store) -> bool:
    """Queues a delivery to each webhook that is older than the incident's newest detection."""
    with database.reading() as session:
        webhooks = session.execute(select(Webhook.id, Webhook.created)).all()
    if not webhooks:
        return False
    announced = store.metadata.namespace(_ANNOUNCED)
    for incident in load_incidents(store):
        if not (kind := _news(incident, [announced[it] for it in incident.ids if it in announced])):
            continue
        newest, state = max(it.detection.noted for it in incident.sightings), _state(incident)
        if wanted := [webhook for webhook, created in webhooks if created <= newest]:
            reader, now = Reader(store, Deadline(database.settings.query_seconds)), time.time_ns()
            summary = service.summary(reader, incident, traces.entry_points(reader, incident))
            body = _Event(type=kind, timestamp=format_time(now), data=summary).model_dump_json()
            with database.writing("alerts") as session:
                for webhook in wanted:  # replicas that both see the news give it one id
                    message = f"msg_{short_id(webhook)}{short_id(incident.id, state)}"
                    session.merge(Delivery(id=message, webhook=webhook, body=body, due=now))
            store.metadata.put(_ANNOUNCED, {incident.id: state})
    return False


def _state(incident: Incident) -> str:
    """Returns its severity, and when it was last closed if it has reopened since."""
    return f"{SEVERITIES.index(incident.severity)} {incident.triage.changed if incident.reopened else 0}"


def _news(incident: Incident, announced: list[str]) -> str | None:
    """Returns the type of event to send, if any. Alerts are announced by themselves, so those alone are no news."""
    rank = SEVERITIES.index(incident.severity)
    if incident.status == "closed" or rank < _LEAST or all(it.series.alert for it in incident.sightings):
        return None
    if incident.reopened and not any(state.split()[1] == _state(incident).split()[1] for state in announced):
        return "incident.reopened"
    if not announced:
        return "incident.opened"
    return "incident.escalated" if rank > max(int(state.split()[0]) for state in announced) else None
