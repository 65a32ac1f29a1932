"""Parses each type of raw audit record into its event. Record bodies repeat often, so results are cached."""

import re
from binascii import unhexlify
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from backtrail_ingest.logs.audit.event import AuditEvent, Message, PathRecord
from backtrail_ingest.logs.audit.syscalls import architecture, syscall_name
from backtrail_ingest.logs.calls import Actor
from backtrail_ingest.logs.formats.values import BadLineError, address, identifier, integer

Fields = dict[bytes, bytes]
Reader = Callable[[AuditEvent, bytes], None]

_FIELD = re.compile(rb"""(?<![\w-])([a-zA-Z][\w-]*+)=("[^"]*"|[^\s'"\x1d]*+)""")
_SYSCALL = re.compile(
    rb' +arch=(\w+ syscall=-?\d+) (?:per=\w+ )?(?:success="?(\w)\w*"? exit=(-?\d+) )?'
    rb"a0=(\w+) a1=(\w+) a2=(\w+) a3=(\w+) items=\d+ (.*)"
)
_PIDS = re.compile(rb"ppid=(\d{1,9}) pid=(\d{1,9}) ")
# A syslog daemon escapes or drops the character that stands before the fields that auditd adds.
_BARE_KEY = re.compile(rb"( key=(?:\(null\)|[0-9A-F]+))(?:#035)?(?=ARCH=)")
_ITEM = re.compile(
    rb' +item=(\d+) name=("[^"]*"|\(null\)|[0-9A-Fa-f]+(?= ))(?: inode=(\d+) dev="?([\w:]+)"? mode=(\d+) )?'
)
_ROLE = re.compile(rb'type="?(NORMAL|PARENT|CREATE|DELETE|UNKNOWN)')
_ARGUMENT = re.compile(rb' a(\d+)(?:\[(\d+)\])?=(?:"([^"]*)"|([^\s"]+))')
_ARGC = re.compile(rb" *argc=(\d+)")
_HEX = re.compile(rb"(?:[0-9A-Fa-f]{2})*+")
_CREDENTIALS = (b"uid", b"euid", b"gid", b"egid", b"auid", b"ses")


def fields_of(body: bytes) -> Fields:
    """Returns a record's fields. Of a repeated key the first counts, as the kernel's fields precede the sender's."""
    return dict(reversed(_FIELD.findall(body)))


def text(value: bytes | None) -> bytes | None:
    """Decodes a string field: a quoted value is literal, and a bare one is hex."""
    if not value or value in (b"(null)", b"?"):
        return None
    if value.startswith(b'"'):
        return value[1:-1]
    try:
        return unhexlify(value)
    except ValueError:
        return value


def literal(value: bytes | None) -> bytes | None:
    """Reads a string field that another tool has already decoded."""
    return None if value in (None, b"", b"(null)", b"?") else value


def program(path: bytes | None) -> bytes | None:
    """Returns the path without the suffix that the kernel adds when the file has been deleted."""
    return path and path.removesuffix(b" (deleted)")


def actor_of(fields: Fields, decode: Callable[[bytes | None], bytes | None] = text) -> Actor:
    uid, euid, gid, egid, login_uid, session = (identifier(fields.get(key)) for key in _CREDENTIALS)
    exe, comm, user = (decode(fields.get(key)) for key in (b"exe", b"comm", b"UID"))
    pid, ppid = integer(fields[b"pid"]), identifier(fields.get(b"ppid"))
    key = decode(fields.get(b"key"))
    return Actor(pid, ppid, program(exe), comm, uid, euid, gid, egid, user, login_uid, session, key=key)


def message_of(fields: Fields, decode: Callable[[bytes | None], bytes | None] = text) -> Message:
    """Reads the fields that programs put in their own records."""
    remote, local = (
        address(fields.get(ip, b"").rstrip(b",").decode("latin-1"), fields.get(port))
        for ip, port in ((b"addr", b"rport"), (b"laddr", b"lport"))
    )
    succeeded = not fields.get(b"res", b"").strip(b'"').startswith((b"fail", b"no", b"0"))
    account, command = decode(fields.get(b"acct")), decode(fields.get(b"cmd"))
    account = None if account == b"?" else account
    return Message(fields.get(b"op", b""), succeeded, account, command, remote, local, fields.get(b"terminal"))


def read_other(
    event: AuditEvent,
    kind: bytes,
    fields: Fields,
    actor: Callable[[Fields], Actor] = actor_of,
    decode: Callable[[bytes | None], bytes | None] = text,
) -> None:
    """Reads a record that is not about a system call, such as a message from sshd or a denial."""
    event.kind = event.kind or kind.decode()
    # A watch that follows its file to a new inode is an `updated_rules`, and changes no rule.
    event.changes_rules |= kind == b"CONFIG_CHANGE" and fields.get(b"op", b"").strip(b'"').startswith(
        (b"add", b"remove")
    )
    if event.actor is None and identifier(fields.get(b"pid")):
        event.actor = actor(fields)
        event.cwd = event.cwd or decode(fields.get(b"cwd"))
        event.message = message_of(fields, decode)


def read_raw_other(event: AuditEvent, kind: bytes, body: bytes) -> None:
    # Old kernels write `old auid=1 new auid=2` in a LOGIN record.
    read_other(event, kind, fields_of(body.replace(b" old ", b" old-")))


