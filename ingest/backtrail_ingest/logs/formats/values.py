"""Parses and validates the values that several formats share."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, AnyStr, TypeVar

from backtrail_graph.model.five_tuple import canonical_ip
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs import calls
from backtrail_ingest.logs.calls import Address

Document = dict[str, Any]
Value = TypeVar("Value")

_UNSET = (-1, 2**32 - 1)
_LATEST = 2**62 - 2**56  # the year 2113, which leaves room for what ordering adds
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"[.,](\d+)")
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)", re.ASCII)
_SYMBOLS = {name: value for name, value in vars(calls).items() if name.isupper() and isinstance(value, int)} | {
    "FD_CLOEXEC": 1,
    "SOCK_CLOEXEC": calls.O_CLOEXEC,
    "MAP_SHARED_VALIDATE": calls.MAP_SHARED,
    "AF_LOCAL": calls.AF_UNIX,
    "local": calls.AF_UNIX,
    "inet": calls.AF_INET,
    "inet6": calls.AF_INET6,
}


class BadLineError(ValueError):
    """A line is of this format but unusable. The report groups lines by the message, so it quotes no input."""


def integer(value: Any, base: int = 10) -> int:
    number = int(value, base) if isinstance(value, str | bytes) else int(value)
    if not -(2**63) <= number < 2**63:
        raise BadLineError("a number is out of range")
    return number


def identifier(value: Any) -> int | None:
    """Parses a pid, uid, gid or session id. Returns None if it is unset or is not a number."""
    if value is None or (isinstance(value, str | bytes) and not value.isdigit()):
        return None
    number = integer(value)
    return None if number in _UNSET else number


def as_bytes(text: Any) -> bytes | None:
    """Encodes text from JSON, and returns None if it is absent or empty."""
    return str.encode(text, errors="surrogateescape") if text else None


def as_text(text: Any) -> str | None:
    """Strips text from JSON, and returns None if it is absent or empty."""
    return str.strip(text) or None if text else None


def absolute_path(text: Any) -> bytes | None:
    path = as_bytes(text)
    return path if path and path.startswith(b"/") else None


def working_directory(path: bytes | None) -> bytes | None:
    """Returns an absolute path without the trailing slash that some sensors add."""
    return path.rstrip(b"/") or b"/" if path and path.startswith(b"/") else None


def arguments(values: Any) -> list[bytes] | None:
    return [as_bytes(value) or b"" for value in values] if isinstance(values, list) and values else None


def split_command(command: bytes) -> list[bytes]:
    """Splits a command whose sensor joined the arguments with spaces and double-quoted any that holds one."""
    if b'"' not in command:
        return command.split()
    words = shlex.shlex(command.decode("latin-1"), posix=True)
    words.whitespace_split, words.commenters, words.quotes, words.escape = True, "", '"', ""
    try:
        return [argument.encode("latin-1") for argument in words]
    except ValueError:
        return command.split()


def checked_time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < _LATEST:
        raise BadLineError("the time is out of range")
    return nanoseconds


def decimal_time(text: str | bytes) -> int:
    """Converts seconds since the epoch, with any number of decimals, to nanoseconds."""
    seconds, _, fraction = (text if isinstance(text, str) else text.decode()).partition(".")
    return checked_time(int(seconds) * SECOND + int(fraction[:9].ljust(9, "0")))


def iso_time(text: str) -> int:
    """Converts an ISO 8601 time to nanoseconds since the epoch. A time without a zone is taken as UTC."""
    when = datetime.fromisoformat(text).replace(microsecond=0)
    seconds = ((when if when.tzinfo else when.replace(tzinfo=UTC)) - _EPOCH) // timedelta(seconds=1)
    fraction = _FRACTION.search(text)
    return decimal_time(f"{seconds}.{fraction[1] if fraction else 0}")


@lru_cache(maxsize=4096)
def flag_bits(text: str) -> int:
    """Parses `O_WRONLY|O_CREAT` or `0x41`. Names that the importer has no use for count as 0."""
    parts = [int(p, 16 if "x" in p else 10) if _NUMBER.fullmatch(p) else _SYMBOLS.get(p) for p in text.split("|")]
    if text.startswith("F_") and parts == [None]:
        return -1  # a command of fcntl, where 0 would mean F_DUPFD
    bits = 0
    for part in parts:
        bits |= part or 0
    return bits


def address(ip: Any, port: Any = None) -> Address | None:
    """Returns the canonical address and port, or None if `ip` is not an IP address."""
    try:
        canonical = canonical_ip(str(ip))
    except ValueError:
        return None
    number = identifier(port)
    if number is not None and not 0 <= number < 2**16:
        raise BadLineError("a port is out of range")
    return Address(canonical, number)


def protocol_of(family: int, kind: int) -> str | None:
    if family == calls.AF_UNIX:
        return "unix"
    if family in (calls.AF_INET, calls.AF_INET6):
        return {calls.SOCK_STREAM: "tcp", calls.SOCK_DGRAM: "udp"}.get(kind & 0xF)
    return None


def each(names: AnyStr, value: Value) -> dict[AnyStr, Value]:
    """Returns a dictionary that maps each of the space-separated names to `value`."""
    return dict.fromkeys(names.split(), value)


def dig(document: Any, *keys: str) -> Any:
    """Returns the value at a path of keys in nested objects, or None."""
    for key in keys:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document
