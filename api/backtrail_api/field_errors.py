"""Words pydantic's validation errors as sentences that a form can show beside its fields."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from backtrail_api.database.pagination import CURSOR
from backtrail_api.fields import LOCAL_LINK, NAME, TECHNIQUE, storable

_SENTENCES = {
    "missing": "This is required.",
    "extra_forbidden": "There is no such field.",
    "string_too_short": "Use at least {min_length:,} characters.",
    "string_too_long": "Use at most {max_length:,} characters.",
    "too_long": "Give at most {max_length:,} of these.",
    "greater_than_equal": "Give a number of at least {ge:,}.",
    "less_than_equal": "Give a number of at most {le:,}.",
    "int_parsing": "Give a whole number.",
    "int_from_float": "Give a whole number.",
    "literal_error": "Choose {expected}.",
    "enum": "Choose {expected}.",
    "url_parsing": "Give a whole address, such as https://example.org/hook.",
    "url_scheme": "Give an address that begins with http:// or https://.",
    "json_invalid": "The body is not valid JSON.",
}
_PATTERNS = {
    NAME: "Use only letters, digits and . _ @ + -, and begin with a letter or a digit.",
    TECHNIQUE: "Give an ATT&CK id, such as T1059 or T1505.003.",
    LOCAL_LINK: "Give a path on this server.",
    CURSOR: "Give the next_cursor of the previous page.",
}


class FieldError(BaseModel):
    field: str = Field(description="Its name, with dots if it is nested; empty for the request as a whole")
    message: str


def field_error(fault: Mapping[str, Any]) -> FieldError:
    _, *path = fault["loc"]  # the first part is `body`, `query` or `path`
    return FieldError(field=storable(".".join(map(str, path))), message=storable(_sentence(fault)))


def _sentence(fault: Mapping[str, Any]) -> str:
    context = fault.get("ctx", {})
    if context.get("pattern") in _PATTERNS:
        return _PATTERNS[context["pattern"]]
    if context.get("min_length") == 1:
        return _SENTENCES["missing"]
    if fault["type"] in _SENTENCES:
        return _SENTENCES[fault["type"]].format(**context)
    message: str = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    return f"{message[:1].upper()}{message[1:]}."