def _read_syscall(event: AuditEvent, body: bytes) -> None:
    found = _SYSCALL.match(body)
    if not found:
        raise BadLineError("a SYSCALL record is malformed or cut short")
    call, success, result, a0, a1, a2, a3, caller = found.groups()
    event.args = [int(a0, 16), int(a1, 16), int(a2, 16), int(a3, 16)]
    event.actor = _caller(caller)
    event.arch, event.syscall = _call(call)
    if result:
        event.result = int(result) % 2**63 if success == b"y" else -abs(int(result)) or -1


@lru_cache(maxsize=4096)
def _call(fields: bytes) -> tuple[str | None, str]:
    code, _, number = fields.partition(b" syscall=")
    arch = architecture(int(code, 16))
    return arch, syscall_name(arch, int(number))


@lru_cache(maxsize=4096)
def _caller(body: bytes) -> Actor:
    """Returns the process that the end of a SYSCALL record describes."""
    if pids := _PIDS.match(body):  # processes differ mostly in their pids, so the rest is cached apart
        return replace(_parse_caller(b"pid=0 " + body[pids.end() :]), pid=int(pids[2]), ppid=int(pids[1]))
    return _parse_caller(body)


@lru_cache(maxsize=4096)
def _parse_caller(body: bytes) -> Actor:
    fields = fields_of(_BARE_KEY.sub(rb"\1 ", body))
    if b"pid" not in fields or not fields.get(b"exe"):
        raise BadLineError("a SYSCALL record is malformed or cut short")
    return actor_of(fields)


def _read_path(event: AuditEvent, body: bytes) -> None:
    index, item = _item(body)
    if event.items is None:
        event.items = {index: item}
    else:
        event.items[index] = item


@lru_cache(maxsize=2**14)
def _item(body: bytes) -> tuple[int, PathRecord]:
    found = _ITEM.match(body)
    if not found or (not found[3] and b" inode=" in body):
        raise BadLineError("a PATH record is malformed or cut short")
    index, name, inode, device, mode = found.groups()
    role = _ROLE.search(body, found.end())
    file = (device.decode(), int(inode) % 2**63) if inode else None
    return int(index), PathRecord(
        text(name), file, integer(mode, 8) if mode else None, role[1].decode() if role else ""
    )


def _read_execve(event: AuditEvent, body: bytes) -> None:
    if body.count(b'"') % 2:
        raise BadLineError("a record is cut short")
    argv = event.argv = event.argv or {}
    if argc := _ARGC.match(body):
        event.argc = int(argc[1])
    for index, piece, quoted, bare in _ARGUMENT.findall(body):
        argv[int(index), int(piece or 0)] = (text(bare) or b"") if bare else quoted


@lru_cache(maxsize=1024)
def _only_value(body: bytes) -> bytes | None:
    value = body.partition(b"=")[2].strip()
    if value.startswith(b'"') and value.count(b'"') < 2:
        raise BadLineError("a record is cut short")
    return text(value)


def _read_cwd(event: AuditEvent, body: bytes) -> None:
    event.cwd = _only_value(body)


def _read_title(event: AuditEvent, body: bytes) -> None:
    event.title = _title(body)


@lru_cache(maxsize=1024)
def _title(body: bytes) -> list[bytes] | None:
    title = _only_value(body)
    return title.rstrip(b"\0").split(b"\0") if title else None


def _read_sockaddr(event: AuditEvent, body: bytes) -> None:
    digits = _HEX.match(body.partition(b"=")[2].lstrip(b'"'))
    event.sockaddr = bytes.fromhex(digits[0].decode()) if digits else None


def _read_fd_pair(event: AuditEvent, body: bytes) -> None:
    fields = fields_of(body)
    event.fd_pair = integer(fields[b"fd0"]), integer(fields[b"fd1"])


def _read_mmap(event: AuditEvent, body: bytes) -> None:
    event.mapped_fd = integer(body.partition(b"fd=")[2].partition(b" ")[0])


def _read_target(event: AuditEvent, body: bytes) -> None:
    fields = fields_of(body)
    event.subject = Actor(integer(fields[b"opid"]), comm=text(fields.get(b"ocomm")))


def _read_module(event: AuditEvent, body: bytes) -> None:
    event.module = body.partition(b"=")[2].strip(b'" ').decode(errors="replace")


def _read_openat2(event: AuditEvent, body: bytes) -> None:
    event.open_flags = integer(fields_of(body)[b"oflag"], 8)


def _read_socketcall(event: AuditEvent, body: bytes) -> None:
    fields = fields_of(body)
    event.socketcall = [int(fields.get(b"a%d" % index, b"0"), 16) for index in range(4)]


def _read_nothing(event: AuditEvent, body: bytes) -> None:
    pass


READERS: dict[bytes, Reader] = {
    b"SYSCALL": _read_syscall,
    b"PATH": _read_path,
    b"EXECVE": _read_execve,
    b"CWD": _read_cwd,
    b"PROCTITLE": _read_title,
    b"SOCKADDR": _read_sockaddr,
    b"FD_PAIR": _read_fd_pair,
    b"MMAP": _read_mmap,
    b"OBJ_PID": _read_target,
    b"KERN_MODULE": _read_module,
    b"OPENAT2": _read_openat2,
    b"SOCKETCALL": _read_socketcall,
    b"EOE": _read_nothing,
    b"BPRM_FCAPS": _read_nothing,
}
