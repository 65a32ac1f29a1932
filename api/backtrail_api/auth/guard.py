"""The dependency that authenticates, authorises, rate-limits and audits every request."""

from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from urllib.parse import unquote_plus

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from backtrail_api.auth import audit, sessions, tokens
from backtrail_api.auth.limits import RateLimiter
from backtrail_api.auth.policy import PUBLIC, Caller, scopes_for
from backtrail_api.problems import status_of
from backtrail_api.settings import Settings
from backtrail_graph.errors import BacktrailError
from backtrail_graph.hosts import load_hosts
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.store import Store

_UNAUDITED = {"post_alerts", "get_session", "get_archive", "list_people", "list_alert_filters", "list_audit_filters"}
"""These return nothing sensitive."""
_POLLED = {
    "list_alerts",
    "get_alert",
    "list_cases",
    "get_case",
    "list_hosts",
    "list_datasets",
    "list_audit",
    "list_groups",
    "list_webhooks",
    "get_import",
    "get_restore",
    "get_overview",
    "list_incidents",
    "get_incident",
}
_POLL_MINUTES = 15
_WRONG_TOKENS = "wrong tokens from one address"


async def guard(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> AsyncIterator[None]:
    operation = request.scope["route"].name
    # SameSite does not keep out a page on another port or subdomain.
    if request.method != "GET" and not bearer and request.headers.get("sec-fetch-site") in ("same-site", "cross-site"):
        raise HTTPException(403, "a page of another origin may not make this request")
    request.state.audit_entries = []
    if operation not in PUBLIC:  # so /healthz answers even while every thread is busy
        token = bearer.credentials if bearer else _basic_password(request) if operation == "post_alerts" else None
        await run_in_threadpool(_authorize, request, operation, token)
    try:
        yield
    except Exception as error:
        if entries := request.state.audit_entries:
            await run_in_threadpool(audit.record_failure, request.app.state.database, entries, status_of(error))
        raise


def _authorize(request: Request, operation: str, token: str | None) -> None:
    caller = request.state.caller = _identify(request, token)
    _apply_rate_limit(request, caller, operation)
    scopes = scopes_for(request.method, operation)
    if caller.scope not in scopes:
        record_audit(request, caller.name, target_of(request), allowed=False)
        raise HTTPException(403, f"{caller.name} has the role {caller.scope}; this needs {' or '.join(sorted(scopes))}")
    # The entry is written before the route runs, so nothing is disclosed unless it can be audited.
    if _needs_audit_entry(request, caller, operation):
        record_audit(request, caller.name, target_of(request) + _selected_name(request))


def record_audit(request: Request, actor: str, target: str, *, allowed: bool = True, action: str = "") -> None:
    """Adds an entry to the audit trail. Routes call this to record details from the request's body."""
    database, action = request.app.state.database, action or request.scope["route"].name
    entry = audit.record(database, actor, address_of(request), action, target, allowed=allowed)
    request.state.audit_entries.append(entry)


def check_token(request: Request, token: str) -> Caller | None:
    """Returns the token's caller, and limits how often one address may be wrong.

    Past the limit, BACKTRAIL_TOKEN is refused too, or guessing could go on. Issued tokens cannot be guessed, and keep
    working, so a sender with a revoked one does not shut out the others behind its proxy.
    """
    limiter: RateLimiter = request.app.state.limiter
    limit = request.app.state.settings.sign_ins_per_minute
    caller = tokens.authenticate(request.app.state.database, token)
    if caller is None:
        limiter.count(limit, _WRONG_TOKENS, address_of(request))
    elif caller is tokens.ADMIN:
        limiter.require_room(limit, _WRONG_TOKENS, address_of(request))
    return caller


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _basic_password(request: Request) -> str | None:
    """Returns the password of HTTP Basic authentication, which is how Falco sends a token."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        return b64decode(encoded).decode().partition(":")[2] if scheme.lower() == "basic" else None
    except ValueError:
        return None


def _identify(request: Request, token: str | None) -> Caller:
    database = request.app.state.database
    if token:
        caller = check_token(request, token)
    else:
        cookie = request.cookies.get(sessions.COOKIE)
        caller = sessions.authenticate(database, cookie) if cookie else None
    if not caller:
        raise unauthorised("the token is missing or wrong, or the sign-in has ended")
    return caller


def _apply_rate_limit(request: Request, caller: Caller, operation: str) -> None:
    limiter: RateLimiter = request.app.state.limiter
    settings: Settings = request.app.state.settings
    if operation == "post_alerts":
        limiter.count(settings.alert_posts_per_minute, "posts of alerts", caller.token or caller.name)
    else:
        limiter.count(settings.requests_per_minute, "requests", caller.token or caller.name)


def _needs_audit_entry(request: Request, caller: Caller, operation: str) -> bool:
    """Tells whether to audit the request. A page that polls is recorded once in each period."""
    if operation in _POLLED:
        limiter: RateLimiter = request.app.state.limiter
        return limiter.is_first(_POLL_MINUTES, caller.name, address_of(request), tokens.digest(target_of(request)))
    return operation not in _UNAUDITED


def target_of(request: Request) -> str:
    query = unquote_plus(request.scope["query_string"].decode("latin-1"))
    return f"{request.scope['path']}{'?' if query else ''}{query}"


def _selected_name(request: Request) -> str:
    """Returns the name of the node that the request selects by its id, which alone would tell a reader nothing."""
    kind, _, node_id = request.query_params.get("select", "").partition(":")
    store: Store = request.app.state.store
    if kind != "id" or not (node_id.isascii() and node_id.isalnum()):
        return ""
    with suppress(BacktrailError):  # the route reports a store that is out of reach
        for node in store.nodes([node_id]).values():
            name = decode_escaped(node.path) if node.path else short_name(node)
            pid = f", pid {node.facts.pid}" if node.facts.pid else ""
            return "".join(f" ({name}{pid} on {host.name})" for host in load_hosts(store, [node.host]).values())
    return ""


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_caller)]
