"""Translates each system call in sysdig's text into a call, from the fields of its entry and return lines."""

import re
import socket
import stat
from collections.abc import Callable
from functools import lru_cache, partial

from backtrail_ingest.logs import calls
from backtrail_ingest.logs.audit.normalize import mapping, read_fcntl
from backtrail_ingest.logs.calls import AT_FDCWD, Action, Address, Call, Ends, FileRef
from backtrail_ingest.logs.formats.values import (
    address,
    each,
    flag_bits,
    integer,
    protocol_of,
    working_directory,
)

Fields = dict[bytes, bytes]
Handler = Callable[[Call, Fields], None]
_DESCRIPTOR = re.compile(rb"(-?\d+)(?:\(<(\w+)>(.*)\))?", re.DOTALL)
_NUMBER = re.compile(rb"-?\d+")
_SEPARATOR = re.compile(rb"(?<=[^.])\.(?=[-/~]|\.\.?/|\w+://|\d+\.\d+\.\d+\.\d+|\w+@)")
_OPTION = re.compile(rb"(--?[A-Za-z][\w-]*|[+ugoa]+[rwx]+|[0-7]{3,4})\.(.+)", re.DOTALL)
_ABSENT = (b"", b"<NA>", b"NULL")


def path_of(value: bytes | None) -> bytes | None:
    """Returns a path. After a relative one sysdig prints the absolute one in brackets, and that is preferred."""
    value = (value or b"").strip()
    if value.endswith(b")") and not value.startswith(b"/") and b"(/" in value:
        value = value[value.index(b"(/") + 1 : -1]
    return None if value in _ABSENT else value


def number_of(value: bytes) -> int:
    found = _NUMBER.match(value)
    return integer(found[0]) if found else 0


def _bits(value: bytes | None) -> int:
    """Parses flags by name, since the numbers are sysdig's own. O_RDWR comes with O_RDONLY and O_WRONLY."""
    names = (value or b"").partition(b"(")[2].rstrip(b")").decode("latin-1")
    bits = flag_bits(names)
    return bits & ~calls.O_WRONLY if "O_RDWR" in names else bits


@lru_cache(maxsize=4096)
def _endpoint(text: bytes) -> Address | None:
    ip, _, port = text.decode("latin-1").rpartition(":")
    try:
        return address(ip.strip("[]"), port if port.isdigit() else socket.getservbyname(port))
    except (OSError, ValueError):
        return None


def _ends(kind: bytes, name: bytes) -> Ends | None:
    """Parses a socket's tuple, which sysdig always prints from the client to the server."""
    client, arrow, server = name.partition(b"->")
    if kind == b"u" or (arrow and b":" not in client):
        return Ends("unix", path=server.partition(b" ")[2] or None if arrow else name or None)
    local, remote = _endpoint(client), _endpoint(server)
    protocol = {b"t": "tcp", b"u": "udp"}.get(kind[1:])
    return Ends(protocol, local, remote, side_unknown=True) if local and remote and remote.port else None


def _descriptor(value: bytes | None) -> tuple[int | None, FileRef | None, Ends | None]:
    found = _DESCRIPTOR.match(value or b"")
    if not found:
        return None, None, None
    fd, kind, name = integer(found[1]), found[2] or b"", found[3] or b""
    if kind in (b"f", b"d") and name not in _ABSENT:
        return fd, FileRef(name, mode=stat.S_IFDIR if kind == b"d" else None), None
    if kind == b"p" and name:
        return fd, FileRef(name), None
    return fd, None, _ends(kind, name) if kind[:1] in (b"4", b"6", b"u") else None


def _file(fields: Fields, *keys: bytes, directory: bytes = b"dirfd") -> FileRef:
    path = next((path for key in keys if (path := path_of(fields.get(key)))), None)
    fd, start, _ = _descriptor(fields.get(directory))
    if path and start and start.path and not path.startswith(b"/"):
        path = start.path + b"/" + path
    return FileRef(path, directory=AT_FDCWD if fd is None else fd)


def split_arguments(text: bytes) -> list[bytes]:
    """Splits arguments that sysdig joined with dots, at the dots that are unlikely to be part of one."""
    words: list[bytes] = []
    for piece in _SEPARATOR.split(text.removesuffix(b"...").removesuffix(b".")) if text else ():
        words += option.groups() if (option := _OPTION.fullmatch(piece)) else [piece]
    return words


def _argv(call: Call, fields: Fields) -> None:
    if b"exeline" in fields:
        call.argv = fields[b"exeline"].split()
    elif b"exe" in fields:
        call.argv = [fields[b"exe"], *split_arguments(fields.get(b"args", b""))]
        call.truncated = fields.get(b"args", b"").endswith(b"...")
    call.cwd = call.cwd or working_directory(fields.get(b"cwd"))


