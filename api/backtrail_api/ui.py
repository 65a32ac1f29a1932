"""Serves the built UI, under a policy that lets it load nothing from outside."""

import re
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUILT_UI = Path(__file__).parent / "static"

_TAKES_GZIP = re.compile(r"\bgzip\b(?!; ?q=0(\.0*)?(,|$))")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class SinglePage(StaticFiles):
    """Answers any page's address with index.html, and lets the UI's router take it from there."""

    def __init__(self) -> None:
        super().__init__(directory=BUILT_UI, check_dir=False)

    async def check_config(self) -> None:
        """The API works without a built UI."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if path.startswith("api/"):
            raise HTTPException(404, "there is no such route; /api/v1/openapi.json lists them all")
        if not (BUILT_UI / "index.html").exists():
            raise HTTPException(404, "the UI is not built; run `npm ci && npm run build` in web/")
        if not path.startswith("assets/"):
            return await super().get_response("index.html", scope)
        is_packed = path.endswith((".js", ".css")) and _TAKES_GZIP.search(
            Headers(scope=scope).get("accept-encoding", "")
        )
        response = await super().get_response(f"{path}.gz" if is_packed else path, scope)
        response.headers.update({"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"})
        if is_packed:
            response.headers["Content-Encoding"] = "gzip"
        return response


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)
