"""Keeps the webhooks that admins register, and queues a delivery to each for every alert's result."""

import secrets
import time
from base64 import b64encode
from urllib.parse import urlsplit

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from backtrail_api.alerts.schemas import AlertView, AttemptView, IssuedWebhook, WebhookView
from backtrail_api.database import Database
from backtrail_api.database.tables import Attempt, Delivery, Webhook
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import format_time


class _Event(BaseModel):
    type: str
    timestamp: str
    data: AlertView | None


def create(database: Database, url: str) -> IssuedWebhook:
    webhook = Webhook(id=secrets.token_hex(6), url=url, secret=f"whsec_{b64encode(secrets.token_bytes(32)).decode()}")
    with database.writing() as session:
        session.add(webhook)
        session.flush()
        return IssuedWebhook(secret=webhook.secret, **dict(_view(session, webhook)))


def listing(database: Database) -> list[WebhookView]:
    with database.reading() as session:
        return [_view(session, webhook) for webhook in session.scalars(select(Webhook).order_by(Webhook.created))]


def remove(database: Database, webhook_id: str) -> None:
    with database.writing("alerts") as session:
        session.delete(stored(session, webhook_id))


def stored(session: Session, webhook_id: str) -> Webhook:
    webhook = session.get(Webhook, webhook_id)
    if not webhook:
        raise NoMatchError(f"there is no webhook with the id {webhook_id!r}")
    return webhook


def trial_delivery() -> Delivery:
    """Returns a delivery that holds no alert, for testing a receiver."""
    body = _Event(type="webhook.test", timestamp=format_time(time.time_ns()), data=None).model_dump_json()
    return Delivery(id=f"msg_{secrets.token_hex(12)}", body=body)


def attempt_view(attempt: Attempt) -> AttemptView:
    return AttemptView(
        time=format_time(attempt.at), delivery=attempt.delivery, event=attempt.event, error=attempt.error
    )


def any_exist(database: Database) -> bool:
    with database.reading() as session:
        return session.scalar(select(Webhook.id)) is not None


def announce(session: Session, alert: AlertView) -> None:
    """Queues the deliveries in the caller's transaction."""
    now = time.time_ns()
    kind = "alert.resolved" if alert.match.node else "alert.unmatched"
    body = _Event(type=kind, timestamp=format_time(now), data=alert).model_dump_json()
    for webhook in session.scalars(select(Webhook.id)).all():
        session.add(Delivery(id=f"msg_{secrets.token_hex(12)}", webhook=webhook, body=body, due=now))


def _view(session: Session, webhook: Webhook) -> WebhookView:
    total, waiting = session.execute(
        select(func.count(), func.count(Delivery.due)).where(Delivery.webhook == webhook.id)
    ).one()
    attempts = session.scalars(select(Attempt).filter_by(webhook=webhook.id).order_by(Attempt.id.desc()))
    password = urlsplit(webhook.url).password
    return WebhookView(
        id=webhook.id,
        url=webhook.url.replace(f":{password}@", ":***@", 1) if password else webhook.url,
        created=format_time(webhook.created),
        waiting=waiting,
        failed=total - waiting,
        last_error=webhook.last_error,
        attempts=[attempt_view(attempt) for attempt in attempts],
    )
