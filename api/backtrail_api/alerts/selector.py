"""The selector `alert:ID`."""

from typing import NamedTuple

from backtrail_api.alerts.enrichment import Results
from backtrail_api.database import Database
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import Direction
from backtrail_graph.tracking.reader import Reader


class AlertStart(NamedTuple):
    node: str
    at: int  # UTC


def alert_start(database: Database, reader: Reader, selector: str, direction: Direction) -> AlertStart:
    """The node that the alert is about, and the time from which to trace it."""
    row = Results(database, reader.store).resolved(selector.removeprefix("alert:"))
    if not row.node:
        raise NoMatchError(f"the alert is {row.quality}: {'; '.join(row.match['reasons'])}")
    return AlertStart(row.node, parse_time(row.match["at" if direction is Direction.BACKWARD else "since"]))
