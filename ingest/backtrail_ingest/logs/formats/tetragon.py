"""Tetragon's JSON: exec and exit, and the probes that policies commonly set on files and sockets.

Every event describes its process and that one's parent in full, so both are announced when first met.
"""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from backtrail_ingest.logs import calls
from backtrail_ingest.logs.calls import Action, Actor, Call, Ends, FileRef
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.values import (
    Document,
    address,
    as_bytes,
    as_text,
    dig,
    each,
    identifier,
    integer,
    iso_time,
    split_command,
    working_directory,
)
from backtrail_ingest.logs.report import Report

_MOST_ANNOUNCED = 100_000
_SYSCALL_PREFIX = re.compile(r"^(?:__\w+?_)?sys_(?:enter_)?|^security_|^bpf_lsm_")
_MAY_WRITE, _MAY_READ = 2, 4
_PATHS = ("file_arg", "path_arg", "linux_binprm_arg")
_NUMBERS = ("int_arg", "uint_arg", "size_arg", "long_arg")

_ON_SOCKETS = {
    **each("connect tcp_connect socket_connect tcp_v4_connect tcp_v6_connect", Action.CONNECT),
    **each("accept accept4 inet_csk_accept tcp_create_openreq_child", Action.ACCEPT),
    **each("tcp_sendmsg udp_sendmsg udpv6_sendmsg ip_output sendto", Action.SEND),
    **each("tcp_recvmsg udp_recvmsg udpv6_recvmsg tcp_cleanup_rbuf", Action.RECEIVE),
    **each("close tcp_close", Action.PEER),
}
_ON_FILES = {
    **each("read readv pread64 vfs_read vfs_readv kernel_read_file", Action.READ),
    **each("write writev pwrite64 vfs_write vfs_writev", Action.WRITE),
    **each("open openat openat2 file_open fd_install do_sys_openat2", Action.OPEN),
    **each("unlink unlinkat rmdir path_unlink inode_unlink vfs_unlink", Action.UNLINK),
    **each("mkdir mkdirat", Action.CREATE),
    **each("rename renameat renameat2", Action.RENAME),
    **each("link linkat", Action.LINK),
    "mmap_file": Action.LOAD,
}
_CHANGES = {
    **each("path_truncate file_truncate truncate", "truncate"),
    **each("path_chmod chmod fchmodat", "chmod"),
    **each("path_chown chown fchownat", "chown"),
}
_PROCESS_OPS = {
    **each("setuid setreuid setresuid", "setuid"),
    **each("setns unshare", "namespace"),
    **each("do_init_module init_module finit_module", "module"),
    **each("bpf bpf_check", "bpf"),
}


class Tetragon(Format):
    name = "tetragon"
    title = "Tetragon"

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._announced: dict[object, Actor] = {}

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        kind = next((key for key in document if isinstance(dig(document[key], "process"), dict)), "")
        if not kind.startswith("process_"):
            return bool(self._announced) and "node_name" in document  # Tetragon's notes about itself
        event, origin = document[kind], f"{self.file}:{number}"
        process, parent = event["process"], event.get("parent")
        host = as_text(document.get("node_name")) or host
        time = iso_time(document.get("time") or event.get("time") or process["start_time"])
        if not identifier(process.get("pid")):
            self.report.skip("Tetragon events that name no process", origin)
            return True
        for ancestor in [*reversed(event.get("ancestors") or ()), parent]:
            if ancestor and identifier(ancestor.get("pid")) and "start_time" in ancestor:
                self._announce(ancestor, None, time, origin, host)
        actor = self._announce(process, parent, time, origin, host)
        if kind != "process_exec":
            call = Call(Action.SEEN, time, actor, origin, host, thread=identifier(process.get("tid")) or 0)
            _interpret(call, kind.removeprefix("process_"), event)
            self.entries.append(call)
        return True

    def _announce(self, process: Document, parent: Document | None, now: int, origin: str, host: str | None) -> Actor:
        if len(self._announced) > _MOST_ANNOUNCED:
            self._announced.clear()
        key = (host, process["pid"], process.get("start_time"), process.get("binary"))
        if key not in self._announced:
            actor = self._announced[key] = _actor(process, parent)
            started = iso_time(process["start_time"]) if "start_time" in process else now
            call = Call(Action.EXEC, started, actor, origin, host, cwd=working_directory(as_bytes(process.get("cwd"))))
            call.argv = [
                as_bytes(process.get("binary")) or b"",
                *split_command(as_bytes(process.get("arguments")) or b""),
            ]
            flags = str(process.get("flags")).split()
            call.forked, call.truncated = "clone" in flags and actor.ppid is not None, "truncArgs" in flags
            self.entries.append(call)
        return self._announced[key]