def _exec(call: Call, fields: Fields) -> None:
    call.action = Action.EXEC
    _argv(call, fields)
    named = _file(fields, b"filename", b"pathname")
    call.loaded = [named] if named.path and named.path != call.actor.exe else []
    call.loaded.append(FileRef(call.actor.exe))


def _clone(call: Call, fields: Fields) -> None:
    """Reads a clone. The parent and the child each have a line, the child's with a result of 0."""
    _argv(call, fields)
    flags, child = fields.get(b"flags", b""), number_of(fields.get(b"res", b"0"))
    call.forked = not child and b"CLONE_THREAD" not in flags
    if child and b"CLONE_THREAD" not in flags and b"PIDNS" not in flags:
        call.action, call.target = Action.FORK, child


def _exit(call: Call, fields: Fields) -> None:
    call.action, call.maybe_thread = Action.EXIT, not call.thread
    call.target = number_of(fields[b"ret"]) if b"ret" in fields else number_of(fields.get(b"status", b"0")) >> 8


def _open(call: Call, fields: Fields) -> None:
    call.fd, file, _ = _descriptor(fields.get(b"fd"))
    call.action, call.file = Action.OPEN, file or _file(fields, b"name")
    call.flags = _bits(fields[b"flags"]) if b"flags" in fields else calls.O_WRONLY | calls.O_CREAT
    call.file.created = b"O_F_CREATED" in fields.get(b"flags", b"")
    if b"O_DIRECTORY" in fields.get(b"flags", b""):
        call.file.mode = stat.S_IFDIR


def _close(call: Call, fields: Fields) -> None:
    call.action = Action.CLOSE
    call.fd = call.other_fd = _descriptor(fields.get(b"fd"))[0]


def _dup(call: Call, fields: Fields) -> None:
    call.action, call.fd = Action.DUP, _descriptor(fields.get(b"fd") or fields.get(b"oldfd"))[0]
    call.other_fd, call.flags = number_of(fields.get(b"res", b"")), _bits(fields.get(b"flags"))


def _fcntl(call: Call, fields: Fields) -> None:
    if b"F_DUPFD" in fields.get(b"cmd", b"") and b"fd" in fields:
        read_fcntl(call, number_of(fields[b"fd"]), _bits(fields[b"cmd"]), 0, number_of(fields.get(b"res", b"")))


def _pair(action: Action, call: Call, fields: Fields) -> None:
    call.action, call.flags = action, _bits(fields.get(b"flags"))
    call.fd, call.other_fd = _descriptor(fields.get(b"fd1"))[0], _descriptor(fields.get(b"fd2"))[0]
    if action is Action.PIPE and number_of(fields.get(b"ino", b"")):
        call.file = FileRef(b"pipe:[%d]" % number_of(fields[b"ino"]))


def _data(action: Action, call: Call, fields: Fields) -> None:
    if number_of(fields.get(b"res", b"")):
        call.action, (call.fd, call.file, call.ends) = action, _descriptor(fields.get(b"fd"))
        # A datagram's own tuple runs from its sender to its receiver.
        if not call.ends and (ends := _ends(b"4u", fields.get(b"tuple", b""))) and ends.side_unknown:
            local, remote = (ends.local, ends.remote) if action is Action.SEND else (ends.remote, ends.local)
            call.ends = Ends("udp", local, remote)
        if not call.file and not call.ends:
            _unnamed(call, fields)


def _unnamed(call: Call, fields: Fields) -> None:
    """Reads a flow through a descriptor whose line gives its type and no name, such as a raw socket or an eventfd."""
    found = _DESCRIPTOR.match(fields.get(b"fd", b""))
    kind = (found and found[2]) or b"f"
    if kind[:1] in (b"4", b"6", b"u"):
        sender, _, receiver = fields.get(b"tuple", b"").partition(b"->")
        peer = _endpoint(receiver if call.action in (Action.SEND, Action.WRITE) else sender)
        call.ends = Ends("raw" if kind[1:] == b"r" else None, remote=peer and Address(peer.ip, None))
    elif kind not in (b"f", b"d", b"p"):  # no data flows through it, and whatever had its number was closed
        call.action, call.other_fd, call.incidental = Action.CLOSE, call.fd, True


