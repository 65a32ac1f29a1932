"""Has a collector record one process tree in full for a time: on request, or because of a sensor's alert."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from backtrail_api.auth import audit
from backtrail_api.control import control_of
from backtrail_api.control.schemas import Escalation
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_api.settings import Settings
from backtrail_graph.errors import ConflictError, NoMatchError
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.operations import DECISIONS
from backtrail_graph.model.text import short_name
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND, Direction, Kind, Node
from backtrail_graph.store import Store, Window
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.kafka.control import Command
from backtrail_query.alerts.model import OWN_SENSOR, Severity
from backtrail_query.serializers import node_views

_MOST_IMAGES = 1_000
_MOST_TREES = 20
_MOST_WAITING = 1_000
_RECENT_EDGES = 16


def escalate(settings: Settings, reader: Reader, node: Node, seconds: int) -> Escalation:
    return _order(settings, reader, _trees(reader, node), seconds)


def describe(escalation: Escalation) -> str:
    trees = ", ".join(f"{it.name} (pid {it.pid})" for it in escalation.processes)
    return f"{trees} on {escalation.processes[0].host}, until {escalation.until[:19]}Z"


class Escalator:
    """Escalates the processes behind grave alerts, on a thread of its own so that Kafka cannot hold up the alerts."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self._settings = database.settings
        self._store = store
        self._waiting: deque[StoredAlert] = deque(maxlen=_MOST_WAITING)
        self._quiet_until: dict[str, float] = {}  # by process, so that a storm does not flood the topic

    def consider(self, alerts: Sequence[StoredAlert]) -> None:
        least, ranks = self._settings.escalate_from, get_args(Severity)
        if least != "never" and self._settings.kafka and self._settings.control_key:
            grave = (it for it in alerts if it.severity in ranks[ranks.index(least) :] and it.sensor != OWN_SENSOR)
            self._waiting.extend(it for it in grave if it.quality in ("exact", "probable"))

    def work(self) -> bool:
        if not self._waiting:
            return False
        alert = self._waiting.popleft()
        # An old alert is resolved again whenever new events may bear on it.
        if time.time_ns() - alert.received < self._settings.escalate_seconds * SECOND:
            with suppress(ConflictError, NoMatchError):
                self._escalate(alert)
        return True

    def _escalate(self, alert: StoredAlert) -> None:
        reader, seconds, now = Reader(self._store), self._settings.escalate_seconds, time.monotonic()
        self._quiet_until = {node: until for node, until in self._quiet_until.items() if until > now}
        for node in reader.load([alert.node or ""]):
            if not reader.host(node.host).writer.rules:  # it records everything as it is
                return
            if trees := [tree for tree in _trees(reader, node) if tree.id not in self._quiet_until]:
                escalation = _order(self._settings, reader, trees, seconds)
                self._quiet_until |= {tree.id: now + seconds / 2 for tree in trees}
                audit.record(self._database, f"alert:{alert.id}", "", "escalate", describe(escalation))


def _order(settings: Settings, reader: Reader, trees: list[Node], seconds: int) -> Escalation:
    now = time.time_ns()
    until = now + seconds * SECOND
    control_of(settings).send(
        Command("escalate", now, until, {"host": it.host, "pid": it.facts.pid or 0, "started": it.facts.started or 0})
        for it in trees
    )
    return Escalation(processes=node_views(reader, trees), until=format_time(until))


def _trees(reader: Reader, node: Node) -> list[Node]:
    host = reader.host(node.host)
    if not host.live or host.writer.groups is None:
        raise ConflictError(f"{host.name} does not listen to the control topic; its collector needs control.key")
    process = node if node.kind is Kind.PROCESS else _last_user(reader, node)
    if process.boot != host.writer.boot or not (running := _still_running(reader, process)):
        raise ConflictError(f"{short_name(process)} has ended, and left nothing running")
    # If the process itself lives on in another program, all the others are below it.
    return [it for it in running if it.facts.pid == process.facts.pid] or running[:_MOST_TREES]


def _last_user(reader: Reader, node: Node) -> Node:
    """The last to change a file or to send into a socket; or else the first to read it."""
    for direction in Direction.BACKWARD, Direction.FORWARD:
        (edges,) = reader.store.edges(direction, [Window(node.id)], _RECENT_EDGES)
        users = reader.load(edge.far(direction) for edge in sorted(edges, key=lambda edge: edge.op in DECISIONS))
        if process := next((it for it in users if it.kind is Kind.PROCESS), None):
            return process
    raise NoMatchError(f"no process is known to have used {short_name(node)}")


def _still_running(reader: Reader, process: Node) -> list[Node]:
    """The topmost images, from this one down, that have not ended."""
    running, images, seen = [], [process], 0
    while images and seen < _MOST_IMAGES:
        seen += len(images)
        running += [it for it in images if it.facts.ended is None and it.facts.started]
        ended = [it.id for it in images if it.facts.ended is not None]
        images = reader.load(it.id for it in reader.store.lookup(Key.PARENT, ended, _MOST_IMAGES)) if ended else []
    return running
