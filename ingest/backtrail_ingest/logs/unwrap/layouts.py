"""Finds a machine's name and time zone in the files that a copy of its disk, UAC or sosreport brings."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from io import BytesIO
from struct import error as StructError
from typing import NamedTuple
from zoneinfo import ZoneInfo

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.unwrap.archives import Member

_ZONE_FILE = b"TZif"
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?([0-5]\d)?")
_NAME = r"([A-Za-z0-9][\w.-]{0,252})"
_ONLY_NAME = rf"(?m)\A(?:\s*#.*\n)*\s*{_NAME}\s*$"
_TIMEDATECTL = r"Time ?zone: (\S+)"
NO_NAMES = ("localhost", "localhost.localdomain", "unknown")


class _Place(NamedTuple):
    """A file that tells a fact, by its path below the machine's folder."""

    fact: str
    path: str
    content: str


# Where two places tell one fact, the first counts.
_PLACES = [
    _Place("host", r"etc/hostname", _ONLY_NAME),
    _Place("host", r"proc/sys/kernel/hostname", _ONLY_NAME),
    _Place("host", r"sos_commands/(?:host|general)/hostname", _ONLY_NAME),
    _Place("host", r"live_response/\w+/hostname\.txt", _ONLY_NAME),
    _Place("host", r"etc/sysconfig/network", rf"(?m)^HOSTNAME=\"?{_NAME}"),
    _Place("host", r"(?:live_response/\w+|sos_commands/kernel)/uname_-a(?:\.txt)?", rf"\ALinux {_NAME}"),
    _Place("host", r"uac\.log", rf"Hostname: {_NAME}"),
    _Place("host", r"hostname(?:\.txt)?", _ONLY_NAME),
    _Place("zone", r"etc/localtime", r"zoneinfo/(?:posix/|right/)?(\S+)"),
    _Place("zone", r"(?:live_response|sos_commands)/\w+/timedatectl[\w.-]*", _TIMEDATECTL),
    _Place("zone", r"etc/timezone", r"(?m)^\s*([\w/+-]+)\s*$"),
    _Place("zone", r"etc/sysconfig/clock", r"(?m)^ZONE=\"?([\w/+-]+)"),
    _Place("zone", r"date", _TIMEDATECTL),
    _Place("zone", r"uac\.log", r"\d\d:\d\d:\d\d ([+-]\d{4}) "),
    _Place("zone", r"(?:live_response/\w+/|sos_commands/\w+/)?date(?:\.txt)?", r" (UTC|[+-]\d\d(?:\d\d)?)\b"),
]
_PATHS = [re.compile(rf"(?:^|/)(?:\[root\]/)?{place.path}\Z") for place in _PLACES]
_ANY_PATH = re.compile("|".join(f"/{place.path}\\Z" for place in _PLACES))
_BUNDLE_NAME = re.compile(rf"(?:^|/)(?:uac-{_NAME}-linux-\d{{14}}|sosreport-{_NAME}-\d{{4}}-\d\d-\d\d-[a-z]{{7}})[./]")


class _ZoneFile(BytesIO):
    """Fails at its end, where `zoneinfo` would wait forever for the newline that a damaged file lacks."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size is not None and len(data) < size:
            raise ValueError("the zone file is cut short")
        return data


def parse_zone(name: str) -> tzinfo:
    """Parses a zone's name, an offset such as +05:30, or a zone file in hex."""
    with suppress(ValueError, KeyError, OSError, StructError, AssertionError, IndexError, OverflowError):
        if offset := _OFFSET.fullmatch(name):
            distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-distance if offset[1] == "-" else distance)
        if name.startswith(_ZONE_FILE.hex()):
            zone = ZoneInfo.from_file(_ZoneFile(bytes.fromhex(name)))
            datetime.fromtimestamp(2**31, zone)  # its rules are checked only when they are used
            return zone
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name)
    raise BadInputError(f"{name[:60]!r} is not a time zone; write one such as Europe/Berlin, UTC or +05:30")


class Machines:
    """What the files of one import say of the machines that they came from, by each machine's folder."""

    def __init__(self) -> None:
        self._facts: dict[tuple[str, str], tuple[int, str]] = {}

    def learn(self, member: Member) -> bool:
        """Notes what a file says, and returns whether it is one of those that describe a machine."""
        if not _ANY_PATH.search("/" + member.path):
            return False
        text, folder = member.link or member.head.decode(errors="replace"), None
        for rank, (place, pattern) in enumerate(zip(_PLACES, _PATHS, strict=True)):
            if not (path := pattern.search(member.path)):
                continue
            folder = member.path[: path.start()] if folder is None else folder
            if place.fact == "zone" and member.head.startswith(_ZONE_FILE):
                self._note(folder, place.fact, rank, member.head.hex())
            elif found := re.search(place.content, text):
                self._note(folder, place.fact, rank, found[1])
        return folder is not None

    def _note(self, folder: str, fact: str, rank: int, value: str) -> None:
        with suppress(BadInputError):
            if parse_zone(value) if fact == "zone" else value not in NO_NAMES:
                self._facts[folder, fact] = min(self._facts.get((folder, fact), (rank, value)), (rank, value))

    def host(self, path: str) -> str | None:
        named = _BUNDLE_NAME.search(path)
        return self._nearest(path, "host") or (named and (named[1] or named[2])) or None

    def zone(self, path: str) -> str | None:
        return self._nearest(path, "zone")

    def _nearest(self, path: str, fact: str) -> str | None:
        return next((self._facts[at, fact][1] for at in folders_above(path) if (at, fact) in self._facts), None)


def folders_above(path: str) -> list[str]:
    """Returns the folders that hold a path, the nearest first and the empty path last."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, -1, -1)]
