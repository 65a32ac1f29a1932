"""The opaque text with which a client asks for the next page."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TypeVar

import msgspec

from backtrail_graph.errors import BadInputError

Position = TypeVar("Position")


def write_cursor(position: object) -> str | None:
    return None if position is None else urlsafe_b64encode(msgspec.msgpack.encode(position)).decode()


def read_cursor(cursor: str | None, kind: type[Position]) -> Position | None:
    try:
        return msgspec.msgpack.decode(urlsafe_b64decode(cursor), type=kind) if cursor else None
    except (ValueError, msgspec.DecodeError):
        raise BadInputError("the cursor is not one that an earlier page gave") from None
