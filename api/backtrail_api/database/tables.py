"""The tables. Times are nanoseconds since 1970, in UTC. A change here needs a migration."""

import time
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from backtrail_api.fields import storable

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


class StorableText(TypeDecorator[str]):
    """A text column that escapes the characters that SQLite or PostgreSQL would refuse."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {int: BigInteger, str: StorableText, list[str]: JSON, dict[str, Any]: JSON}


class Account(Table):
    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]
    subject: Mapped[str | None] = mapped_column(unique=True)  # at the OIDC provider
    disabled: Mapped[bool] = mapped_column(default=False)
    created: Mapped[int] = mapped_column(default=time.time_ns)
    last_sign_in: Mapped[int | None]


class Token(Table):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    scope: Mapped[str]
    created: Mapped[int] = mapped_column(default=time.time_ns)
    created_by: Mapped[str]
    expires: Mapped[int | None]
    last_used: Mapped[int | None]
    revoked: Mapped[bool] = mapped_column(default=False)


class BrowserSession(Table):
    """A browser's session. It lasts no longer than the account or the token that opened it."""

    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str | None] = mapped_column(ForeignKey(Account.name))
    token: Mapped[str | None] = mapped_column(ForeignKey(Token.id))
    expires: Mapped[int]


class AuditRow(Table):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    at: Mapped[int] = mapped_column(default=time.time_ns)
    actor: Mapped[str] = mapped_column(index=True)
    address: Mapped[str]
    action: Mapped[str] = mapped_column(index=True)
    target: Mapped[str]
    allowed: Mapped[bool]
    failure: Mapped[int | None]  # the status of a request that was allowed and then failed


class Case(Table):
    __tablename__ = "cases"

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    version: Mapped[int] = mapped_column(default=1)
    changed_in: Mapped[dict[str, Any]] = mapped_column(default=dict)  # for each field, the version of its last change
    title: Mapped[str]
    owner: Mapped[str | None]
    status: Mapped[str] = mapped_column(default="open")
    verdict: Mapped[str] = mapped_column(default="undecided")
    severity: Mapped[str]
    techniques: Mapped[list[str]] = mapped_column(default=list)
    summary: Mapped[str] = mapped_column(default="")
    root_cause: Mapped[str] = mapped_column(default="")
    impact: Mapped[str] = mapped_column(default="")
    actions: Mapped[str] = mapped_column(default="")
    questions: Mapped[str] = mapped_column(default="")
    created: Mapped[int] = mapped_column(default=time.time_ns)
    created_by: Mapped[str]
    updated: Mapped[int] = mapped_column(default=time.time_ns)
    idempotency_key: Mapped[str | None] = mapped_column(index=True)
    deleted: Mapped[int | None]  # an emptied row stays, so that the case's number is never reused


class Note(Table):
    __tablename__ = "notes"
    __table_args__: Any = ({"sqlite_autoincrement": True},)  # a deleted note's id is never reused

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey(Case.id), index=True)
    version: Mapped[int] = mapped_column(default=1)
    author: Mapped[str]
    created: Mapped[int] = mapped_column(default=time.time_ns)
    text: Mapped[str]
    at: Mapped[str | None]
    host: Mapped[str | None]


class Evidence(Table):
    __tablename__ = "evidence"
    __table_args__: Any = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey(Case.id), index=True)
    title: Mapped[str]
    author: Mapped[str]
    frozen: Mapped[int] = mapped_column(default=time.time_ns)
    link: Mapped[str | None]
    node_count: Mapped[int]
    sha256: Mapped[str]
    content: Mapped[bytes] = mapped_column(deferred=True)
    search_text: Mapped[str | None] = mapped_column(deferred=True)  # null until the first search


