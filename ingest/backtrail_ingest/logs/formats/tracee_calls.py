"""Translates each of Tracee's events into a call, from its arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from backtrail_ingest.logs import calls
from backtrail_ingest.logs.audit.normalize import mapping, read_fcntl
from backtrail_ingest.logs.calls import AT_FDCWD, Action, Call, Ends, FileRef
from backtrail_ingest.logs.formats.values import (
    Document,
    absolute_path,
    address,
    arguments,
    as_bytes,
    as_text,
    dig,
    each,
    flag_bits,
    identifier,
    integer,
    protocol_of,
)

Handler = Callable[[Call, Document], None]

RESULT = "returnValue"


def _bits(value: Any) -> int:
    """Parses flags, which are names if Tracee ran with `parse-arguments`."""
    return flag_bits(value) if isinstance(value, str) else integer(value or 0)


def _fd(args: Document, *keys: str) -> int | None:
    """Parses a descriptor, which looks like `3=/etc/hosts` if Tracee ran with `parse-arguments-fds`."""
    value = next((args[key] for key in keys if args.get(key) is not None), None)
    return None if value is None else AT_FDCWD if value == "AT_FDCWD" else integer(str(value).partition("=")[0])


def _file(args: Document, key: str = "pathname", directory: str = "dirfd") -> FileRef:
    known = key == "pathname" and args.get("inode") and args.get("dev") is not None
    inode = (str(args["dev"]), int(args["inode"]) % 2**63) if known else None
    return FileRef(as_bytes(args.get(key) or args.get("path")), inode, directory=_fd(args, directory) or AT_FDCWD)


def _ends(args: Document) -> Ends | None:
    keys = ("remote_addr", "addr", "dest_addr", "src_addr", "local_addr")
    peer: Document = next((args[key] for key in keys if isinstance(args.get(key), dict)), {})
    if peer.get("sa_family") in ("AF_UNIX", calls.AF_UNIX):
        return Ends("unix", path=as_bytes(peer.get("sun_path")))
    remote = address(peer.get("sin_addr") or peer.get("sin6_addr"), peer.get("sin_port") or peer.get("sin6_port"))
    return Ends(protocol_of(calls.AF_INET, _bits(args.get("type"))), remote=remote) if remote else None


def _exec(call: Call, args: Document) -> None:
    call.action, call.argv = Action.EXEC, arguments(args.get("argv"))
    call.cwd, program = absolute_path(args.get("pwd") or args.get("cwd")), _file(args)
    program.sha256 = as_text(args.get("sha256"))
    call.loaded = [program]
    script = as_bytes(args.get("cmdpath"))
    if script and args.get("interp") not in (None, args["cmdpath"]):
        call.loaded.insert(0, FileRef(script))
    call.actor = replace(call.actor, exe=program.path)


def _fork(call: Call, args: Document) -> None:
    child = identifier(args.get("child_pid"))
    if child and identifier(args.get("child_tid")) in (None, child):
        call.action, call.target = Action.FORK, child


def _clone(call: Call, args: Document) -> None:
    if args[RESULT] and not _bits(args.get("flags")) & calls.CLONE_THREAD and call.actor.ns_pid is None:
        call.action, call.target = Action.FORK, args[RESULT]


def _exit(call: Call, args: Document) -> None:
    if args.get("process_group_exit", call.thread in (0, call.actor.pid)):
        call.action, call.target = Action.EXIT, integer(args.get("exit_code") or 0)


def _open(hook: bool, call: Call, args: Document) -> None:
    call.action, call.file, call.flags = Action.OPEN, _file(args), _bits(args.get("flags"))
    call.fd = None if hook else args[RESULT]


def _close(call: Call, args: Document) -> None:
    call.action = Action.CLOSE
    call.fd = call.other_fd = _fd(args, "fd")


def _dup(call: Call, args: Document) -> None:
    call.action, call.fd, call.other_fd = Action.DUP, _fd(args, "oldfd"), _fd(args, "newfd", RESULT)
    call.flags = _bits(args.get("flags"))


def _fcntl(call: Call, args: Document) -> None:
    if (fd := _fd(args, "fd")) is not None:
        read_fcntl(call, fd, _bits(args.get("cmd")), _bits(args.get("arg")), args[RESULT])


def _pipe(call: Call, args: Document) -> None:
    if isinstance(pair := args.get("pipefd"), list):
        call.action, (call.fd, call.other_fd), call.flags = Action.PIPE, map(integer, pair), _bits(args.get("flags"))


def _data(action: Action, call: Call, args: Document) -> None:
    if args[RESULT]:
        call.action, call.fd, call.ends = action, _fd(args, "fd", "sockfd"), _ends(args)


def _on_file(action: Action, op: str, call: Call, args: Document) -> None:
    call.action, call.op, call.file = action, op, _file(args)


def _mmap(call: Call, args: Document) -> None:
    call.action, call.file = mapping(_bits(args.get("prot")), _bits(args.get("mmap_flags"))), _file(args)


def _two_names(action: Action, call: Call, args: Document) -> None:
    old, new = ("old_path", "new_path") if "old_path" in args else ("oldpath", "newpath")
    call.action, call.file, call.other_file = action, _file(args, old, "olddirfd"), _file(args, new, "newdirfd")


def _socket(call: Call, args: Document) -> None:
    call.action, call.fd, call.flags = Action.SOCKET, args[RESULT], _bits(args.get("type"))
    call.ends = Ends(protocol_of(_bits(args.get("domain")), call.flags))


def _addressed(action: Action, call: Call, args: Document) -> None:
    if ends := _ends(args):
        call.action, call.fd, call.ends = action, _fd(args, "sockfd", "newfd"), ends


def _accept(call: Call, args: Document) -> None:
    call.action, call.other_fd, call.ends = Action.ACCEPT, _fd(args, "sockfd"), _ends(args)
    call.fd = args[RESULT] or None


def _tcp_connect(call: Call, args: Document) -> None:
    if remote := address(args.get("dst") or args.get("dst_ip"), args.get("dst_port")):
        call.action, call.ends = Action.CONNECT, Ends("tcp", remote=remote)


def _packet(call: Call, args: Document) -> None:
    """Reads a packet or flow event. A packet's direction is 1 for inbound, and 2 or 3 for outbound."""
    source, target = address(args.get("src"), args.get("src_port")), address(args.get("dst"), args.get("dst_port"))
    direction = args.get("conn_direction") or dig(args, "metadata", "direction")
    protocol = "udp" if "proto_udp" in args or "proto_dns" in args else "tcp"
    if source and target and direction:
        inward = direction in (1, "incoming", "INGRESS")
        flow = "conn_direction" in args
        call.action = (Action.ACCEPT if flow else Action.RECEIVE) if inward else Action.CONNECT if flow else Action.SEND
        call.ends = Ends(protocol, target, source) if inward else Ends(protocol, source, target)
    elif source and target and dig(args, "proto_tcp", "SYN") and not dig(args, "proto_tcp", "ACK"):
        # Older versions give no direction, but only a client sends this packet.
        call.action, call.ends = Action.CONNECT, Ends(protocol, source, target, side_unknown=True)
        call.redundant = True


