"""Signing in and out."""

from fastapi import APIRouter, HTTPException, Request, Response

from backtrail_api.auth import accounts, sessions
from backtrail_api.auth.guard import CurrentCaller, address_of, check_token, record_audit, unauthorised
from backtrail_api.auth.limits import RateLimiter
from backtrail_api.auth.policy import Caller
from backtrail_api.auth.schemas import (
    AccountChange,
    PasswordChange,
    PasswordSignIn,
    People,
    SessionView,
    SignInMethods,
    TokenSignIn,
)
from backtrail_api.dependencies import Db
from backtrail_api.problems import BadFieldError

router = APIRouter(tags=["session"])

_PEOPLE_PER_ADDRESS = 5


@router.post("/session")
def sign_in(body: PasswordSignIn | TokenSignIn, request: Request, response: Response) -> SessionView:
    """Sets the cookie that the UI uses in place of a bearer token."""
    if isinstance(body, PasswordSignIn):
        caller = _check_password(request, body.username, body.password)
    else:
        caller = check_token(request, body.token)
    if not caller:
        record_audit(request, getattr(body, "username", "a token"), "", allowed=False)
        raise unauthorised(f"the {'token' if isinstance(body, TokenSignIn) else 'name or password'} is wrong")
    if caller.scope == "sensor":
        raise HTTPException(403, "a sensor's token cannot sign in")
    record_audit(request, caller.name, "")
    sessions.begin(request, response, caller)
    return get_session(caller)


@router.get("/session")
def get_session(caller: CurrentCaller) -> SessionView:
    return SessionView(name=caller.name, role=caller.scope, has_password=caller.has_password, token=caller.token)


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    sessions.end(request, response)


@router.get("/session/methods")
def sign_in_methods(request: Request, database: Db) -> SignInMethods:
    local = any(account.source == "local" for account in accounts.listing(database))
    return SignInMethods(
        password=local, oidc=request.app.url_path_for("start_oidc") if request.app.state.oidc else None
    )


@router.put("/session/password", status_code=204)
def change_password(
    body: PasswordChange, caller: CurrentCaller, request: Request, response: Response, database: Db
) -> None:
    """Ends the account's other sessions."""
    if not (caller.has_password and _check_password(request, caller.name, body.current)):
        raise BadFieldError("current", "This is not your password.")
    accounts.change(database, caller.name, AccountChange(password=body.new))
    sessions.begin(request, response, caller)


@router.get("/people")
def list_people(caller: CurrentCaller, database: Db) -> People:
    """Those who can own an alert or a case."""
    able = {account.name for account in accounts.listing(database) if account.role != "viewer" and not account.disabled}
    return People(names=sorted(able if caller.scope == "viewer" else able | {caller.name}))


def _check_password(request: Request, name: str, password: str) -> Caller | None:
    account = name.strip().lower()
    _count_attempt(request, account)
    caller = accounts.authenticate(request.app.state.database, account, password)
    if caller:
        request.app.state.limiter.reset(request.app.state.settings.sign_ins_per_minute, "attempts to sign in", account)
    return caller


def _count_attempt(request: Request, account: str) -> None:
    """Before the password is checked, so that guesses made at the same moment all count."""
    limiter: RateLimiter = request.app.state.limiter
    limit = request.app.state.settings.sign_ins_per_minute
    limiter.count(limit * _PEOPLE_PER_ADDRESS, "attempts to sign in from one address", address_of(request))
    limiter.count(limit, "attempts to sign in", account)
