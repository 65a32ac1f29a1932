"""Translates an audit event into a call."""

import signal
import stat
from collections.abc import Callable
from functools import partial

from backtrail_ingest.logs import calls
from backtrail_ingest.logs.audit.event import AuditEvent, PathRecord
from backtrail_ingest.logs.audit.messages import read_message
from backtrail_ingest.logs.audit.sockaddr import read_sockaddr
from backtrail_ingest.logs.calls import AT_FDCWD, O_CLOEXEC, Action, Actor, Call, Ends, FileRef
from backtrail_ingest.logs.formats.values import each, protocol_of

_SOCKETCALLS = (
    *("", "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send", "recv"),
    *("sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg"),
    "sendmmsg",
)
_SIGNALS = {int(number): number.name for number in signal.Signals}
_CLOSE_RANGE_CLOEXEC = 4
_NO_ARGS = [0] * 4
_WHOLE_ARGUMENTS = [(index, 0) for index in range(64)]  # the keys of a command that lies in order in one record
# EINTR, EAGAIN, EEXIST, EXDEV, ENOTDIR and EINVAL, after which a program tries again or in another way.
_RETRIED = frozenset({-4, -11, -17, -18, -20, -22})

Args = list[int]
Handler = Callable[[Call, AuditEvent, Args], None]


def to_call(event: AuditEvent, actor: Actor, entered: int, returned: int) -> Call:
    """Returns the call that an event records. A failed or unknown system call only shows that its process exists."""
    call = Call(Action.SEEN, returned, actor, event.origin, None, entered, True, 0, event.cwd, event.title)
    call.parent, call.incidental = event.parent, event.kind is not None
    name = event.syscall or ""
    if name == "socketcall" and event.args and 0 < event.args[0] < len(_SOCKETCALLS):
        name = _SOCKETCALLS[event.args[0]]
    args = event.socketcall or event.args or _NO_ARGS
    if event.kind == "LOGIN":
        call.action = Action.LOGIN
    elif event.message and not name:
        read_message(call, event.kind or "", event.message)
    elif name in _HANDLERS:
        result = event.result or 0
        if result >= 0 or (result == -calls.EINPROGRESS and name == "connect"):
            _HANDLERS[name](call, event, args)
        elif result not in _RETRIED and (event.items or event.sockaddr):
            _fail(call, event, args, _HANDLERS[name])
    return call


def _fail(call: Call, event: AuditEvent, args: Args, handler: Handler) -> None:
    """Notes what a call failed to do, which tells against what a command line states."""
    tried = Call(Action.SEEN, call.time, call.actor)
    handler(tried, event, args)
    names = [item.name for _, item in sorted((event.items or {}).items()) if item.name and item.role != "PARENT"]
    call.failed, call.op, call.flags, call.ends = tried.action, tried.op, tried.flags, tried.ends
    call.file = tried.file or (FileRef(names[0]) if names else None)


def _fd(value: int) -> int:
    """Returns the C int in a register. Registers are logged whole, but only their low 32 bits hold the value."""
    value &= 0xFFFFFFFF
    return value - 2**32 if value >> 31 else value


def _items(event: AuditEvent) -> list[PathRecord]:
    """Returns the PATH records of the files that a call named, without those of their directories."""
    if not event.items:
        return []
    items = [*map(event.items.__getitem__, sorted(event.items))]
    if not items[0].role:
        return _with_roles(items, event.syscall or "")
    if len(items) == 1 and items[0].role == "NORMAL":
        return items
    return [item for item in items if item.role != "PARENT" and (item.inode or item.role != "UNKNOWN")]


def _with_roles(items: list[PathRecord], syscall: str) -> list[PathRecord]:
    """Drops the directories from PATH records that have no `nametype`. Old kernels list the directories first."""
    parents = 2 if syscall.startswith("rename") else 1
    while parents and len(items) > 1 and stat.S_ISDIR(items[0].mode or 0):
        items, parents = items[1:], parents - 1
    return items


def _ref(item: PathRecord, directory: int = AT_FDCWD) -> FileRef:
    return FileRef(item.name, item.inode, item.mode, item.role == "CREATE", directory)


