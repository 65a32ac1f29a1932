"""Field types that the JSON of alerts, cases and accounts has in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.times import format_time, parse_time

TECHNIQUE = r"^T[0-9]{4}(\.[0-9]{3})?$"
"""An ATT&CK id."""

NAME = r"^[A-Za-z0-9][A-Za-z0-9._@+-]*$"
"""The name of an account or a token."""

LOCAL_LINK = r"^/([^/\\\s]\S*)?$"
"""A path and query that no browser takes for another site's address."""


def storable(text: str) -> str:
    """Spells out NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot hold."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", r"\x00")


def nanoseconds(text: str) -> int:
    """`parse_time` for a validator, so that the error names the field."""
    try:
        return parse_time(text)
    except BadInputError as error:
        raise ValueError(str(error)) from None


def time_or_none(moment: int | None) -> str | None:
    return None if moment is None else format_time(moment)


Line = Annotated[str, Field(min_length=1, max_length=300), AfterValidator(storable)]
Prose = Annotated[str, Field(max_length=100_000), AfterValidator(storable)]
Moment = Annotated[
    str, Field(examples=["2026-01-21T10:34:02Z"]), AfterValidator(lambda text: format_time(nanoseconds(text)))
]
Serial = Annotated[int, Field(ge=1, le=2**31 - 1)]


class Body(BaseModel):
    """A request's JSON. A misspelt field is an error, not a change that silently fails to happen."""

    model_config = ConfigDict(extra="forbid")
