"""Keeps each alert's match, entry points and impact up to date."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import update

from backtrail_api.alerts import queue, search, stale_matches
from backtrail_api.alerts.repository import host_column
from backtrail_api.alerts.schemas import AlertView, Explanation
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_graph.errors import BadInputError, NoMatchError, UnreachableError
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import SECOND, Direction
from backtrail_graph.store import Store
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_query.alerts.model import Subject
from backtrail_query.alerts.resolver import Resolution, Resolver
from backtrail_query.alerts.schemas import MatchView, match_view
from backtrail_query.service import trace_view

_FRESH = 30 * SECOND
"""How long an explanation is served at most before the traces run again, since impact grows."""

_log = logging.getLogger(__name__)


class Results:
    def __init__(self, database: Database, store: Store) -> None:
        self.database = database
        self.store = store
        self.settings = database.settings

    def of(self, alert_id: str) -> AlertView:
        row = self.resolved(alert_id)
        self.explain(row)
        return self.view(row)

    def resolved(self, alert_id: str) -> StoredAlert:
        with self.database.reading() as session:
            row = queue.stored(session, alert_id)
        stale_matches.reopen(self.database, self.store, [row])
        self.resolve([row], due=time.time_ns())  # a worker must still tell the webhooks
        return row

    def choose(self, alert_id: str, node: str, analyst: str) -> None:
        """Makes one of the candidates the match. No later event changes it."""
        self.resolved(alert_id)
        with self.database.writing("alerts") as session:
            row = queue.stored(session, alert_id)
            match = MatchView.model_validate(row.match)
            if node not in match.times:
                raise BadInputError(f"{node!r} is not one of this alert's candidates")
            match.candidates.sort(key=lambda candidate: candidate.id != node)
            match.node, match.chosen_by = node, analyst
            match.at, match.since = match.times[node].at, match.times[node].since
            host = host_column(match.candidates[0].host)
            search.note_host(session, row, host)
            row.match, row.node, row.host = match.model_dump(), node, host
            row.final, row.explanation, row.explained, row.due = True, None, None, time.time_ns()

    def resolve(self, rows: Sequence[StoredAlert], **on_change: int) -> None:
        """Brings the rows' matches up to date, in the database and in place."""
        reader, changes = Reader(self.store, masked=True), []
        resolver = Resolver(reader, self.settings.host_aliases)
        for row in rows:
            if row.final:
                continue
            subject = msgspec.json.decode(row.subject, type=Subject)
            resolution = self._resolution(resolver, row, subject)
            match = match_view(reader, resolution)
            if row.node and not match.node and stale_matches.has_expired(self.store, row):
                continue  # retention has taken the evidence, which does not make the match wrong
            change: dict[str, Any] = {
                "match": match.model_dump(),
                "quality": match.quality,
                "node": match.node,
                "final": resolution.final,
            }
            change["host"] = host_column(match.candidates[0].host if match.candidates else subject.host)
            if any(getattr(row, column) != value for column, value in change.items()):
                changes.append((row, change | {"explanation": None, "explained": None} | on_change))
        if changes:
            with self.database.writing("alerts") as session:
                for row, change in changes:
                    unsettled = update(StoredAlert).filter_by(id=row.id, final=False)
                    if session.connection().execute(unsettled, change).rowcount:
                        search.note_host(session, row, change["host"])
                    for column, value in change.items():
                        setattr(row, column, value)

    def _resolution(self, resolver: Resolver, row: StoredAlert, subject: Subject) -> Resolution:
        try:
            return resolver.resolve(subject, patient=time.time_ns() < self.patience_ends(row))
        except UnreachableError:
            raise
        except Exception:  # one alert must not hold up those that share its round
            _log.exception("cannot look up alert %s", row.id)
            return Resolution("unmatched", ["looking it up failed; the server's log has the cause"])

    def patience_ends(self, row: StoredAlert) -> int:
        return row.received + int(self.settings.pending_seconds * SECOND)

    def explain(self, row: StoredAlert) -> None:
        now = time.time_ns()
        # The younger an alert is, the likelier that its consequences are still coming in.
        if not row.node or (row.explained and now - row.explained < min(row.explained - row.received, _FRESH)):
            return
        try:
            row.explanation = self._explanation(MatchView.model_validate(row.match)).model_dump()
        except NoMatchError:
            return  # the last one outlives retention
        with self.database.writing("alerts") as session:
            query = update(StoredAlert).filter_by(id=row.id, node=row.node)
            session.connection().execute(query, {"explanation": row.explanation, "explained": now})

    def view(self, row: StoredAlert) -> AlertView:
        explanation = Explanation.model_validate(row.explanation or {})
        return AlertView(**dict(queue.summary(row, self.settings.origin)), **dict(explanation), raw=row.raw)

    def _explanation(self, match: MatchView) -> Explanation:
        backward, forward = (
            trace_view(
                Reader(self.store, Deadline(self.settings.query_seconds)),
                Question(parse_selector(f"id:{match.node}"), direction, parse_time(at) if at else None),
            )
            for direction, at in ((Direction.BACKWARD, match.at), (Direction.FORWARD, match.since))
        )
        named = {entry.node for entry in backward.entry_points} | {effect.node for effect in forward.impact}
        return Explanation(
            entry_points=backward.entry_points,
            impact=forward.impact,
            nodes=list({node.id: node for node in forward.nodes + backward.nodes if node.id in named}.values()),
            omitted=backward.omitted + [omitted for omitted in forward.omitted if omitted not in backward.omitted],
        )
