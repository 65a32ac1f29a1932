"""What the sensors' records have in common: lenient about form, strict about meaning."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from backtrail_api.fields import TECHNIQUE, nanoseconds, storable
from backtrail_graph.model.five_tuple import canonical_ip
from backtrail_graph.model.types import TIME_MAX
from backtrail_query.alerts.model import End, FlowClue

UNSET = (None, "", "<NA>", "N/A")
_PROTOCOLS = {"6": "tcp", "17": "udp", "1": "icmp", "58": "icmp", "ipv6-icmp": "icmp"}
LONGEST_TEXT = 16_384


def _moment(value: Any) -> int:
    """A date and time, or a count since 1970 in seconds, milliseconds, microseconds or nanoseconds."""
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,19}(\.[0-9]{1,30})?([eE]\+?[0-9]{1,2})?", text):
        return nanoseconds(text[:100])
    # The unit is the one that puts the time before 2262; no two units do so for any date after April 1970.
    count = Decimal(text)
    moment = next((int(count * unit) for unit in (10**9, 10**6, 10**3, 1) if count * unit < TIME_MAX), None)
    if moment is None:
        raise ValueError(f"{text} is after the year 2262")
    return moment


def _text(value: Any) -> Any:
    return storable(value[:LONGEST_TEXT]) if isinstance(value, str) else value


Time = Annotated[int, BeforeValidator(_moment)]
Text = Annotated[str, BeforeValidator(_text)]
Address = Annotated[Text, AfterValidator(canonical_ip)]
Port = Annotated[int, Field(ge=0, le=65535)]
Number = Annotated[int, Field(ge=-(2**63), lt=2**64)]


class Record(BaseModel):
    """Shippers add fields and turn numbers into strings, and sensors print a placeholder for what they lack."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_placeholders(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value not in UNSET} if isinstance(data, dict) else data


def flow(protocol: str | None, source: End, destination: End, community_id: str | None = None) -> FlowClue:
    name = protocol and _PROTOCOLS.get(protocol.lower(), protocol.lower())
    name = None if name == "unknown_transport" else name
    # Port 0 is a sensor's way to say none, and ICMP's type and code stand where the ports would.
    ends = (End(end.ip, end.port or None if name in (None, "tcp", "udp") else None) for end in (source, destination))
    return FlowClue(next(ends), next(ends), name, community_id)


def positive(number: int | None) -> int | None:
    """Sensors print 0 or -1 for a pid or an inode that they do not know."""
    return number if number and number > 0 else None


def techniques_in(tags: Iterable[str]) -> tuple[str, ...]:
    names = (tag.upper().replace("_", ".") for tag in tags)
    return tuple(sorted({name for name in names if re.fullmatch(TECHNIQUE, name)}))
