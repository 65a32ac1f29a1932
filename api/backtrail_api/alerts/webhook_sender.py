"""Posts the queued deliveries to their webhooks, signed as standardwebhooks.com describes."""

import json
import logging
import time
from datetime import UTC, datetime

import httpx2
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session
from standardwebhooks import Webhook as Signer

from backtrail_api import metrics
from backtrail_api.alerts import webhooks
from backtrail_api.alerts.schemas import AttemptView
from backtrail_api.database import Database
from backtrail_api.database.tables import Attempt, Delivery, Webhook
from backtrail_api.masking import masked_json
from backtrail_graph.model.types import SECOND

RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)

_TIMEOUT_SECONDS = 10
_ATTEMPTS_KEPT = 20
_LEASE = 60 * SECOND

_log = logging.getLogger(__name__)


class WebhookSender:
    """Makes the deliveries that are due. Each is leased first, so that one replica makes it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._client: httpx2.Client | None = None
        self._resting: dict[str, float] = {}  # a receiver that hangs must not hold up the others

    def deliver_one(self) -> bool:
        now = time.time_ns()
        resting = [webhook for webhook, until in self._resting.items() if until > time.monotonic()]
        due = select(Delivery, Webhook).join(Webhook).where(Delivery.due <= now, Webhook.id.not_in(resting))
        due = due.order_by(Delivery.due).limit(1)
        with self._database.reading() as session:
            if not session.execute(due).first():
                return False
        with self._database.writing("deliveries") as session:
            found = session.execute(due).first()
            if not found:
                return False
            delivery, webhook = found
            delivery.due, delivery.attempts = now + _LEASE, delivery.attempts + 1
        began = time.monotonic()
        error = self._post(webhook, delivery)
        if error:
            self._resting[webhook.id] = time.monotonic() + 5 * (time.monotonic() - began)
        self._record(webhook, delivery, error)
        return True

    def send_test(self, webhook_id: str) -> AttemptView:
        """Posts a test event at once. It is not retried."""
        with self._database.reading() as session:
            webhook = webhooks.stored(session, webhook_id)
        delivery = webhooks.trial_delivery()
        error = self._post(webhook, delivery)
        with self._database.writing("deliveries") as session:
            attempt = _note_attempt(session, webhook, delivery, error)
        return webhooks.attempt_view(attempt)

    def _post(self, webhook: Webhook, delivery: Delivery) -> str | None:
        self._client = self._client or httpx2.Client(timeout=_TIMEOUT_SECONDS)
        now, body = datetime.now(UTC), masked_json(delivery.body).decode()
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Signer(webhook.secret).sign(delivery.id, now, body),
        }
        try:
            # Neither is a redirect followed nor the answer's body read: the admin's address is the only one.
            with self._client.stream("POST", webhook.url, content=body, headers=headers) as response:
                return None if response.is_success else f"it answered {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return str(error) or type(error).__name__

    def _record(self, webhook: Webhook, delivery: Delivery, error: str | None) -> None:
        retry = RETRY_SECONDS[delivery.attempts - 1 : delivery.attempts]
        metrics.DELIVERIES.labels("delivered" if not error else "retried" if retry else "failed").inc()
        if error and not retry:
            _log.warning("gave up a delivery to webhook %s: %s", webhook.id, error)
        with self._database.writing("deliveries") as session:
            _note_attempt(session, webhook, delivery, error)
            if error:
                due = time.time_ns() + retry[0] * SECOND if retry else None
                session.execute(update(Delivery).filter_by(id=delivery.id).values(due=due))
            else:
                session.execute(delete(Delivery).filter_by(id=delivery.id))


def _note_attempt(session: Session, webhook: Webhook, delivery: Delivery, error: str | None) -> Attempt:
    event = json.loads(delivery.body)["type"]
    attempt = Attempt(webhook=webhook.id, at=time.time_ns(), delivery=delivery.id, event=event, error=error)
    noted = session.connection().execute(update(Webhook).filter_by(id=webhook.id).values(last_error=error))
    if noted.rowcount:  # the webhook may have been deleted during the post
        session.add(attempt)
        kept = select(Attempt.id).filter_by(webhook=webhook.id).order_by(Attempt.id.desc()).limit(_ATTEMPTS_KEPT)
        session.execute(delete(Attempt).filter_by(webhook=webhook.id).where(Attempt.id.not_in(kept)))
    return attempt
