"""What `ausearch -i` prints: audit records with local dates, names for numbers, and no quotes."""

import errno
import re
import signal
import stat

from backtrail_ingest.logs.audit import records
from backtrail_ingest.logs.audit.event import AuditEvent, PathRecord
from backtrail_ingest.logs.audit.records import Fields, Reader
from backtrail_ingest.logs.audit.syscalls import UNKNOWN
from backtrail_ingest.logs.calls import AT_FDCWD, MILLISECOND, Actor, Ends
from backtrail_ingest.logs.formats.audit import AuditRecords, host_before, is_of_auditd
from backtrail_ingest.logs.formats.values import BadLineError, address, flag_bits, integer

_HEAD = re.compile(
    rb"type=(\w+|UNKNOWN\[\d+\]) msg=audit\((\d{1,4})[/.-](\d\d?)[/.-](\d{1,4})\.? (\d\d:\d\d:\d\d)\.(\d{3}):(\d+)\) ?:"
)
_KEY = re.compile(rb"(?:^|[ '(])([a-z][a-z0-9_-]{0,30})=")
_CALLER = re.compile(rb" comm=(.*?) exe=(.*?)(?: subj=| key=|\s*$)")
_COMMAND = re.compile(rb" cmd=(.*?) (?:exe=\S+ )?terminal=\S+ res=")  # it may itself hold `key=`
_RULE_KEY = re.compile(rb" key=(\S+)")
_ITEM = re.compile(
    rb" *item=(\d+) name=(.*?)(?: inode=(\d+) dev=(\S+) mode=(\S+) ouid=.*?)?(?: (?:name|obj)type=([A-Z]+).*)?"
)
_ARGUMENT = re.compile(rb" a(\d{1,9})(?:\[(\d{1,9})\]|(_len))?=")
_IP = re.compile(rb"(?:laddr=|host:)(\S+) (?:lport=|serv:)(\d+)")
_UNIX = re.compile(rb"(?:fam=local|^ *saddr=local)(?: path=(.*?) ?\}| (/.*?) *$)?")
_UNNAMED = re.compile(rb"unknown\((\d+)\)")
_USERS = (b"uid", b"euid", b"gid", b"egid", b"auid")
_TYPES = {
    b"file": stat.S_IFREG,
    b"dir": stat.S_IFDIR,
    b"character": stat.S_IFCHR,
    b"block": stat.S_IFBLK,
    b"fifo": stat.S_IFIFO,
    b"link": stat.S_IFLNK,
    b"socket": stat.S_IFSOCK,
}
_SPECIAL_BITS = {b"suid": stat.S_ISUID, b"sgid": stat.S_ISGID, b"sticky": stat.S_ISVTX}
_NAMED = {b"AT_FDCWD": AT_FDCWD, b"EXIT_FAILURE": 1} | {n.name.encode(): int(n) for n in signal.Signals}
_LONGEST_RECORD = 2**14


class Ausearch(AuditRecords):
    name = "ausearch"
    title = "ausearch -i"

    _day_first = False

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        head = _HEAD.search(line)
        if not head:
            return False
        kind, body = head[1], line[head.end() :]
        if len(body) > _LONGEST_RECORD and kind != b"EXECVE":
            raise BadLineError("a record is longer than the kernel writes")
        if not is_of_auditd(kind):
            time = self._time(head[2], head[3], head[4], head[5]) + int(head[6]) * MILLISECOND
            event = self.event(time, int(head[7]), host_before(line, head.start()) or host, number)
            if reader := _READERS.get(kind):
                reader(event, body)
            else:
                command = {b"cmd": found[1]} if (found := _COMMAND.search(body)) else {}
                records.read_other(event, kind, _fields(body) | command, _actor, records.literal)
        return True

    def _time(self, first: bytes, second: bytes, third: bytes, clock: bytes) -> int:
        """Parses a local time, whose date is in the order of the locale in which ausearch ran."""
        time_of_day = map(int, clock.split(b":"))
        if len(first) == 4:
            return self.clock.local(int(first), int(second), int(third), *time_of_day)
        self._day_first |= self.options.day_first or int(first) > 12
        day, month = (int(first), int(second)) if self._day_first else (int(second), int(first))
        if not self._day_first and day <= 12 and day != month:
            self.report.warn("dates such as 03/04/25 were read with the month first; --day-first reads the day first")
        year = int(third)
        return self.clock.local(year if year > 99 else year + (1900 if year >= 69 else 2000), month, day, *time_of_day)


def _fields(body: bytes) -> Fields:
    """Splits a record into fields. Values are unquoted, so each runs up to the next key."""
    _, *parts = _KEY.split(body)
    return {key: value.strip(b"' ") for key, value in reversed(list(zip(parts[::2], parts[1::2], strict=True)))}


