"""Keeps the webhooks that admins register, and queues a delivery to each for every alert's result."""

import secrets
import time
from base64 import b64encode
from urllib.parse import urlsplit

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from backtrail_api.alerts.schemas import AlertView, IssuedWebhook, WebhookView
from backtrail_api.database import Database
from backtrail_api.database.tables import Delivery, Webhook
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import format_time


class _Event(BaseModel):
    type: str
    timestamp: str
    data: AlertView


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
        webhook = session.get(Webhook, webhook_id)
        if not webhook:
            raise NoMatchError(f"there is no webhook with the id {webhook_id!r}")
        session.delete(webhook)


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
    password = urlsplit(webhook.url).password
    return WebhookView(
        id=webhook.id,
        url=webhook.url.replace(f":{password}@", ":***@", 1) if password else webhook.url,
        created=format_time(webhook.created),
        waiting=waiting,
        failed=total - waiting,
        last_error=webhook.last_error,
    )
