"""The two pages through which a browser passes in single sign-on."""

from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from backtrail_api.auth import accounts, sessions
from backtrail_api.auth.guard import record_audit
from backtrail_api.fields import LOCAL_LINK
from backtrail_graph.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail_api.auth.oidc import Identity, Provider

router = APIRouter(prefix="/session/oidc", tags=["session"])


@router.get("", status_code=302, response_class=RedirectResponse)
async def start_oidc(
    request: Request, page: Annotated[str, Query(alias="next", pattern=LOCAL_LINK, max_length=20_000)] = "/"
) -> Response:
    provider = _provider(request)
    request.session["next"] = page if len(page) < 2000 else "/"  # a cookie holds 4 KB
    try:
        return await provider.redirect(request)
    except BacktrailError as error:
        return _failure(str(error))


@router.get("/callback", status_code=302, response_class=RedirectResponse)
async def finish_oidc(request: Request) -> Response:
    """A failure leads to /#error=TEXT."""
    try:
        identity = await _provider(request).identity(request)
    except BacktrailError as error:
        return _failure(str(error))
    return await run_in_threadpool(_admit, request, identity)


def _admit(request: Request, identity: "Identity") -> Response:
    subject, name, role = identity
    caller = role and accounts.authenticate_oidc(request.app.state.database, subject, name, role)
    record_audit(request, caller.name if caller else name, subject, allowed=bool(caller))
    if not caller:
        return _failure(f"{name} is disabled" if role else f"{name} is in no group that has a role here")
    response = RedirectResponse(request.session.pop("next", "/"), 302)
    sessions.begin(request, response, caller)
    return response


def _provider(request: Request) -> "Provider":
    provider: Provider | None = request.app.state.oidc
    if not provider:
        raise HTTPException(404, "single sign-on is not set up")
    return provider


def _failure(reason: str) -> Response:
    return RedirectResponse(f"/#error={quote(reason)}", 302)
