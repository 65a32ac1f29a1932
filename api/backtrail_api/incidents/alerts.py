"""Passes resolved IDS alerts on to incidents."""

from collections.abc import Sequence

from backtrail_api.database.tables import StoredAlert
from backtrail_detect.alerts import record_alert
from backtrail_detect.model import SEVERITIES, RuleSummary
from backtrail_graph.masking.text import mask_text
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader

_LONGEST_TEXT = 500


def join_incidents(store: Store, rows: Sequence[StoredAlert]) -> None:
    """Stores a detection for each alert that has a match. A storm's first alert stands for the storm."""
    reader = Reader(store)
    for row in rows:
        for node in reader.load([row.node] if row.node and row.leads else []):
            title, severity = row.rule[:_LONGEST_TEXT], next(it for it in SEVERITIES if it == row.severity)
            rule = RuleSummary(f"{row.sensor}:{title}", title, severity, techniques=tuple(row.techniques))
            message = f"{row.sensor} raised an alert: {mask_text(row.message)[:_LONGEST_TEXT]}"
            record_alert(reader, row.id, rule, message, node, row.at)
