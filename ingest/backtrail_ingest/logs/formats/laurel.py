"""Laurel's JSON: one audit event a document, with a key for each type of record."""

from typing import Any
from urllib.parse import unquote_to_bytes

from backtrail_ingest.logs.audit import records
from backtrail_ingest.logs.audit.event import AuditEvent, PathRecord
from backtrail_ingest.logs.audit.syscalls import UNKNOWN, architecture, syscall_name
from backtrail_ingest.logs.calls import Action, Actor, Call, Ends
from backtrail_ingest.logs.formats.ausearch import ends_of
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import Document, address, as_text, decimal_time, dig, identifier, integer


class Laurel(Format):
    name = "laurel"
    title = "Laurel"

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        stamp = document.get("ID")
        if not isinstance(stamp, str) or ":" not in stamp or not stamp[0].isdigit():
            return False
        time, _, serial = stamp.partition(":")
        host = as_text(document.get("NODE")) or host
        event = AuditEvent(decimal_time(time), int(serial) % 2**32, host, f"{self.file}:{number}")
        if "SYSCALL" in document:
            _read_syscall(event, document["SYSCALL"])
        for kind, content in document.items():
            if kind.startswith("DAEMON_"):
                return True
            for record in content if isinstance(content, list) else [content]:
                if isinstance(record, dict) and kind != "SYSCALL":
                    _read_record(event, kind, record)
        self.entries.append(event)
        return True


def _text(value: Any) -> bytes | None:
    """Decodes a string in which Laurel wrote unprintable bytes, `%` and `+` as `%XX`."""
    return None if value in (None, "(null)") else unquote_to_bytes(value)


def _number(value: Any) -> int:
    return int(value, 0) if isinstance(value, str) else int(value)


def _actor(record: Document) -> Actor:
    uid, euid, gid, egid, login_uid, session, ppid = (
        identifier(record.get(key)) for key in ("uid", "euid", "gid", "egid", "auid", "ses", "ppid")
    )
    exe, comm, user = (_text(record.get(key)) for key in ("exe", "comm", "UID"))
    container = as_text(dig(record, "PID", "container", "id"))
    pid, exe = integer(record["pid"]), records.program(exe)
    return Actor(
        pid,
        ppid,
        exe,
        comm,
        uid,
        euid,
        gid,
        egid,
        user,
        login_uid,
        session,
        container=container,
        key=_text(record.get("key")),
    )


def _read_syscall(event: AuditEvent, record: Document) -> None:
    event.actor = _actor(record)
    event.arch = architecture(_number(record["arch"])) if "arch" in record else as_text(record.get("ARCH"))
    known = (
        syscall_name(event.arch, integer(record["syscall"])) if "arch" in record and "syscall" in record else UNKNOWN
    )
    event.syscall = as_text(record.get("SYSCALL")) or known if known == UNKNOWN else known
    event.args = [*map(_number, record.get("ARGV", ())), 0, 0, 0, 0][:4]
    if "exit" in record:
        result = integer(record["exit"])
        event.result = result if record.get("success") == "yes" else -abs(result) or -1
    _read_parent(event, record.get("PPID"))


def _read_parent(event: AuditEvent, parent: Any) -> None:
    if isinstance(parent, dict) and event.actor and event.actor.ppid:
        actor = _actor(parent | {"pid": event.actor.ppid})
        event.parent = Call(Action.SEEN, event.time, actor, event.origin, argv=_arguments(parent))


def _arguments(record: Document) -> list[bytes] | None:
    """Returns a record's arguments, without the object that Laurel puts in place of omitted ones."""
    if isinstance(joined := record.get("ARGV_STR"), str) and "ARGV" not in record:
        return [unquote_to_bytes(argument) for argument in joined.split(" ")]
    return [_text(value) or b"" for value in record.get("ARGV", ()) if not isinstance(value, dict)] or None


def _item(record: Document) -> PathRecord:
    inode = (str(record["dev"]), integer(record["inode"]) % 2**63) if "inode" in record else None
    mode = integer(_number(record["mode"])) if "mode" in record else None
    return PathRecord(
        _text(record.get("name")), inode, mode, str(record.get("nametype") or record.get("objtype") or "")
    )


def _sockaddr(record: Document) -> bytes | Ends | None:
    if "saddr" in record:
        return _text(record["saddr"])
    translated = record.get("SADDR")
    if isinstance(translated, str):
        return ends_of(translated.encode())
    if dig(translated, "saddr_fam") == "local":
        return Ends("unix", path=_text(dig(translated, "path")) or None)
    remote = address(dig(translated, "addr"), dig(translated, "port"))
    return Ends(remote=remote) if remote else None


def _read_record(event: AuditEvent, kind: str, record: Document) -> None:
    match kind:
        case "EXECVE":
            event.set_arguments(_arguments(record))
        case "PROCTITLE":
            event.title = _arguments(record)
        case "CWD":
            event.cwd = _text(record.get("cwd"))
        case "PATH":
            event.add_path(integer(record["item"]), _item(record))
        case "SOCKADDR":
            event.sockaddr = _sockaddr(record)
        case "SOCKETCALL":
            listed = record.get("ARGV") or [record.get(f"a{index}", 0) for index in range(4)]
            event.socketcall = [*(int(n, 16) if isinstance(n, str) else int(n) for n in listed), 0, 0, 0, 0][:4]
        case "FD_PAIR":
            event.fd_pair = integer(record["fd0"]), integer(record["fd1"])
        case "MMAP":
            event.mapped_fd = integer(record["fd"])
        case "OBJ_PID":
            event.subject = Actor(integer(record["opid"]), comm=_text(record.get("ocomm")))
        case "OPENAT2":
            event.open_flags = integer(str(record["oflag"]), 8)
        case "PARENT_INFO":
            _read_parent(event, record)
        case "BPRM_FCAPS" | "CONTAINER_INFO":
            pass
        case _:
            _read_other(event, kind, record)


def _read_other(event: AuditEvent, kind: str, record: Document) -> None:
    event.kind = event.kind or kind
    if event.actor is None and identifier(record.get("pid")):
        message = record.get("msg")
        if isinstance(message, str):
            fields = records.fields_of(_text(message) or b"")
            event.message = records.message_of(fields)
            message = {key.decode(): value.strip(b'"').decode(errors="replace") for key, value in fields.items()}
        else:
            fields = {key.encode(): _text(str(value)) or b"" for key, value in (message or record).items()}
            event.message = records.message_of(fields, records.literal)
        record = (message or {}) | record
        event.actor, event.cwd = _actor(record), event.cwd or _text(record.get("cwd"))
