"""Checked readings of the values that formats share. Nothing that a log holds goes further unchecked."""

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
    """The line is of this format, but cannot be used. The message is the reason, and is the same for its like."""


def integer(value: Any, base: int = 10) -> int:
    number = int(value, base) if isinstance(value, str | bytes) else int(value)
    if not -(2**63) <= number < 2**63:
        raise BadLineError("a number is out of range")
    return number


def identifier(value: Any) -> int | None:
    """A pid, user, group or session, if it is given as a number and is set."""
    if value is None or (isinstance(value, str | bytes) and not value.isdigit()):
        return None
    number = integer(value)
    return None if number in _UNSET else number


def raw(text: Any) -> bytes | None:
    """None for what is absent or empty."""
    return str.encode(text, errors="surrogateescape") if text else None


def word(text: Any) -> str | None:
    return str.strip(text) or None if text else None


def absolute(text: Any) -> bytes | None:
    path = raw(text)
    return path if path and path.startswith(b"/") else None


def folder(path: bytes | None) -> bytes | None:
    """Some sensors end a working directory with a slash."""
    return path.rstrip(b"/") or b"/" if path and path.startswith(b"/") else None


def arguments(values: Any) -> list[bytes] | None:
    return [raw(value) or b"" for value in values] if isinstance(values, list) and values else None


def split_command(command: bytes) -> list[bytes]:
    """For sensors that join arguments with spaces, and put double quotes around any that holds one."""
    if b'"' not in command:
        return command.split()
    words = shlex.shlex(command.decode("latin-1"), posix=True)
    words.whitespace_split, words.commenters, words.quotes, words.escape = True, "", '"', ""
    try:
        return [argument.encode("latin-1") for argument in words]
    except ValueError:
        return command.split()


def moment(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < _LATEST:
        raise BadLineError("the time is out of range")
    return nanoseconds


def decimal_time(text: str | bytes) -> int:
    """Seconds since the epoch, with any number of decimals."""
    seconds, _, fraction = (text if isinstance(text, str) else text.decode()).partition(".")
    return moment(int(seconds) * SECOND + int(fraction[:9].ljust(9, "0")))


def iso_time(text: str) -> int:
    """A time without a zone is UTC."""
    when = datetime.fromisoformat(text).replace(microsecond=0)
    seconds = ((when if when.tzinfo else when.replace(tzinfo=UTC)) - _EPOCH) // timedelta(seconds=1)
    fraction = _FRACTION.search(text)
    return decimal_time(f"{seconds}.{fraction[1] if fraction else 0}")


@lru_cache(maxsize=4096)
def flag_bits(text: str) -> int:
    """Reads `O_WRONLY|O_CREAT` or `0x41`. Names that do not matter here count as 0."""
    parts = [int(p, 16 if "x" in p else 10) if _NUMBER.fullmatch(p) else _SYMBOLS.get(p) for p in text.split("|")]
    if text.startswith("F_") and parts == [None]:
        return -1  # a command of fcntl, where 0 would mean F_DUPFD
    bits = 0
    for part in parts:
        bits |= part or 0
    return bits


def address(ip: Any, port: Any = None) -> Address | None:
    """None unless `ip` is an address."""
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
    """The rows of a table in which several names, given with spaces between them, mean the same."""
    return dict.fromkeys(names.split(), value)


def dig(document: Any, *keys: str) -> Any:
    """The value at a path of keys, or None."""
    for key in keys:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document
