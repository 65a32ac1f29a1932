"""Stores an IDS alert as a detection, so that it joins the incident of what it is causally connected to."""

import time

from msgspec.structs import replace

from backtrail_detect import storage
from backtrail_detect.events.event import Event
from backtrail_detect.events.process import Processes
from backtrail_detect.likeness import describe_likeness
from backtrail_detect.model import DAY, Detection, RuleSummary, Series, short_id
from backtrail_detect.storage import HostDay
from backtrail_detect.ties import TieFinder
from backtrail_graph.model.types import SECOND, Direction, Kind, Node
from backtrail_graph.tracking.reader import Reader

_CHANGES = ("connect", "send", "write", "create", "rename", "link", "unlink", "truncate", "chmod", "chown")
_USES = ("accept", "receive", "load", "read")
_CLOCK_SLACK = 5 * SECOND


def record_alert(reader: Reader, alert_id: str, rule: RuleSummary, message: str, node: Node, at: int) -> None:
    """Stores the alert, which is about this node at this UTC time. Storing it again replaces it."""
    processes, metadata = Processes(reader), reader.store.metadata
    event = _event(processes, node, reader.host(node.host).from_utc(at))
    if not event:
        return
    if event.target.facts.role == "server" and rule.severity in ("high", "critical"):
        rule = replace(rule, severity="medium")  # a request is only an attempt, until something follows from it
    ties, description = TieFinder(processes).ties(event, rule.tactic), describe_likeness(event)
    if event.target.facts.role == "server":
        description = f"a connection to {event.process.invocation.program}"
    target = event.target.id if event.edge else ""
    detection = Detection(at, at, event.process.node.id, message, ties, target, 1, short_id(ties.root), time.time_ns())
    likeness = short_id(node.host, rule.name, rule.severity, description)
    series = Series(likeness, node.host, rule, description, alert_id, [detection])
    where = HostDay(node.host, at // DAY)
    if stored := storage.find_series(metadata, where, series.key):
        detection.noted = stored.detections[0].noted
    if series != stored:
        storage.save_series(metadata, where, [series])


def _event(processes: Processes, node: Node, at: int) -> Event | None:
    """Returns the start of a process, or the last change or else the first use of a file or socket."""
    if node.kind is Kind.PROCESS:
        return Event(processes.get(node.id))
    changes = processes.edges(Direction.BACKWARD, node.id, _CHANGES, 1, at + _CLOCK_SLACK)
    uses = processes.edges(Direction.FORWARD, node.id, _USES, 1)
    edges = uses + changes if node.facts.role == "server" else changes + uses
    if not edges:
        return None
    return Event(processes.get(edges[0].source if edges[0].target == node.id else edges[0].target), edges[0])
