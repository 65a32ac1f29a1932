"""Masks the secrets in the server's answers, unless an analyst asks for the exact text."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection
from typing import Annotated, Any

import msgspec
from fastapi import HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtrail_api.auth.guard import CurrentCaller, record_audit, target_of
from backtrail_api.auth.policy import ANALYSTS
from backtrail_graph.masking.records import mask_lines, mask_record
from backtrail_graph.masking.text import mask_arguments, mask_command

_STRUCTURE = frozenset(
    {
        *("id", "start", "starts", "source", "target", "node", "actor", "storm", "host_id", "sha256", "next_cursor"),
        *("kind", "member_kind", "op", "direction", "category", "status", "verdict", "severity", "quality"),
        *("first", "last", "first_seen", "last_seen", "started", "ended", "at", "since", "until", "time", "last_time"),
        *("code", "role", "close_reason"),
        *("received", "created", "updated", "frozen", "made", "marks", "added", "hidden", "techniques", "technique"),
    }
)
"""The fields that hold ids, times and fixed words. Any other is masked, and so a new one is."""

CASE_PROSE = frozenset({"title", "summary", "root_cause", "impact", "actions", "questions", "notes"})
"""What analysts write in a case. They get it back as it is, or saving it again would store the mask."""

# A file's name is shown whole, or an intruder could hide one by calling it `token=…`.
_PATHS = frozenset({"exe", "cwd", "path", "paths", "exe_base64", "cwd_base64", "path_base64", "origin"})
_NAMES = frozenset({"name", "title"})


def is_structure(field: str, value: Any) -> bool:
    """Returns whether the field holds ids, times or fixed words. A `node` can be an id, or else a whole node."""
    if field not in _STRUCTURE:
        return False
    return field == "marks" or not any(isinstance(it, dict) for it in (value if isinstance(value, list) else [value]))


def masked(value: Any, field: str = "") -> Any:
    """Returns a JSON value of the API with its secrets masked."""
    if isinstance(value, str):
        return value if field in _NAMES and " " not in value else mask_record(value)
    if isinstance(value, dict):
        return {
            name: it if name in _PATHS or is_structure(name, it) else masked(it, name) for name, it in value.items()
        }
    if not isinstance(value, list):
        return value
    if field == "lines" and all(isinstance(line, dict) for line in value):
        return [
            line | {"text": text} for line, text in zip(value, mask_lines([it["text"] for it in value]), strict=True)
        ]
    if field == "argv":
        return mask_arguments(value)
    if field == "argv_base64":
        return [b64encode(word).decode() for word in mask_command(list(map(b64decode, value)))]
    return [masked(item, field) for item in value]


def masked_json(body: bytes | str, spared: Collection[str] = ()) -> bytes:
    """Masks a JSON document, except for the `spared` fields of the case that it may be."""
    document = json.loads(body)
    is_case = isinstance(document, dict) and "root_cause" in document
    kept = {name: document[name] for name in spared if name in document} if is_case else {}
    shown = masked(document)
    return msgspec.json.encode(shown | kept if kept else shown)


def choose_masking(
    request: Request,
    caller: CurrentCaller,
    mask: Annotated[
        bool, Query(description="Mask passwords, keys and tokens. False is for analysts, and is audited")
    ] = True,
) -> None:
    """The dependency of every route that can show what a host or a sensor said."""
    request.state.masked = mask
    if mask:
        return
    allowed = caller.scope in ANALYSTS
    record_audit(request, caller.name, target_of(request), allowed=allowed, action="reveal")
    if not allowed:
        raise HTTPException(403, f"{caller.name} has the role {caller.scope}; mask=false needs admin or analyst")


class Masking:
    """Masks the JSON of the routes that depend on `choose_masking`. A file to save is its route's own concern."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope.setdefault("state", {})
        held: list[Message] = []

        async def send_masked(message: Message) -> None:
            if message["type"] == "http.response.start" and state.get("masked"):
                headers = MutableHeaders(scope=message)
                if headers.get("content-type") == "application/json" and "content-disposition" not in headers:
                    return held.append(message)
            if not held:
                return await send(message)
            held.append(message)
            if message.get("more_body"):
                return None
            start, *parts = held
            if body := b"".join(part["body"] for part in parts):
                spared = CASE_PROSE if state["caller"].scope in ANALYSTS else ()
                body = await run_in_threadpool(masked_json, body, spared)
                MutableHeaders(scope=start)["content-length"] = str(len(body))
            await send(start)
            return await send({"type": "http.response.body", "body": body})

        await self._app(scope, receive, send_masked)