def _file(event: AuditEvent, args: Args, directory: int | None) -> FileRef | None:
    """Returns the one file that a call worked on. `directory` is the index of its `dirfd` argument, if it has one."""
    items = _items(event)
    if not items:
        return None
    ref = _ref(items[-1], AT_FDCWD if directory is None else _fd(args[directory]))
    if ref.path is None:  # some kernels log the name and the inode as two items
        named = [item for item in (event.items or {}).values() if item.name and item.role != "PARENT"]
        if named and named[-1].inode in (None, ref.inode):
            ref.path = named[-1].name
        elif named and not named[-1].role and stat.S_ISDIR(named[-1].mode or 0):
            # Before 3.10, a new file's name stands beside the inode of its directory.
            ref.path, ref.created = named[-1].name, True
    return ref


def _ends(event: AuditEvent) -> Ends | None:
    return read_sockaddr(event.sockaddr) if isinstance(event.sockaddr, bytes) else event.sockaddr


def _exec(call: Call, event: AuditEvent, args: Args) -> None:
    call.action = Action.EXEC
    directory = _fd(args[0]) if event.syscall == "execveat" else AT_FDCWD
    loaded: dict[object, FileRef] = {}
    for item in _items(event):
        if not item.name and directory != AT_FDCWD:  # fexecve runs the file behind a descriptor
            loaded.setdefault(item.inode, FileRef(b"/dev/fd/%d" % directory, item.inode, item.mode))
        elif item.name and not stat.S_ISLNK(item.mode or 0):
            loaded.setdefault(item.inode or item.name, _ref(item, directory))
    call.loaded = list(loaded.values())
    if event.argv is None:
        return
    if event.argc == len(event.argv) and [*event.argv] == _WHOLE_ARGUMENTS[: event.argc]:
        call.argv = [*event.argv.values()]
        return
    by_index: dict[int, list[bytes]] = {}
    for (index, _), piece in sorted(event.argv.items()):
        by_index.setdefault(index, []).append(piece)
    # Some kernels leave an empty argument out; a longer gap is a lost record.
    count = len(by_index) if event.argc is None else event.argc
    call.truncated = count > 2 * len(by_index) + 1 or max(by_index, default=0) < count - 2
    indexes = by_index if call.truncated else range(count)
    call.argv = [b"".join(by_index.get(index, ())) for index in indexes]


def _fork(call: Call, event: AuditEvent, args: Args) -> None:
    flags = args[1 if event.arch in ("s390", "s390x") else 0] if event.syscall == "clone" else 0
    if event.result and not flags & calls.CLONE_THREAD:
        call.action, call.target = Action.FORK, event.result
        call.maybe_thread = event.syscall == "clone3"  # its flags are behind a pointer


