"""Watches the graph for findings, which become alerts, and for events that unsettled alerts may be waiting for."""

import time
from itertools import islice

import msgspec
from sqlalchemy import or_, update

from backtrail_api.alerts import stale_matches
from backtrail_api.alerts.parser import Reading
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.alerts.sensors.record import LONGEST_TEXT
from backtrail_api.database import Database
from backtrail_api.database.pruning import alerts_pruned_before
from backtrail_api.database.tables import Bookmark, StoredAlert
from backtrail_graph.hosts import Host, hosts_of
from backtrail_graph.model.runs import LIVE, Run, Span, run_key
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import SECOND, TIME_MAX, Finding, Kind, Node
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.model import OWN_SENSOR, Alert, NodeClue, Subject

_LATE_COMMIT = 60 * SECOND  # a finding is stamped before its transaction ends, and by another machine's clock
_PLACE = "watched batches"
_SAVE_SECONDS = 30
_LIVE_REACH = 30 * SECOND
_IMPORT_REACH = 24 * 3600 * SECOND  # a time may be in the wrong zone, and a scan may come long after a change


class Watch:
    """It keeps nothing but its place, and an older place only repeats work, so any number of replicas can run one."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self._store = store
        self._spans: dict[str, list[Span]] = {}
        self._has_looked = False
        self._unsaved = False
        self._save_at = 0.0
        self._noted = 0
        self._recent: set[Finding] = set()

    def look(self) -> bool:
        if not self._has_looked:
            self._resume()
        noted = self._store.findings(self._noted - _LATE_COMMIT)
        runs = self._store.runs()
        self._raise(noted, hosts_of(runs))
        spans = {run_key(run.writer, run.dataset): run.spans for run in runs}
        if not self._has_looked or self._spans.keys() - spans.keys():
            stale_matches.reopen_all(self._database, self._store)
            self._has_looked = True
        if spans != self._spans:
            self._wake(sorted(filter(None, map(self._news, runs))))
            self._spans, self._unsaved = spans, True
        if self._unsaved and time.monotonic() >= self._save_at:
            with self._database.writing("bookmarks") as session:
                session.merge(Bookmark(name=_PLACE, place=dict(spans)))
            self._unsaved, self._save_at = False, time.monotonic() + _SAVE_SECONDS
        return False

    def _resume(self) -> None:
        """Takes up the saved place, so that old batches wake no alert and no pruned finding is raised again."""
        with self._database.reading() as session:
            saved = session.get(Bookmark, _PLACE)
            self._noted = alerts_pruned_before(session) + _LATE_COMMIT
        self._spans = msgspec.convert(saved.place, dict[str, list[Span]]) if saved else {}

    def _news(self, run: Run) -> tuple[int, int] | None:
        """The times of the alerts that the run's new batches may bear on."""
        known = self._spans.get(run_key(run.writer, run.dataset), [])
        fresh = [span for span in run.spans if span not in known]
        if not fresh:
            return None
        first = next((old.last for old in known if old.low == fresh[0].low), fresh[0].first)
        reach = _LIVE_REACH if run.dataset == LIVE else _IMPORT_REACH
        offsets = [0, *(offset for _, offset in run.offsets)]
        return first + min(offsets) - reach, min(fresh[-1].last + max(offsets) + reach, TIME_MAX)

    def _wake(self, spans: list[tuple[int, int]]) -> None:
        merged: list[tuple[int, int]] = []
        for first, last in spans:
            if merged and first <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(merged[-1][1], last)
            else:
                merged.append((first, last))
        alert = StoredAlert
        asleep = update(alert).filter_by(final=False).where(or_(alert.due.is_(None), alert.due > alert.rests_until))
        with self._database.writing("alerts") as session:
            for first, last in merged:
                session.connection().execute(asleep.where(alert.at.between(first, last)).values(due=alert.rests_until))

    def _raise(self, noted: list[tuple[int, Finding]], hosts: dict[str, Host]) -> None:
        fresh = (finding for _, finding in noted if finding not in self._recent)
        while findings := list(islice(fresh, 500)):
            named = Reader(self._store).load(node for it in findings if it.target for node in (it.node, it.target))
            nodes = {node.id: node for node in named}
            store_alerts(self._database, [_reading(it, hosts.get(it.host), nodes) for it in findings])
        self._recent = {finding for _, finding in noted}
        self._noted = max([self._noted, *(moment for moment, _ in noted)])


def _reading(finding: Finding, host: Host | None, nodes: dict[str, Node]) -> Reading:
    """A finding can be about a batch that was refused, from a host that the graph therefore lacks."""
    at, name = (host.to_utc(finding.at), host.name) if host else (finding.at, finding.host)
    subject = Subject(min(at, TIME_MAX - 1), name, (NodeClue(finding.node),) if finding.node else ())
    raw = msgspec.json.encode(finding).decode()
    message = finding.message + _parties(nodes.get(finding.node), nodes.get(finding.target))
    rule, message = finding.rule[:LONGEST_TEXT], message[:LONGEST_TEXT]
    return Reading(Alert(OWN_SENSOR, rule, message, finding.severity, subject, identity=raw), raw)


def _parties(process: Node | None, target: Node | None) -> str:
    """A batch names a decision's process and target, but it may be an earlier one that describes them."""
    if not (process and target):
        return ""
    by = f", by {_with_pid(process)}"
    if target is process or target.kind is Kind.SOCKET:  # the decision itself gives the address
        return by
    return f", on {decode_escaped(target.path) if target.path else _with_pid(target)}{by}"


def _with_pid(node: Node) -> str:
    return short_name(node) + (f" (pid {node.facts.pid})" if node.facts.pid else "")
