"""Auditbeat's JSON, of version 6 and of the ECS versions since.

The auditd module's documents hold a whole audit event. The system module's tell of processes and connections.
"""

import errno
from typing import Any

from backtrail_ingest.logs.audit import records
from backtrail_ingest.logs.audit.event import AuditEvent, Message, PathRecord
from backtrail_ingest.logs.audit.syscalls import UNKNOWN
from backtrail_ingest.logs.calls import Action, Actor, Call, Ends
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import (
    Document,
    address,
    arguments,
    as_bytes,
    as_text,
    dig,
    identifier,
    integer,
    iso_time,
)

_PROCESS_ACTIONS = {"process_started": Action.EXEC, "process_stopped": Action.EXIT}


class Auditbeat(Format):
    name = "auditbeat"
    title = "Auditbeat"

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        audit = document.get("auditd")
        if not isinstance(audit, dict) and "auditbeat" not in (
            dig(document, "agent", "type"),
            dig(document, "@metadata", "beat"),
        ):
            return False
        if dig(audit, "log"):  # one record, from Filebeat or Elastic's auditd integration
            return False
        time, origin = iso_time(document["@timestamp"]), f"{self.file}:{number}"
        host = as_text(_first(document, "host.name", "host.hostname", "beat.hostname", "agent.hostname")) or host
        serial = _first(document, "auditd.sequence", "event.sequence")
        if isinstance(audit, dict) and serial is not None:
            event = AuditEvent(time, int(serial) % 2**32, host, origin)
            _read_audit(event, document, audit)
            self.entries.append(event)
        elif actor := _actor(document):
            self.entries.append(_system_call(document, Call(Action.SEEN, time, actor, origin, host)))
        else:
            self.report.skip("Auditbeat events that name no process", origin)
        return True


def _first(document: Any, *paths: str) -> Any:
    return next((value for path in paths if (value := dig(document, *path.split("."))) is not None), None)


def _actor(document: Document) -> Actor | None:
    process, user = document.get("process") or {}, document.get("user") or {}
    pid = identifier(process.get("pid"))
    if not pid:
        return None
    old = "uid" in user
    return Actor(
        pid,
        identifier(process.get("ppid") or dig(process, "parent", "pid")),
        records.program(as_bytes(process.get("exe") or process.get("executable"))),
        as_bytes(process.get("name")),
        identifier(user.get("uid" if old else "id")),
        identifier(user.get("euid") if old else dig(user, "effective", "id")),
        identifier(user.get("gid") if old else dig(user, "group", "id")),
        identifier(user.get("egid") if old else dig(user, "effective", "group", "id")),
        as_bytes(dig(user, "name_map", "uid") if old else user.get("name")),
        identifier(user.get("auid") if old else dig(user, "audit", "id")),
        identifier(dig(document, "auditd", "session")),
        container=as_text(dig(document, "container", "id")),
        key=as_bytes(dig(document, "auditd", "key")) or _keys(document.get("tags")),
    )


def _keys(tags: Any) -> bytes | None:
    """Returns the audit keys among a document's tags, to which Logstash adds some of its own."""
    keys = [tag for tag in tags if not str(tag).startswith(("beats_", "_"))] if isinstance(tags, list) else []
    return as_bytes("\x01".join(map(str, keys)))


def _cwd(process: Document) -> bytes | None:
    return as_bytes(process.get("cwd") or process.get("working_directory"))


def _read_audit(event: AuditEvent, document: Document, audit: Document) -> None:
    process, data = document.get("process") or {}, audit.get("data") or {}
    event.actor, event.cwd = _actor(document), _cwd(process)
    event.title = (as_bytes(process.get("title")) or b"").split() or None
    event.set_arguments(arguments(process.get("args")))
    kind = str(audit.get("message_type") or dig(document, "event", "type")).upper()
    if "old-ses" in data or "old_ses" in data:  # version 6 may leave the type out
        kind = "LOGIN"
    event.kind = kind if kind in ("LOGIN", "SYSTEM_BOOT", "CONFIG_CHANGE", "AVC") else None
    if "syscall" not in data:
        event.kind, event.message = kind, _message(document, audit, data)
        return
    name = str(data["syscall"])
    event.syscall, event.arch = UNKNOWN if name.isdigit() else name, as_text(data.get("arch"))
    event.args = [int(str(data.get(key, 0)), 16) for key in ("a0", "a1", "a2", "a3")]
    result = str(data.get("exit", "0"))
    event.result = -getattr(errno, result, 1) if result.startswith("E") else integer(result)
    if audit.get("result") == "fail":
        event.result = -abs(event.result) or -1
    for index, path in enumerate(audit.get("paths") or ()):
        event.add_path(integer(path.get("item", index)), _item(path))
    _read_details(event, data)
    if event.sockaddr is None:
        end = document.get("source" if name.startswith(("accept", "recv")) else "destination")
        remote = address(dig(end, "ip"), dig(end, "port")) if end else None
        event.sockaddr = Ends(remote=remote) if remote else None


def _message(document: Document, audit: Document, data: Document) -> Message:
    """Reads a program's own record, whose fields Auditbeat spreads over the document."""
    account = data.get("acct") or _first(document, "user.target.name", "user.effective.name")
    remote = address(dig(document, "source", "ip"), data.get("rport"))
    local = address(data.get("laddr"), data.get("lport"))
    op, command = as_bytes(data.get("op")) or b"", as_bytes(data.get("cmd"))
    terminal = as_bytes(data.get("terminal"))
    return Message(op, audit.get("result") != "fail", as_bytes(account), command, remote, local, terminal)


def _read_details(event: AuditEvent, data: Document) -> None:
    if socket := data.get("socket"):
        remote = address(socket.get("addr"), socket.get("port"))
        unix = Ends("unix", path=as_bytes(socket.get("path"))) if socket.get("family") == "unix" else None
        event.sockaddr = Ends(remote=remote) if remote else unix
    if "fd0" in data:
        event.fd_pair = integer(data["fd0"]), integer(data["fd1"])
    if "fd" in data:
        event.mapped_fd = integer(data["fd"])
    if "oflag" in data:
        event.open_flags = integer(data["oflag"], 8)
    if "opid" in data:
        event.subject = Actor(integer(data["opid"]), comm=as_bytes(data.get("ocomm")))


def _item(path: Document) -> PathRecord:
    inode = (str(path["dev"]), int(path["inode"]) % 2**63) if "inode" in path else None
    mode = integer(path["mode"], 8) if "mode" in path else None
    name = None if path.get("name") == "(null)" else as_bytes(path.get("name"))
    return PathRecord(name, inode, mode, str(path.get("nametype") or path.get("objtype") or ""))


def _system_call(document: Document, call: Call) -> Call:
    process = document["process"]
    call.argv, call.cwd = arguments(process.get("args")), _cwd(process)
    call.action = _PROCESS_ACTIONS.get(str(dig(document, "event", "action")), Action.SEEN)
    source, destination = (
        address(dig(document, end, "ip"), dig(document, end, "port")) for end in ("source", "destination")
    )
    if source and destination:
        protocol = as_text(dig(document, "network", "transport"))
        inbound = dig(document, "network", "direction") in ("inbound", "ingress")
        call.action = Action.ACCEPT if inbound else Action.CONNECT
        call.ends = Ends(protocol, destination, source) if inbound else Ends(protocol, source, destination)
    return call