class StoredAlert(Table):
    __tablename__ = "alerts"
    __table_args__ = (Index(None, "final", "at"), Index(None, "kind", "last_at"))

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    sensor: Mapped[str]
    rule: Mapped[str]
    message: Mapped[str]
    severity: Mapped[str]
    at: Mapped[int]
    received: Mapped[int]
    host: Mapped[str | None]
    techniques: Mapped[list[str]]
    subject: Mapped[bytes]
    raw: Mapped[str]

    storm: Mapped[str] = mapped_column(index=True)  # the id of the storm's first alert
    leads: Mapped[bool]
    kind: Mapped[str | None]  # on a storm's first alert, the grouping key
    count: Mapped[int]
    last_at: Mapped[int]

    status: Mapped[str]
    close_reason: Mapped[str | None]
    owner: Mapped[str | None]
    case_id: Mapped[int | None] = mapped_column(ForeignKey(Case.id), index=True)

    quality: Mapped[str]
    node: Mapped[str | None]
    match: Mapped[dict[str, Any]]
    final: Mapped[bool]  # no later event can change the match
    due: Mapped[int | None] = mapped_column(index=True)  # when a worker should next resolve it
    rests_until: Mapped[int]  # new events do not make it due before this time
    announced: Mapped[str | None]  # the outcome that was last sent to webhooks
    explanation: Mapped[dict[str, Any] | None]
    explained: Mapped[int | None]


class AlertText(Table):
    """What an alert is found by, in lower case and with its secrets masked. `alert_trigrams` is its index."""

    __tablename__ = "alert_texts"

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True, autoincrement=False)  # sorts by storm
    serial: Mapped[int] = mapped_column(_SERIAL, ForeignKey(StoredAlert.serial), unique=True)
    text: Mapped[str]


class QueueFacet(Table):
    """One combination of the values that the queue filters by. Only triggers on `alerts` write it."""

    __tablename__ = "queue_facets"
    __table_args__ = (
        UniqueConstraint("status", "severity", "quality", "sensor", "host", "owner", name="uq_queue_facets"),
    )

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    status: Mapped[str]
    severity: Mapped[str]
    quality: Mapped[str]
    sensor: Mapped[str]
    host: Mapped[str]  # empty for none, as the owner is
    owner: Mapped[str]
    size: Mapped[int]  # how many rows it has


class QueueRow(Table):
    """A storm's first alert, filed under its facet. Only triggers on `alerts` write it."""

    __tablename__ = "queue_rows"
    __table_args__ = (Index(None, "facet", "serial"),)

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True, autoincrement=False)
    facet: Mapped[int]


class Webhook(Table):
    __tablename__ = "webhooks"

    id: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str]
    created: Mapped[int] = mapped_column(default=time.time_ns)
    last_error: Mapped[str | None]


class Delivery(Table):
    __tablename__ = "deliveries"

    id: Mapped[str] = mapped_column(primary_key=True)
    webhook: Mapped[str] = mapped_column(ForeignKey(Webhook.id, ondelete="CASCADE"), index=True)
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due: Mapped[int | None] = mapped_column(index=True)  # null after the last retry


class Attempt(Table):
    """One of the last few posts to a webhook."""

    __tablename__ = "attempts"

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    webhook: Mapped[str] = mapped_column(ForeignKey(Webhook.id, ondelete="CASCADE"), index=True)
    at: Mapped[int] = mapped_column(default=time.time_ns)
    delivery: Mapped[str]
    event: Mapped[str]
    error: Mapped[str | None]


class Publication(Table):
    """One publication of rules to a group. The newest is in force, and one without a version is a withdrawal."""

    __tablename__ = "publications"

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    group: Mapped[str] = mapped_column(index=True)
    version: Mapped[str | None]
    text: Mapped[str | None]
    author: Mapped[str]
    issued: Mapped[int]
    sent: Mapped[int | None]  # when Kafka last acknowledged it


class Bookmark(Table):
    """How far some background work has come, so that a restart does not repeat it."""

    __tablename__ = "bookmarks"

    name: Mapped[str] = mapped_column(primary_key=True)
    place: Mapped[dict[str, Any]]
