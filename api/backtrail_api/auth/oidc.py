"""Single sign-on through OIDC's authorization code flow with PKCE."""

from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import FastAPI, Request, Response
from joserfc.errors import JoseError
from starlette.middleware.sessions import SessionMiddleware

from backtrail_api.auth.schemas import Role
from backtrail_api.auth.tokens import digest
from backtrail_api.settings import Settings
from backtrail_graph.errors import BadInputError, UnreachableError

START = "/api/v1/session/oidc"

_HIGHEST_ROLE_FIRST: tuple[Role, ...] = ("admin", "analyst", "viewer")
_FAILURES = (AuthlibBaseError, JoseError, httpx2.HTTPError, KeyError, ValueError)


class Identity(NamedTuple):
    subject: str
    name: str
    role: Role | None


class Provider:
    def __init__(self, app: FastAPI, settings: Settings, secret: str) -> None:
        self._settings = settings
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret,
            server_metadata_url=f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": settings.oidc_scopes, "code_challenge_method": "S256", "timeout": 10},
        )
        # State and nonce are kept in a signed cookie. Its key derives from the client secret, which replicas share.
        app.add_middleware(
            SessionMiddleware,
            secret_key=digest(f"state {secret}"),
            session_cookie="backtrail_oidc",
            max_age=600,
            path=START,
            https_only=settings.behind_tls,
        )

    async def redirect(self, request: Request) -> Response:
        try:
            response: Response = await self._client.authorize_redirect(
                request, f"{self._settings.origin}{START}/callback"
            )
        except _FAILURES as error:
            raise UnreachableError(f"the identity provider cannot be used: {error}") from error
        return response

    async def identity(self, request: Request) -> Identity:
        try:
            token = await self._client.authorize_access_token(request)
            claims = dict(token["userinfo"])
            if self._settings.oidc_groups_claim not in claims and "userinfo_endpoint" in self._client.server_metadata:
                more = await self._client.userinfo(token=token)
                claims = {**more, **claims} if more["sub"] == claims["sub"] else claims
        except _FAILURES as error:
            raise BadInputError(f"single sign-on failed: {error}") from error
        name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
        return Identity(f"{claims['iss']} {claims['sub']}", str(name), self._role(claims))

    def _role(self, claims: dict[str, Any]) -> Role | None:
        groups = claims.get(self._settings.oidc_groups_claim, [])
        names = ["*", *map(str, groups if isinstance(groups, list) else [groups])]
        granted = {self._settings.oidc_roles.get(name) for name in names}
        return next((role for role in _HIGHEST_ROLE_FIRST if role in granted), None)
