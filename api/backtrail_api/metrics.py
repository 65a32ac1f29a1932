"""Prometheus metrics. They are counts and times only, and name no host, rule or person."""

import time

from prometheus_client import Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REQUESTS = Counter("backtrail_api_requests", "Requests answered", ["operation", "status"])
LATENCY = Histogram("backtrail_api_request_seconds", "Time to answer", ["operation"])
RECORDS = Counter("backtrail_alert_records", "Records posted: stored, repeat, skipped or rejected", ["outcome"])
DELIVERIES = Counter("backtrail_webhook_attempts", "Webhook attempts: delivered, retried or failed", ["outcome"])
BACKGROUND_ERRORS = Counter("backtrail_api_background_errors", "Failed rounds of background work", ["job"])
DATABASE_UP = Gauge("backtrail_api_database_up", "Whether the two gauges that it serves could be read")
ALERTS_DUE = Gauge("backtrail_alerts_due", "Alerts that wait for a worker, in all replicas")
DELIVERIES_WAITING = Gauge("backtrail_webhook_deliveries_waiting", "Deliveries still to be made, in all replicas")


def count_background_error(job: str) -> None:
    BACKGROUND_ERRORS.labels(job).inc()


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            if scope["type"] == "http":
                operation = getattr(scope.get("route"), "name", None) or "ui"
                REQUESTS.labels(operation, status).inc()
                LATENCY.labels(operation).observe(time.perf_counter() - began)