def _copy(call: Call, fields: Fields) -> None:
    if number_of(fields.get(b"res", b"")):
        source, target = (
            next((fields[key] for key in (b"%s_fd" % end, b"fd_%s" % end, b"fd%s" % end) if key in fields), None)
            for end in (b"in", b"out")
        )
        call.action, (call.fd, call.file, _) = Action.COPY, _descriptor(source)
        call.other_fd, call.other_file, call.ends = _descriptor(target)


def _mmap(call: Call, fields: Fields) -> None:
    call.fd, call.file, _ = _descriptor(fields.get(b"fd"))
    if call.file:
        call.action = mapping(_bits(fields.get(b"prot")), _bits(fields.get(b"flags")))


def _socket(call: Call, fields: Fields) -> None:
    call.action, call.fd = Action.SOCKET, _descriptor(fields.get(b"fd"))[0]
    kind = number_of(fields.get(b"type", b""))
    call.flags, call.ends = kind, Ends(protocol_of(_bits(fields.get(b"domain")), kind))


def _bind(call: Call, fields: Fields) -> None:
    if (name := fields.get(b"addr", b"")).startswith(b"/"):
        call.action, call.fd, call.ends = Action.BIND, _descriptor(fields.get(b"fd"))[0], Ends("unix", path=name)


def _connection(action: Action, call: Call, fields: Fields) -> None:
    fd, _, named = _descriptor(fields.get(b"fd"))
    if ends := _ends(b"", fields.get(b"tuple", b"")) or named:
        protocol = ends.protocol or (named and named.protocol) or ("tcp" if action is Action.ACCEPT else None)
        local, remote = (ends.remote, ends.local) if action is Action.ACCEPT else (ends.local, ends.remote)
        call.action, call.fd, call.ends = action, fd, Ends(protocol, local, remote, ends.path)


def _on_file(action: Action, op: str, call: Call, fields: Fields) -> None:
    call.action, call.op = action, op
    call.fd, call.file, _ = _descriptor(fields.get(b"fd"))
    if call.fd is None:
        call.file = _file(fields, b"linkpath", b"path", b"name", b"filename", b"pathname")


def _two_names(action: Action, call: Call, fields: Fields) -> None:
    suffix = b"dirfd" if b"olddirfd" in fields else b"dir"
    call.action, call.file = action, _file(fields, b"oldpath", directory=b"old" + suffix)
    call.other_file = _file(fields, b"newpath", directory=b"new" + suffix)


def _on_process(action: Action, call: Call, fields: Fields) -> None:
    if number_of(fields.get(b"sig", b"1")) and call.actor.container is None:
        call.action, call.target = action, number_of(fields.get(b"pid", b""))
        call.detail = fields.get(b"sig", b"").partition(b"(")[2].rstrip(b")").decode("latin-1") or None


HANDLERS: dict[bytes, Handler] = {
    **each(b"execve execveat", _exec),
    **each(b"clone clone3 fork vfork", _clone),
    b"procexit": _exit,
    **each(b"open openat openat2 creat", _open),
    b"close": _close,
    **each(b"dup dup2 dup3", _dup),
    b"fcntl": _fcntl,
    **each(b"pipe pipe2", partial(_pair, Action.PIPE)),
    b"socketpair": partial(_pair, Action.SOCKETPAIR),
    **each(b"read readv pread pread64 preadv", partial(_data, Action.READ)),
    **each(b"write writev pwrite pwrite64 pwritev", partial(_data, Action.WRITE)),
    **each(b"recv recvfrom recvmsg recvmmsg", partial(_data, Action.RECEIVE)),
    **each(b"send sendto sendmsg sendmmsg", partial(_data, Action.SEND)),
    **each(b"sendfile splice copy_file_range", _copy),
    **each(b"mmap mmap2", _mmap),
    b"socket": _socket,
    b"bind": _bind,
    b"connect": partial(_connection, Action.CONNECT),
    **each(b"accept accept4", partial(_connection, Action.ACCEPT)),
    **each(b"chdir fchdir", partial(_on_file, Action.CHDIR, "")),
    **each(b"mkdir mkdirat symlink symlinkat", partial(_on_file, Action.CREATE, "")),
    **each(b"unlink unlinkat rmdir", partial(_on_file, Action.UNLINK, "")),
    **each(b"chmod fchmod fchmodat", partial(_on_file, Action.CHANGE, "chmod")),
    **each(b"chown lchown fchown fchownat", partial(_on_file, Action.CHANGE, "chown")),
    **each(b"rename renameat renameat2", partial(_two_names, Action.RENAME)),
    **each(b"link linkat", partial(_two_names, Action.LINK)),
    **each(b"kill tgkill", partial(_on_process, Action.SIGNAL)),
    b"ptrace": partial(_on_process, Action.PTRACE),
}
