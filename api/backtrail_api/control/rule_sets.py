"""Publishes rules to groups of hosts. The database is the record; the topic gets a fresh copy of it every day."""

import re
import time

from sqlalchemy import Select, func, or_, select, update

from backtrail_api.control import control_of
from backtrail_api.control.schemas import GroupList, GroupView, History, PublicationView
from backtrail_api.database import Database
from backtrail_api.database.pagination import page
from backtrail_api.database.tables import Publication
from backtrail_graph.errors import BadInputError, NoMatchError, UnreachableError
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND
from backtrail_graph.store import Store
from backtrail_ingest.kafka.control import Command, public_key, signing_key
from backtrail_ingest.kafka.liveness import live_hosts
from backtrail_ingest.rules.language import Document

EVERY_HOST = "all"

_DAY = 86_400 * SECOND
_VALID = 7 * _DAY
_GROUP = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,47}")  # as in control.groups, but a URL cannot name . or ..


def publish(database: Database, group: str, document: Document, author: str) -> PublicationView:
    if not _GROUP.fullmatch(group):
        raise BadInputError("a group's name is up to 47 letters, digits and . _ -")
    return _issue(database, Publication(group=group, version=document.version, text=document.text, author=author))


def withdraw(database: Database, group: str, author: str) -> PublicationView:
    with database.reading() as session:
        if not session.scalar(_current().filter_by(group=group).with_only_columns(Publication.version)):
            raise NoMatchError(f"no rules are published to {group!r}")
    return _issue(database, Publication(group=group, author=author))


def renew(database: Database) -> bool:
    """Sends what Kafka has not yet taken, and signs the rest anew long before it expires."""
    due = or_(Publication.sent.is_(None), Publication.sent < time.time_ns() - _DAY)
    with database.reading() as session:
        rows = list(session.scalars(_current().where(due).order_by(Publication.issued)))
    for row in rows:
        _send(database, row)
    return False


def groups(database: Database, store: Store) -> GroupList:
    with database.reading() as session:
        published = {row.group: row for row in session.scalars(_current()) if row.version}
    versions: dict[str, list[str]] = {name: [] for name in published}
    for writer in (host.writer for host in live_hosts(store)):
        for name in () if writer.groups is None else {*filter(_GROUP.fullmatch, writer.groups), EVERY_HOST}:
            versions.setdefault(name, []).append(writer.rules.version if writer.rules else "")
    views = [GroupView(name=name, hosts=len(own), in_force=0) for name, own in sorted(versions.items())]
    for view in views:
        if row := published.get(view.name):
            view.rules, view.in_force = _view(row), versions[view.name].count(row.version or "")
    secret = database.settings.kafka and database.settings.control_key
    return GroupList(groups=views, key=public_key(signing_key(secret.get_secret_value())) if secret else None)


def history(database: Database, group: str, cursor: str | None, limit: int) -> History:
    with database.reading() as session:
        rows, next_cursor = page(session, select(Publication).filter_by(group=group), Publication.id, cursor, limit)
    return History(publications=[_view(row) for row in rows], next_cursor=next_cursor)


def _current() -> Select[Publication]:
    return select(Publication).where(Publication.id.in_(select(func.max(Publication.id)).group_by(Publication.group)))


def _issue(database: Database, row: Publication) -> PublicationView:
    """It is stored before it is sent, so that no host can run rules of which there is no record."""
    control_of(database.settings).reach()
    with database.writing("publications") as session:
        # A host takes only what is later than all that it has had, and replicas' clocks differ.
        row.issued = max(time.time_ns(), (session.scalar(select(func.max(Publication.issued))) or 0) + 1)
        session.add(row)
    try:
        _send(database, row)
    except UnreachableError:
        row.sent = None
    return _view(row)


def _send(database: Database, row: Publication) -> None:
    now, name = time.time_ns(), "rules" if row.version else "withdraw"
    control_of(database.settings).send([Command(name, row.issued, now + _VALID, {"groups": row.group}, row.text or "")])
    with database.writing() as session:
        session.execute(update(Publication).filter_by(id=row.id).values(sent=now))
    row.sent = now


def _view(row: Publication) -> PublicationView:
    published, sent = format_time(row.issued), row.sent is not None
    return PublicationView(
        group=row.group, version=row.version, text=row.text, author=row.author, published=published, sent=sent
    )
