"""Browser sessions. The cookie holds a random value, of which the database keeps a hash."""

import secrets
import time

from fastapi import Request, Response
from sqlalchemy import delete, update

from backtrail_api.auth import accounts, tokens
from backtrail_api.auth.policy import Caller
from backtrail_api.database import Database
from backtrail_api.database.tables import Account, BrowserSession, Token
from backtrail_api.settings import Settings
from backtrail_graph.model.types import SECOND

COOKIE = "backtrail_session"


def begin(request: Request, response: Response, caller: Caller) -> None:
    database: Database = request.app.state.database
    settings: Settings = request.app.state.settings
    secret, now, seconds = secrets.token_urlsafe(32), time.time_ns(), int(settings.session_hours * 3600)
    digest = _admin_digest(settings, secret) if caller is tokens.ADMIN else tokens.digest(secret)
    with database.writing() as session:
        session.execute(delete(BrowserSession).where(BrowserSession.expires < now))
        session.execute(update(Account).filter_by(name=caller.account).values(last_sign_in=now))
        session.add(
            BrowserSession(digest=digest, account=caller.account, token=caller.token, expires=now + seconds * SECOND)
        )
    secure = settings.behind_tls or request.url.scheme == "https"
    response.set_cookie(COOKIE, secret, seconds, httponly=True, samesite="strict", secure=secure)


def end(request: Request, response: Response) -> None:
    database: Database = request.app.state.database
    if secret := request.cookies.get(COOKIE):
        digests = tokens.digest(secret), _admin_digest(request.app.state.settings, secret)
        with database.writing() as session:
            session.execute(delete(BrowserSession).where(BrowserSession.digest.in_(digests)))
    response.delete_cookie(COOKIE)


def authenticate(database: Database, secret: str) -> Caller | None:
    settings = database.settings
    with database.reading() as session:
        found = session.get(BrowserSession, tokens.digest(secret)) or session.get(
            BrowserSession, _admin_digest(settings, secret)
        )
        if not found or found.expires < time.time_ns():
            return None
        if found.account:
            return accounts.caller_of(session.get(Account, found.account))
        if found.token:
            return tokens.caller_of(session.get(Token, found.token))
        return tokens.ADMIN if found.digest == _admin_digest(settings, secret) else None


def _admin_digest(settings: Settings, secret: str) -> str:
    """Returns a session's digest mixed with BACKTRAIL_TOKEN, so that changing the token ends its sessions."""
    return tokens.digest(f"{secret} {settings.token.get_secret_value() if settings.token else ''}")
