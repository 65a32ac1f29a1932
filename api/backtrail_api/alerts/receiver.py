"""Takes one post of alerts, in pieces small enough not to hold up anything else."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import islice

from anyio import CapacityLimiter, to_thread

from backtrail_api import metrics
from backtrail_api.alerts.parser import Outcome, Reading, read_alerts
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.alerts.schemas import Intake, Rejection
from backtrail_api.database import Database

_PIECE = 100


class AlertReceiver:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue = CapacityLimiter(1)  # a crowd of senders waits here, and leaves the server its threads

    async def take(self, body: bytes, zone: tzinfo | None) -> Intake:
        intake, outcomes = Intake(alerts=[], skipped=0, rejected=[]), read_alerts(body, zone)
        while await to_thread.run_sync(self._take_piece, outcomes, intake, limiter=self._queue):
            pass
        repeats = sum(receipt.repeat for receipt in intake.alerts)
        counts = len(intake.alerts) - repeats, repeats, intake.skipped, len(intake.rejected)
        for outcome, count in zip(("stored", "repeat", "skipped", "rejected"), counts, strict=True):
            metrics.RECORDS.labels(outcome).inc(count)
        return intake

    def _take_piece(self, outcomes: Iterator[Outcome], intake: Intake) -> bool:
        piece = list(islice(outcomes, _PIECE))
        intake.alerts += store_alerts(self._database, [one for one in piece if isinstance(one, Reading)])
        intake.rejected += [one for one in piece if isinstance(one, Rejection)]
        intake.skipped += sum(one is None for one in piece)
        return len(piece) == _PIECE