def _exit(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.target = Action.EXIT, args[0] & 0xFF


def _open(directory: int | None, flags: int | None, call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.file = Action.OPEN, event.result, _file(event, args, directory)
    if event.syscall == "creat":
        call.flags = calls.O_WRONLY | calls.O_CREAT | calls.O_TRUNC
    elif flags is not None:
        call.flags = args[flags]
    elif event.open_flags is not None:
        call.flags = event.open_flags
    elif call.file and call.file.created:
        call.flags = calls.O_WRONLY


def _close(call: Call, event: AuditEvent, args: Args) -> None:
    call.action = Action.CLOSE
    call.fd = call.other_fd = _fd(args[0])


def _close_range(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.other_fd = Action.CLOSE, _fd(args[0]), args[1] & 0xFFFFFFFF
    call.flags = O_CLOEXEC if args[2] & _CLOSE_RANGE_CLOEXEC else 0


def _dup(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.other_fd = Action.DUP, _fd(args[0]), event.result
    call.flags = args[2] if event.syscall == "dup3" else 0


def _fcntl(call: Call, event: AuditEvent, args: Args) -> None:
    read_fcntl(call, _fd(args[0]), args[1], args[2], event.result)


def read_fcntl(call: Call, fd: int, command: int, argument: int, result: int | None) -> None:
    if command in (calls.F_DUPFD, calls.F_DUPFD_CLOEXEC):
        call.action, call.fd, call.other_fd = Action.DUP, fd, result
        call.flags = O_CLOEXEC if command == calls.F_DUPFD_CLOEXEC else 0
    elif command == calls.F_SETFD:
        call.action, call.fd, call.other_fd, call.flags = Action.DUP, fd, fd, O_CLOEXEC if argument & 1 else 0


def _pair(action: Action, flags: int | None, call: Call, event: AuditEvent, args: Args) -> None:
    if event.fd_pair:
        call.action, (call.fd, call.other_fd) = action, event.fd_pair
        call.flags = 0 if flags is None else args[flags]


def _memfd(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.flags = Action.MEMFD, event.result, O_CLOEXEC if args[1] & 1 else 0


def _other_descriptor(call: Call, event: AuditEvent, args: Args) -> None:
    """Reads a call that returns a descriptor through which no data flows. Whatever had its number was closed."""
    call.action, call.fd, call.other_fd, call.incidental = Action.CLOSE, event.result, event.result, True


def _data(action: Action, call: Call, event: AuditEvent, args: Args) -> None:
    if event.result:
        call.action, call.fd = action, _fd(args[0])
        if event.sockaddr:
            call.ends = _ends(event)


def _copy(source: int, target: int, call: Call, event: AuditEvent, args: Args) -> None:
    if event.result:
        call.action, call.fd, call.other_fd = Action.COPY, _fd(args[source]), _fd(args[target])


def _mmap(call: Call, event: AuditEvent, args: Args) -> None:
    if event.mapped_fd is not None:
        call.action, call.fd = mapping(args[2], args[3]), event.mapped_fd


def mapping(protection: int, flags: int) -> Action:
    """Returns the action of an mmap with these arguments: only a shared, writable mapping can change the file."""
    return Action.SHARE if flags & calls.MAP_SHARED and protection & calls.PROT_WRITE else Action.LOAD


def _socket(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.flags = Action.SOCKET, event.result, args[1]
    call.ends = Ends(protocol_of(args[0], args[1]))


def _addressed(action: Action, call: Call, event: AuditEvent, args: Args) -> None:
    if ends := _ends(event):
        call.action, call.fd, call.ends = action, _fd(args[0]), ends


def _accept(call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.fd, call.other_fd, call.ends = Action.ACCEPT, event.result, _fd(args[0]), _ends(event)
    call.flags = args[3] if event.syscall in ("accept4", "socketcall") else 0


def _on_file(action: Action, directory: int | None, call: Call, event: AuditEvent, args: Args) -> None:
    if file := _file(event, args, directory):
        call.action, call.file = action, file


def _change(op: str, directory: int | None, mode: int | None, call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.op, call.file = Action.CHANGE, op, _file(event, args, directory)
    if mode is not None:
        call.detail = f"{args[mode] & 0o7777:04o}"


def _on_fd(action: Action, op: str, call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.op, call.fd, call.file = action, op, _fd(args[0]), _file(event, args, None)
    if op == "chmod":
        call.detail = f"{args[1] & 0o7777:04o}"


def _rename_or_link(action: Action, call: Call, event: AuditEvent, args: Args) -> None:
    items = _items(event)
    if len(items) >= 2:
        at = "at" in (event.syscall or "")
        old = next((item for item in items if item.role != "CREATE"), items[0])
        new = next((item for item in reversed(items) if item.inode == old.inode and item is not old), items[-1])
        call.action = action
        call.file = _ref(old, _fd(args[0]) if at else AT_FDCWD)
        call.other_file = FileRef(new.name, directory=_fd(args[2]) if at else AT_FDCWD)


def _signal(number: int, call: Call, event: AuditEvent, args: Args) -> None:
    if args[number]:  # signal 0 only asks whether the process exists
        call.action, call.detail = Action.SIGNAL, _SIGNALS.get(args[number], str(args[number]))
        call.subject, call.target = event.subject, _fd(args[0]) if event.syscall != "pidfd_send_signal" else None


def _ptrace(pid: int, call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.subject, call.target = Action.PTRACE, event.subject, _fd(args[pid])


def _operation(op: str, call: Call, event: AuditEvent, args: Args) -> None:
    call.action, call.op = Action.OPERATION, op
    call.detail = f"uid {call.actor.uid}" if op == "setuid" and call.actor.uid is not None else event.module


_HANDLERS: dict[str, Handler] = {
    **each("execve execveat", _exec),
    **each("fork vfork clone clone3", _fork),
    "exit_group": _exit,
    "open": partial(_open, None, 1),
    "openat": partial(_open, 0, 2),
    "openat2": partial(_open, 0, None),
    "creat": partial(_open, None, None),
    "open_by_handle_at": partial(_open, None, 2),
    "close": _close,
    "close_range": _close_range,
    **each("dup dup2 dup3", _dup),
    **each("fcntl fcntl64", _fcntl),
    "pipe": partial(_pair, Action.PIPE, None),
    "pipe2": partial(_pair, Action.PIPE, 1),
    "socketpair": partial(_pair, Action.SOCKETPAIR, 1),
    "memfd_create": _memfd,
    **each("eventfd eventfd2 epoll_create epoll_create1 inotify_init inotify_init1 fanotify_init", _other_descriptor),
    **each("signalfd signalfd4 timerfd_create pidfd_open pidfd_getfd userfaultfd io_uring_setup", _other_descriptor),
    **each("read readv pread pread64 preadv preadv2", partial(_data, Action.READ)),
    **each("write writev pwrite pwrite64 pwritev pwritev2", partial(_data, Action.WRITE)),
    **each("recv recvfrom recvmsg recvmmsg recvmmsg_time64", partial(_data, Action.RECEIVE)),
    **each("send sendto sendmsg sendmmsg", partial(_data, Action.SEND)),
    **each("sendfile sendfile64", partial(_copy, 1, 0)),
    **each("splice copy_file_range", partial(_copy, 0, 2)),
    "tee": partial(_copy, 0, 1),
    **each("mmap mmap2", _mmap),
    "socket": _socket,
    "bind": partial(_addressed, Action.BIND),
    "connect": partial(_addressed, Action.CONNECT),
    "getpeername": partial(_addressed, Action.PEER),
    **each("accept accept4", _accept),
    "chdir": partial(_on_file, Action.CHDIR, None),
    "fchdir": partial(_on_fd, Action.CHDIR, ""),
    **each("mkdir mknod symlink", partial(_on_file, Action.CREATE, None)),
    **each("mkdirat mknodat", partial(_on_file, Action.CREATE, 0)),
    "symlinkat": partial(_on_file, Action.CREATE, 1),
    **each("unlink rmdir", partial(_on_file, Action.UNLINK, None)),
    "unlinkat": partial(_on_file, Action.UNLINK, 0),
    **each("rename renameat renameat2", partial(_rename_or_link, Action.RENAME)),
    **each("link linkat", partial(_rename_or_link, Action.LINK)),
    "chmod": partial(_change, "chmod", None, 1),
    **each("fchmodat fchmodat2", partial(_change, "chmod", 0, 2)),
    **each("chown chown32 lchown lchown32", partial(_change, "chown", None, None)),
    "fchownat": partial(_change, "chown", 0, None),
    **each("truncate truncate64", partial(_change, "truncate", None, None)),
    **each("setxattr lsetxattr removexattr lremovexattr", partial(_change, "setxattr", None, None)),
    "mount": partial(_change, "mount", None, None),
    "fchmod": partial(_on_fd, Action.CHANGE, "chmod"),
    **each("fchown fchown32", partial(_on_fd, Action.CHANGE, "chown")),
    **each("ftruncate ftruncate64", partial(_on_fd, Action.CHANGE, "truncate")),
    **each("fsetxattr fremovexattr", partial(_on_fd, Action.CHANGE, "setxattr")),
    **each("kill tkill pidfd_send_signal", partial(_signal, 1)),
    "tgkill": partial(_signal, 2),
    "ptrace": partial(_ptrace, 1),
    "process_vm_writev": partial(_ptrace, 0),
    **each("setuid setuid32 setreuid setreuid32 setresuid setresuid32", partial(_operation, "setuid")),
    **each("init_module finit_module delete_module", partial(_operation, "module")),
    **each("unshare setns", partial(_operation, "namespace")),
    "capset": partial(_operation, "capabilities"),
    "bpf": partial(_operation, "bpf"),
}
