"""The sign-in records of wtmp and btmp. A binary file is first turned into the lines that `utmpdump` prints."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BufferedReader
from ipaddress import ip_address
from itertools import islice
from struct import Struct
from typing import NamedTuple

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.records import Boot, SignIn, SignOut
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import BadLineError, address, iso_time
from backtrail_ingest.logs.unwrap.prefixes import ENGLISH_MONTHS

# glibc's `struct utmp`. x86-64 and 32-bit machines have 32-bit times in it, and arm64 and s390x 64-bit ones.
_LAYOUTS = tuple(
    Struct(f"{order}h2xi32s4s32s256s4x{times}16s{padding}x")
    for order in "<>"
    for times, padding in (("4xII", 20), ("8xqq", 24))
)
_EMPTY, _BOOT_TIME, _LOGIN_PROCESS, _USER_PROCESS, _DEAD_PROCESS, _ACCOUNTING = 0, 2, 6, 7, 8, 9
_SAMPLE = 8  # records
_UNPRINTABLE = re.compile(rb"[^ -~]|[\[\]]")
_LINE = re.compile(
    rb"\[(\d)\] \[(\d{1,10})\] \[[^\]]*\] \[([^\]]*)\] \[([^\]]*)\] \[([^\]]*)\] \[([^\]]*)\]"
    rb" \[(\d{4}-[\d:T,.+-]+|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d [\d:]{8} \d{4}[\w +-]*)\]"
)
_MALFORMED = b"[?] a record that is malformed or cut short"
_DISPLAY = re.compile(r":\d.*|tmux\(.*|login screen|.*:S\.\d+")  # of a terminal that a local program opened


class _Entry(NamedTuple):
    type: int
    pid: int
    terminal: bytes
    id: bytes
    account: bytes
    peer_name: bytes
    seconds: int
    micros: int
    peer: bytes

    @property
    def is_sound(self) -> bool:
        return (
            0 <= self.type <= _ACCOUNTING and self.pid >= 0 and 0 <= self.seconds < 2**32 and 0 <= self.micros < 10**6
        )


class Wtmp(Format):
    name = "wtmp"
    title = "wtmp and btmp"

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if line == _MALFORMED:
            raise BadLineError("a sign-in record is malformed or cut short")
        found = _LINE.fullmatch(line.strip())
        if not found:
            return False
        kind, pid = int(found[1]), int(found[2]) or None
        account, terminal, peer_name, peer, stamp = (field.strip() for field in found.groups()[2:])
        place = self._time(stamp), host, f"{self.file}:{number}"
        # In wtmp, getty's records have the type of a failure and the account LOGIN.
        failed = "btmp" in self.file or (kind == _LOGIN_PROCESS and account not in (b"LOGIN", b""))
        if kind == _EMPTY and not place[0]:
            self.report.warn(f"{self.file} has records of zeros, which is how some tools wipe a sign-in")
        elif kind == _BOOT_TIME:
            self.entries.append(Boot(*place))
        elif kind == _DEAD_PROCESS:
            self.entries.append(SignOut(*place, pid, terminal or None))
        elif (failed or kind == _USER_PROCESS) and not _DISPLAY.fullmatch(name := decode_escaped(peer_name)):
            sign_in = SignIn(*place, b"sshd" if name else b"login", pid, account, failed=failed, secondary=not failed)
            sign_in.peer = address(name) or (address(peer.decode()) if name and peer != b"0.0.0.0" else None)
            sign_in.peer_name = None if sign_in.peer else name or None
            sign_in.terminal = None if terminal.partition(b":")[0] == b"ssh" else terminal or None
            self.entries.append(sign_in)
        return True

    def _time(self, stamp: bytes) -> int:
        """Before util-linux 2.28, utmpdump printed local times."""
        if stamp[:1].isdigit():
            return iso_time(stamp.decode())
        _, month, day, time, year, *zone = stamp.decode().split()
        wall = iso_time(f"{year}-{ENGLISH_MONTHS.index(month.encode()) + 1:02}-{int(day):02}T{time}")
        return wall if zone in (["UTC"], ["GMT"]) else self.clock.from_wall(wall)


def is_binary(head: bytes, path: str) -> bool:
    return _layout_of(head) is not None


def dumped_lines(stream: BufferedReader) -> Iterator[bytes]:
    """Yields a line for each record of a binary file."""
    layout = _layout_of(stream.peek()) or _LAYOUTS[0]
    while raw := stream.read(layout.size):
        entry = _Entry(*layout.unpack(raw)) if len(raw) == layout.size else None
        yield _dumped(entry) if entry and entry.is_sound else _MALFORMED


def _layout_of(head: bytes) -> Struct | None:
    """Returns the layout in which most of the first records that were not wiped make sense."""
    for layout in _LAYOUTS:
        entries = map(_Entry._make, layout.iter_unpack(head[: len(head) - len(head) % layout.size]))
        sample = list(islice((entry for entry in entries if entry.type or entry.seconds), _SAMPLE))
        if sum(bool(entry.is_sound and entry.type and entry.seconds) for entry in sample) > len(sample) * 0.7:
            return layout
    return None


def boot_line(micros: int) -> bytes:
    return _line_at(micros, _BOOT_TIME, b"~", b"reboot", b"")


def session_lines(login: int, logout: int | None, terminal: bytes, account: bytes, peer: bytes) -> Iterator[bytes]:
    """Yields the records that wtmp would have of a session. Its times are in microseconds."""
    yield _line_at(login, _USER_PROCESS, terminal, account, peer)
    if logout:
        yield _line_at(logout, _DEAD_PROCESS, terminal, b"", b"")


def _line_at(micros: int, kind: int, terminal: bytes, account: bytes, peer: bytes) -> bytes:
    entry = _Entry(kind, 0, terminal, b"", account, peer, *divmod(micros, 10**6), bytes(16))
    return _dumped(entry) if entry.is_sound else _MALFORMED


def _dumped(entry: _Entry) -> bytes:
    texts = (entry.id, entry.account, entry.terminal, entry.peer_name)
    padded = (
        _UNPRINTABLE.sub(b"?", text.partition(b"\0")[0]).decode().ljust(width)
        for text, width in zip(texts, (4, 8, 12, 20), strict=True)
    )
    peer = ip_address(entry.peer if any(entry.peer[4:]) else entry.peer[:4])
    when = f"{datetime.fromtimestamp(entry.seconds, UTC):%Y-%m-%dT%H:%M:%S},{entry.micros:06}+00:00"
    return " ".join(f"[{it}]" for it in (entry.type, f"{entry.pid:05}", *padded, f"{peer!s:15}", when)).encode()