def _actor(fields: Fields) -> Actor:
    user = fields.get(b"uid", b"")
    numbers = {
        key: b"0" if fields.get(key) == b"root" else _UNNAMED.sub(rb"\1", fields.get(key, b"")) for key in _USERS
    }
    named = {b"UID": user} if user != b"unset" and (user == b"root" or not numbers[b"uid"].isdigit()) else {}
    return records.actor_of(fields | numbers | named, records.literal)


def _number(value: bytes) -> int:
    if value in _NAMED:
        return _NAMED[value]
    if re.fullmatch(rb"0[0-7]+", value):
        return int(value, 8)
    return flag_bits(value.decode("latin-1"))


def _result(value: bytes) -> int:
    name = value.partition(b"(")[0].decode("latin-1")
    return -getattr(errno, name, 1) if name.startswith("E") else integer(name) if name[-1:].isdigit() else -1


def _read_syscall(event: AuditEvent, body: bytes) -> None:
    caller = _CALLER.search(body)
    if not caller:
        raise BadLineError("a SYSCALL record is malformed or cut short")
    fields = _fields(body[: caller.start()]) | {b"comm": caller[1], b"exe": caller[2]}
    fields[b"key"] = b"\x01".join(_RULE_KEY.findall(body, caller.end(2)))
    name, _, inner = fields[b"syscall"].decode().rstrip(")").partition("(")
    event.args = [_number(fields[b"a%d" % index]) for index in range(4)]
    name = inner if name == "socketcall" else name
    event.actor, event.arch = _actor(fields), fields[b"arch"].decode()
    event.syscall = UNKNOWN if name.startswith("unknown") else name
    if b"exit" in fields:
        result = _result(fields[b"exit"])
        event.result = result if fields.get(b"success") == b"yes" else -abs(result) or -1


def mode_of(text: bytes) -> int:
    """Reads `file,suid,755`."""
    kind, *parts = text.split(b",")
    bits = (_SPECIAL_BITS.get(part) or int(part, 8) & 0o7777 for part in parts)
    return _TYPES.get(kind.strip(), 0) | sum(bits)


def _read_path(event: AuditEvent, body: bytes) -> None:
    found = _ITEM.fullmatch(body.rstrip())
    if not found:
        raise BadLineError("a PATH record is malformed or cut short")
    index, name, inode, device, mode, role = found.groups()
    file = (device.decode(), int(inode) % 2**63) if inode else None
    event.add_path(
        int(index), PathRecord(records.literal(name), file, mode_of(mode) if mode else None, (role or b"").decode())
    )


def _read_execve(event: AuditEvent, body: bytes) -> None:
    """Reads arguments. One may itself hold ` a1=`, so a key counts only if it follows the previous key's number."""
    argv = event.argv = event.argv or {}
    if argc := re.match(rb" *argc=(\d+)", body):
        event.argc = int(argc[1])
    keys: list[tuple[tuple[int, int], re.Match[bytes]]] = []
    for key in _ARGUMENT.finditer(body):
        place = int(key[1]), -1 if key[3] else int(key[2] or 0)
        in_range = event.argc is None or place[0] < event.argc
        if not keys or (in_range and keys[-1][0] < place and place[0] <= keys[-1][0][0] + 2):
            keys.append((place, key))
    ends = [key.start() for _, key in keys[1:]] + [
        len(body.removesuffix(b" ") if keys and keys[-1][1][2] else body.rstrip())
    ]
    for (place, key), end in zip(keys, ends, strict=False):
        if not key[3]:
            argv[place] = body[key.end() : end]


def _only_value(body: bytes) -> bytes | None:
    return records.literal(body.partition(b"=")[2].rstrip())


def _read_cwd(event: AuditEvent, body: bytes) -> None:
    event.cwd = _only_value(body)


def _read_title(event: AuditEvent, body: bytes) -> None:
    event.title = (_only_value(body) or b"").split() or None


def ends_of(text: bytes) -> Ends | None:
    """Reads `{ saddr_fam=inet laddr=… lport=… }`, or the `inet host:… serv:…` of older versions."""
    if unix := _UNIX.search(text):
        return Ends("unix", path=unix[1] or unix[2] or None)
    ip = _IP.search(text)
    return Ends(remote=address(ip[1].decode("latin-1"), ip[2])) if ip else None


def _read_sockaddr(event: AuditEvent, body: bytes) -> None:
    event.sockaddr = ends_of(body)


def _read_openat2(event: AuditEvent, body: bytes) -> None:
    event.open_flags = _number(_fields(body)[b"oflag"])


def _read_socketcall(event: AuditEvent, body: bytes) -> None:
    fields = _fields(body)
    event.socketcall = [_number(fields.get(b"a%d" % index, b"0")) for index in range(4)]


_READERS: dict[bytes, Reader] = records.READERS | {
    b"SYSCALL": _read_syscall,
    b"PATH": _read_path,
    b"EXECVE": _read_execve,
    b"CWD": _read_cwd,
    b"PROCTITLE": _read_title,
    b"SOCKADDR": _read_sockaddr,
    b"OPENAT2": _read_openat2,
    b"SOCKETCALL": _read_socketcall,
}
