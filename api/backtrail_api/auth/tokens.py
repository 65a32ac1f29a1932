"""API tokens. Only a hash of each is stored."""

import hashlib
import secrets
import time
from typing import cast

from sqlalchemy import select, update

from backtrail_api.auth.policy import Caller
from backtrail_api.auth.schemas import IssuedToken, Scope, TokenView
from backtrail_api.database import Database
from backtrail_api.database.tables import Account, Token
from backtrail_api.fields import storable, time_or_none
from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND

ADMIN = Caller("admin", "admin")
"""The caller that BACKTRAIL_TOKEN authenticates."""

_SERVE = "backtrail serve"
_SHORTEST = 16
_FEWEST_DISTINCT = 6


def digest(secret: str) -> str:
    """Returns the stored form of a secret. A fast hash is enough, since secrets hold 256 random bits."""
    return hashlib.sha256(storable(secret).encode()).hexdigest()


def require_strong(secret: str) -> None:
    """Refuses a BACKTRAIL_TOKEN that is short or repetitive."""
    repeats_itself = secret in (secret * 2)[1:-1]
    if len(secret) < _SHORTEST or len(set(secret)) < _FEWEST_DISTINCT or repeats_itself:
        raise BadInputError(
            f"BACKTRAIL_TOKEN is easy to guess: it needs at least {_SHORTEST} characters that do not repeat a pattern; "
            "`openssl rand -hex 32` makes a good one"
        )


def issue(database: Database, name: str, scope: Scope, by: str, hours: float | None = None) -> IssuedToken:
    secret = f"bt_{secrets.token_urlsafe(32)}"
    expires = time.time_ns() + int(hours * 3600 * SECOND) if hours else None
    token = Token(
        id=secrets.token_hex(6), digest=digest(secret), name=name, scope=scope, created_by=by, expires=expires
    )
    with database.writing() as session:
        session.add(token)
    return IssuedToken(token=secret, **dict(_view(token)))


def start_up_token(database: Database) -> str | None:
    """Issues the token for the link that `serve` prints, or returns None if an admin has another way in.

    The first token lasts until it is revoked. It cannot be shown again, so each later start issues one that expires.
    """
    settings = database.settings
    with database.reading() as session:
        admin = session.scalar(select(Account.name).filter_by(role="admin", disabled=False))
        started_before = session.scalar(select(Token.id).filter_by(created_by=_SERVE)) is not None
    if settings.token or admin or "admin" in settings.oidc_roles.values():
        return None
    return issue(database, "admin", "admin", _SERVE, settings.session_hours if started_before else None).token


def listing(database: Database) -> list[TokenView]:
    with database.reading() as session:
        return [_view(token) for token in session.scalars(select(Token).order_by(Token.created.desc()))]


def revoke(database: Database, token_id: str) -> None:
    with database.writing() as session:
        token = session.get(Token, token_id)
        if not token:
            raise NoMatchError(f"there is no token with the id {token_id!r}")
        token.revoked = True


def authenticate(database: Database, secret: str) -> Caller | None:
    """Returns the caller for a bearer token, or None if it is wrong, revoked or expired."""
    settings = database.settings
    if settings.token and secrets.compare_digest(digest(secret), digest(settings.token.get_secret_value())):
        return ADMIN
    with database.reading() as session:
        token = session.scalar(select(Token).filter_by(digest=digest(secret)))
    caller, now = caller_of(token), time.time_ns()
    if token and caller and now - (token.last_used or 0) > 60 * SECOND:
        with database.writing() as session:
            session.execute(update(Token).filter_by(id=token.id).values(last_used=now))
    return caller


def caller_of(token: Token | None) -> Caller | None:
    if not token or token.revoked or (token.expires and token.expires < time.time_ns()):
        return None
    # No account's name holds a colon, so a token cannot pass for a person in a note or in the audit trail.
    name = token.name if token.created_by == _SERVE else f"token:{token.name}"
    return Caller(name, cast(Scope, token.scope), token=token.id)


def _view(token: Token) -> TokenView:
    return TokenView(
        id=token.id,
        name=token.name,
        scope=cast(Scope, token.scope),
        created=format_time(token.created),
        created_by=token.created_by,
        expires=time_or_none(token.expires),
        last_used=time_or_none(token.last_used),
        revoked=token.revoked,
    )