def _parent_pid(process: Document, parent: Document | None) -> int | None:
    """Returns the parent's pid, from the parent or from its exec id, which is `NODE:TIME:PID` in base64.

    After a second exec, Tetragon gives the process's own earlier image as the parent, and this returns None.
    """
    pid = identifier(dig(parent, "pid"))
    if pid is None:
        with suppress(ValueError):
            pid = identifier(b64decode(process.get("parent_exec_id", "")).rpartition(b":")[2])
    return None if pid == identifier(process["pid"]) else pid


def _actor(process: Document, parent: Document | None) -> Actor:
    container = dig(process, "pod", "container")
    return Actor(
        integer(process["pid"]),
        _parent_pid(process, parent),
        None if process.get("binary") == "<kernel>" else as_bytes(process.get("binary")),
        uid=identifier(process.get("uid")),
        euid=identifier(dig(process, "process_credentials", "euid")),
        gid=identifier(dig(process, "process_credentials", "gid")),
        user=as_bytes(dig(process, "user", "name")),
        login_uid=identifier(process.get("auid")),
        ns_pid=identifier(dig(container, "pid")),
        container=(as_text(dig(container, "id") or process.get("docker")) or "").rpartition("://")[2] or None,
        image=as_text(dig(container, "image", "name")),
        pod=as_text(dig(process, "pod", "name")),
        pod_namespace=as_text(dig(process, "pod", "namespace")),
    )


def _interpret(call: Call, kind: str, event: Document) -> None:
    if kind == "exit":
        call.action, call.target, call.detail = (
            Action.EXIT,
            integer(event.get("status", 0)),
            as_text(event.get("signal")),
        )
        return
    name = _SYSCALL_PREFIX.sub("", event.get("function_name") or event.get("event") or kind)
    returned = dig(event, "return", "int_arg")
    if returned is not None and -calls.EINPROGRESS != int(returned) < 0:
        return
    args: list[Document] = [*(event.get("args") or ()), event.get("return") or {}]
    if name in _ON_SOCKETS and (ends := _ends(event, args)):
        call.action, call.ends = _ON_SOCKETS[name], ends
    elif name in _PROCESS_OPS:
        call.action, call.op = Action.OPERATION, _PROCESS_OPS[name]
    else:
        _on_file(call, name, args)


def _ends(event: Document, args: list[Document]) -> Ends | None:
    for arg in args:
        if sock := arg.get("sock_arg") or arg.get("skb_arg"):
            local, remote = address(sock.get("saddr"), sock.get("sport")), address(sock.get("daddr"), sock.get("dport"))
            return _ip_ends(sock.get("protocol"), local, remote)
        if peer := arg.get("sockaddr_arg"):
            return _ip_ends(None, None, address(peer.get("addr"), peer.get("port")))
    # The socket events of the enterprise edition always give this host's end as the source.
    local, remote = (address(event.get(f"{end}_ip"), event.get(f"{end}_port")) for end in ("source", "destination"))
    return _ip_ends(event.get("protocol"), local, remote)


def _ip_ends(protocol: Any, local: calls.Address | None, remote: calls.Address | None) -> Ends | None:
    if not remote or remote.ip in ("0.0.0.0", "::"):
        return None
    return Ends((as_text(protocol) or "").removeprefix("IPPROTO_").lower() or None, local, remote)


def _files(args: list[Document]) -> list[FileRef]:
    """Returns the files among a probe's arguments. Early versions print a file's path without its first slash."""
    paths = [b"/" + path.lstrip(b"/") for arg in args for key in _PATHS if (path := as_bytes(dig(arg, key, "path")))]
    return [FileRef(path) for path in paths or filter(None, (as_bytes(arg.get("string_arg")) for arg in args))]


def _on_file(call: Call, name: str, args: list[Document]) -> None:
    files = _files(args)
    if not files:
        return
    # The numbers that follow the file are its mask, protection or flags.
    start = next(index for index, arg in enumerate(args) if _files([arg]))
    numbers = [*(integer(arg[key]) for arg in args[start:-1] for key in _NUMBERS if key in arg), 0, 0]
    action = _ON_FILES.get(name, Action.SEEN)
    if name == "file_permission":
        action = Action.WRITE if numbers[0] & _MAY_WRITE else Action.READ if numbers[0] & _MAY_READ else Action.SEEN
    elif name == "mmap_file" and numbers[0] & calls.PROT_WRITE and numbers[1] & calls.MAP_SHARED:
        action = Action.SHARE
    elif name in _CHANGES:
        action, call.op = Action.CHANGE, _CHANGES[name]
    elif action is Action.OPEN:
        call.flags = numbers[0]
    call.action, call.file, call.other_file = action, files[0], files[1] if len(files) > 1 else None
