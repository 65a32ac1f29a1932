"""Passes a list or a record to SQLite as one parameter."""

import msgspec

ANY_OF = "IN (SELECT value FROM json_each(?))"
"""Compares with a list of any length, passed as one parameter by `as_json`."""


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
