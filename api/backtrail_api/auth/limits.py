"""Limits on the size and rate of requests. Each replica keeps its own counts."""

from fastapi import HTTPException
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MIB = 2**20
MAX_ALERTS_BODY = 32 * MIB

_MAX_BODY = 4 * MIB
_ROUTE_LIMITS = {"/api/v1/alerts": MAX_ALERTS_BODY, "/api/v1/imports": None}  # an import is limited as it streams


class RateLimiter:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, per_minute: int, what: str, *key: str) -> None:
        """Counts one request under the key, and raises 429 if that exceeds the limit."""
        if not self._limiter.hit(RateLimitItemPerMinute(per_minute), what, *key):
            raise _too_many(per_minute, what)

    def require_room(self, per_minute: int, what: str, *key: str) -> None:
        """Raises 429 if the key has reached the limit, and counts nothing."""
        if not self._limiter.test(RateLimitItemPerMinute(per_minute), what, *key):
            raise _too_many(per_minute, what)

    def reset(self, per_minute: int, what: str, *key: str) -> None:
        self._limiter.clear(RateLimitItemPerMinute(per_minute), what, *key)

    def is_first(self, minutes: int, *key: str) -> bool:
        """Tells whether this is the key's first use in the current period."""
        return self._limiter.hit(RateLimitItemPerMinute(1, minutes), *key)


def _too_many(per_minute: int, what: str) -> HTTPException:
    return HTTPException(429, f"more than {per_minute:,} {what} in a minute; wait and try again", {"Retry-After": "60"})


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is larger than {limit // MIB} MiB; send it in parts")


class BodyLimit:
    """Refuses a body as soon as it is known to be too large: by its Content-Length, or else while it arrives."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = _ROUTE_LIMITS.get(scope["path"], _MAX_BODY) if scope["type"] == "http" else None
        if limit is None:
            return await self._app(scope, receive, send)
        announced, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if announced <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise too_large(limit)

        return await self._app(scope, receive_within_limit, send)
