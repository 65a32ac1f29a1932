"""Which of the graph's events and fields stand for each of Sigma's Linux log sources."""

from collections.abc import Mapping
from typing import NamedTuple

from backtrail_detect.events.event import START


class Record(NamedTuple):
    """One kind of record in a log source."""

    events: tuple[str, ...]
    fields: Mapping[str, str]  # Sigma's name, in lower case, to ours
    constants: Mapping[str, str] = {}  # the fields that have one value in all such records
    keywords: str | None = None  # the field in which a keyword is looked for
    reason: str = "`{command}`"


_PROCESS = {"image": "exe", "commandline": "command", "user": "user", "processid": "pid", "computer": "host"}
_CREATION = _PROCESS | {
    "currentdirectory": "cwd",
    "parentimage": "parent_exe",
    "parentcommandline": "parent_command",
    "parentuser": "parent_user",
    "parentprocessid": "ppid",
    "logonid": "logon_id",
    "terminalsessionid": "session",
}
_SYSCALL = {name: name for name in ("exe", "comm", "uid", "euid", "pid", "ppid")} | {
    "auid": "login_uid",
    "ses": "session",
    "key": "audit_key",
}
_ARGUMENTS = {f"a{index}": f"arg{index}" for index in range(16)}
_CHANGED = "{program} changed {path}"


def _connection(event: str, near: str, far: str, reason: str) -> Record:
    ends = {f"{near}ip": "local_address", f"{near}port": "local_port", f"{far}ip": "address", f"{far}port": "port"}
    fields = _PROCESS | ends | {f"{far}hostname": "domain", "protocol": "protocol"}
    return Record((event,), fields, {"initiated": str(event == "connect").lower()}, reason=reason)


def _path(nametype: str, *events: str) -> Record:
    return Record(events, {"name": "path"}, {"type": "path", "nametype": nametype}, "path", _CHANGED)


SOURCES: dict[str, list[Record]] = {
    "process_creation": [Record((START,), _CREATION, keywords="command")],
    "file_event": [Record(("create", "write"), _PROCESS | {"targetfilename": "path"}, {}, "path", _CHANGED)],
    "file_delete": [Record(("unlink",), _PROCESS | {"targetfilename": "path"}, {}, "path", "{program} deleted {path}")],
    "network_connection": [
        _connection("connect", "source", "destination", "{program} had a connection with {target}"),
        _connection("accept", "destination", "source", "{program} had a connection with {target}"),
    ],
    # Rules for PATH records assume watches on changes. Nearly every program reads some of the files that they name.
    "auditd": [
        Record((START,), _ARGUMENTS, {"type": "execve"}, "command"),
        Record((START,), _SYSCALL, {"type": "syscall", "syscall": "execve", "success": "yes"}),
        _path("create", "create", "rename", "link"),
        _path("delete", "unlink"),
        _path("normal", "write", "truncate", "chmod", "chown"),
    ],
    # Rules that name no source look for commands in any log.
    "": [Record((START,), {}, keywords="command")],
}
