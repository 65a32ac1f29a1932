"""Stores alerts: a repeat once, and each in its storm."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from backtrail_api.alerts.parser import Reading
from backtrail_api.alerts.schemas import Receipt
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_graph.model.types import SECOND
from backtrail_query.alerts.model import Alert
from backtrail_query.alerts.schemas import MatchView

STORM_GAP = 300 * SECOND
"""An alert joins an open storm of its kind and severity if it comes no later than this after the storm's last."""

_LONGEST_HOST = 200
_UNRESOLVED = MatchView(quality="pending", reasons=["it has not been looked up yet"]).model_dump()
_TABLE = StoredAlert.metadata.tables["alerts"]
_STORED = select(StoredAlert.id).where(StoredAlert.id.in_(bindparam("ids")))
_STORMS = select(*_TABLE.c["id", "kind", "severity", "at", "last_at", "count", "status", "owner", "case_id"]).where(
    StoredAlert.kind.in_(bindparam("kinds")), StoredAlert.last_at >= bindparam("since"), StoredAlert.status != "closed"
)
_GROW = update(_TABLE).filter_by(id=bindparam("leader")).values(count=bindparam("size"), last_at=bindparam("last"))

Row = dict[str, Any]


def store_alerts(database: Database, readings: Sequence[Reading]) -> list[Receipt]:
    """One transaction: once it returns, the alerts outlive a crash."""
    if not readings:
        return []
    rows = [_row(*reading) for reading in readings]
    receipts, fresh = [], []
    with database.writing("alerts") as session:
        seen = set(session.scalars(_STORED, {"ids": [row["id"] for row in rows]}))
        for row in rows:
            receipts.append(Receipt(id=row["id"], repeat=row["id"] in seen))
            if row["id"] not in seen:
                seen.add(row["id"])
                fresh.append(row)
        if fresh:
            _insert_in_storms(session, fresh)
    return receipts


def host_column(name: str | None) -> str | None:
    """Returns a host's name, cut to what an index entry can hold."""
    return name and name[:_LONGEST_HOST]


def _insert_in_storms(session: Session, rows: list[Row]) -> None:
    wanted = {"kinds": list({row["kind"] for row in rows}), "since": min(row["at"] for row in rows) - STORM_GAP}
    storms: dict[tuple[str, str], list[Row]] = {}
    for stored in session.execute(_STORMS, wanted).mappings():
        storms.setdefault((stored["kind"], stored["severity"]), []).append(dict(stored))
    grown = {}
    for row in rows:
        alike = storms.setdefault((row["kind"], row["severity"]), [])
        leader = next((one for one in alike if one["at"] - STORM_GAP <= row["at"] <= one["last_at"] + STORM_GAP), None)
        if leader is None:
            alike.append(row)
            continue
        leader["count"], leader["last_at"] = leader["count"] + 1, max(leader["last_at"], row["at"])
        row |= {"storm": leader["id"], "leads": False, "kind": None}
        row |= {field: leader[field] for field in ("status", "owner", "case_id")}
        grown[leader["id"]] = {"leader": leader["id"], "size": leader["count"], "last": leader["last_at"]}
    session.execute(insert(_TABLE), rows)
    if grown:
        session.execute(_GROW, list(grown.values()))


def _row(alert: Alert, raw: str) -> Row:
    """As the leader of a new storm."""
    alert_id, now = alert.id, time.time_ns()
    return {
        "id": alert_id,
        "sensor": alert.sensor,
        "rule": alert.rule,
        "message": alert.message,
        "severity": alert.severity,
        "at": alert.subject.at,
        "received": now,
        "host": host_column(alert.subject.host),
        "techniques": alert.techniques,
        "subject": msgspec.json.encode(alert.subject),
        "raw": raw,
        "storm": alert_id,
        "leads": True,
        "kind": alert.kind,
        "count": 1,
        "last_at": alert.subject.at,
        "status": "new",
        "owner": None,
        "case_id": None,
        "quality": "pending",
        "match": _UNRESOLVED,
        "final": False,
        "due": now,
        "rests_until": now,
    }