def _on_process(action: Action, call: Call, args: Document) -> None:
    if call.actor.ns_pid is None and args.get("sig", 1) not in (0, "0"):  # a pid means another process in a container
        call.action, call.target = action, identifier(args.get("pid"))
        call.detail = str(args["sig"]) if "sig" in args else None


def _process_op(op: str, call: Call, args: Document) -> None:
    call.action, call.op = Action.OPERATION, op


def _redundant(handler: Handler, call: Call, args: Document) -> None:
    """Handles an event that is ignored if the log also has a more informative event for the same action."""
    handler(call, args)
    call.redundant = True


HANDLERS: dict[str, Handler] = {
    "sched_process_exec": _exec,
    **each("execve execveat", partial(_redundant, _exec)),
    "sched_process_fork": _fork,
    **each("clone fork vfork", partial(_redundant, _clone)),
    "sched_process_exit": _exit,
    **each("open openat openat2", partial(_open, False)),
    "security_file_open": partial(_open, True),
    "close": _close,
    **each("dup dup2 dup3", _dup),
    "fcntl": _fcntl,
    **each("pipe pipe2", _pipe),
    **each("read readv pread64 preadv", partial(_data, Action.READ)),
    **each("write writev pwrite64 pwritev", partial(_data, Action.WRITE)),
    **each("recvfrom recvmsg recvmmsg", partial(_data, Action.RECEIVE)),
    **each("sendto sendmsg sendmmsg", partial(_data, Action.SEND)),
    **each("vfs_read vfs_readv", partial(_on_file, Action.READ, "")),
    **each("vfs_write vfs_writev __kernel_write magic_write", partial(_on_file, Action.WRITE, "")),
    "shared_object_loaded": partial(_on_file, Action.LOAD, ""),
    "security_mmap_file": _mmap,
    "chdir": partial(_on_file, Action.CHDIR, ""),
    **each("mkdir mkdirat", partial(_on_file, Action.CREATE, "")),
    "security_inode_unlink": partial(_on_file, Action.UNLINK, ""),
    **each("unlink unlinkat rmdir", partial(_redundant, partial(_on_file, Action.UNLINK, ""))),
    **each("chmod fchmodat chmod_common", partial(_on_file, Action.CHANGE, "chmod")),
    **each("chown lchown fchownat", partial(_on_file, Action.CHANGE, "chown")),
    **each("truncate do_truncate", partial(_on_file, Action.CHANGE, "truncate")),
    "security_inode_rename": partial(_two_names, Action.RENAME),
    **each("rename renameat renameat2", partial(_redundant, partial(_two_names, Action.RENAME))),
    **each("link linkat", partial(_two_names, Action.LINK)),
    "socket": _socket,
    **each("bind security_socket_bind", partial(_addressed, Action.BIND)),
    **each("connect security_socket_connect", partial(_addressed, Action.CONNECT)),
    "net_tcp_connect": partial(_redundant, _tcp_connect),
    **each("accept accept4", _accept),
    "socket_accept": partial(_redundant, _accept),
    "socket_dup": partial(_addressed, Action.PEER),
    **each("net_packet_tcp net_packet_udp net_packet_dns", _packet),
    "net_flow_tcp_begin": partial(_redundant, _packet),
    **each("kill", partial(_on_process, Action.SIGNAL)),
    **each("ptrace process_vm_writev", partial(_on_process, Action.PTRACE)),
    **each("setuid setreuid setresuid", partial(_process_op, "setuid")),
    **each("init_module finit_module do_init_module", partial(_process_op, "module")),
    **each("setns unshare", partial(_process_op, "namespace")),
    "bpf": partial(_process_op, "bpf"),
}
