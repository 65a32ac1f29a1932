"""Stores the alerts that an import finds among its logs."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import islice

from backtrail_api.alerts.parser import Reading, read_alerts
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.database import Database
from backtrail_ingest.logs.artifacts.records import SensorAlert
from backtrail_ingest.logs.report import Report

_PER_TRANSACTION = 500


def store_imported(database: Database, alerts: Iterator[SensorAlert], zone: tzinfo | None, report: Report) -> None:
    while some := list(islice(alerts, _PER_TRANSACTION)):
        readings = []
        for origin, outcome in ((alert.origin, it) for alert in some for it in read_alerts(alert.text, zone)):
            if isinstance(outcome, Reading):
                readings.append(outcome)
            elif outcome:
                report.skip("an alert is malformed; posting it says how", origin)
        report.alerts += len(store_alerts(database, readings))
