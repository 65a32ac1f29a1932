"""The common form into which every log format is translated. A call is one thing that one process did."""

from enum import IntEnum, auto
from typing import NamedTuple

from msgspec import Struct

MILLISECOND = 1_000_000

# Linux's generic values, which need not be those of the machine that imports.
O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE = 0, 1, 2, 3
O_CREAT, O_EXCL, O_TRUNC, O_CLOEXEC, O_PATH = 0x40, 0x80, 0x200, 0x80000, 0x200000
O_TMPFILE = 0x400000  # without O_DIRECTORY, whose value differs between architectures
PROT_WRITE, PROT_EXEC, MAP_SHARED = 2, 4, 1
CLONE_THREAD = 0x10000
F_DUPFD, F_SETFD, F_DUPFD_CLOEXEC = 0, 2, 1030
AF_UNIX, AF_INET, AF_INET6 = 1, 2, 10
SOCK_STREAM, SOCK_DGRAM = 1, 2
AT_FDCWD = -100
EINPROGRESS = 115


class Action(IntEnum):
    """Each comment names the fields of `Call` that the action uses. Data moves through `fd`, `file` or `ends`."""

    SEEN = auto()  # the record only shows that the process exists
    FORK = auto()  # target: the child
    EXEC = auto()  # argv, loaded
    EXIT = auto()  # target: the exit code; detail: the signal
    LOGIN = auto()  # a session begins
    AUTHENTICATION = auto()  # a step of a sign-in. ends, account; detail: the method; op: its outcome, if it has one
    COMMAND = auto()  # argv: what sudo was asked to run; it refused if `failed` is set
    CHDIR = auto()  # fd or file
    SIGNAL = auto()  # target or subject; detail
    PTRACE = auto()  # target or subject
    OPERATION = auto()  # op, detail: an operation on the process itself or the kernel, such as setuid

    OPEN = auto()  # fd, file, flags
    CLOSE = auto()  # fd up to other_fd; with O_CLOEXEC in flags, only at the next exec
    DUP = auto()  # fd to other_fd, flags
    PIPE = auto()  # fd, other_fd, flags
    MEMFD = auto()  # fd, flags
    READ = auto()
    WRITE = auto()
    RECEIVE = auto()
    SEND = auto()
    COPY = auto()  # from fd or file to other_fd, other_file or ends
    LOAD = auto()
    SHARE = auto()  # a shared, writable mapping

    SOCKET = auto()  # fd, flags, ends: only the protocol
    SOCKETPAIR = auto()  # fd, other_fd, flags
    BIND = auto()  # fd, ends
    CONNECT = auto()  # fd, ends
    ACCEPT = auto()  # fd, other_fd: the listener, ends, flags
    PEER = auto()  # fd, ends: the call revealed the other end

    CREATE = auto()  # file
    CHANGE = auto()  # fd or file, op, detail
    RENAME = auto()  # file to other_file
    LINK = auto()  # file to other_file
    UNLINK = auto()  # file

    BOOT = auto()  # this and the next three concern the host, and their actor is NOBODY
    RULES_CHANGED = auto()
    CLOCK_SET_BACK = auto()  # target: how far the host's clock is now behind stream time
    LOST = auto()  # target: how many events, since `entered`


class Actor(Struct, frozen=True, gc=False):
    """The calling process, as one record describes it."""

    pid: int
    ppid: int | None = None
    exe: bytes | None = None
    comm: bytes | None = None
    uid: int | None = None
    euid: int | None = None
    gid: int | None = None
    egid: int | None = None
    user: bytes | None = None
    login_uid: int | None = None
    session: int | None = None
    ns_pid: int | None = None
    container: str | None = None
    image: str | None = None
    pod: str | None = None
    pod_namespace: str | None = None
    key: bytes | None = None  # of the audit rule that the record matched; several are joined by \x01


NOBODY = Actor(0)


class FileRef(Struct, gc=False):
    """A file as a record names it. A relative path starts at the descriptor `directory`."""

    path: bytes | None
    inode: tuple[str, int] | None = None  # with its device
    mode: int | None = None
    created: bool = False
    directory: int = AT_FDCWD
    sha256: str | None = None


class Address(NamedTuple):
    ip: str
    port: int | None


class Ends(Struct, frozen=True, gc=False):
    """The addresses of a socket. With `side_unknown`, `local` is the client and `remote` is the server."""

    protocol: str | None = None
    local: Address | None = None
    remote: Address | None = None
    path: bytes | None = None  # of a Unix socket
    side_unknown: bool = False


class Call(Struct, gc=False):
    """One action of one process. `Action` lists the fields that each action uses."""

    action: Action
    time: int  # at which it returned
    actor: Actor
    origin: str = ""
    host: str | None = None
    entered: int = 0  # when it began, if that was noticeably earlier
    coarse: bool = False  # `entered` is exact only to the millisecond
    thread: int = 0
    cwd: bytes | None = None
    argv: list[bytes] | None = None
    fd: int | None = None
    other_fd: int | None = None
    flags: int = 0
    file: FileRef | None = None
    other_file: FileRef | None = None
    loaded: list[FileRef] | None = None
    ends: Ends | None = None
    target: int | None = None
    subject: Actor | None = None  # the target, where the log gives its host pid
    op: str = ""
    detail: str | None = None
    parent: "Call | None" = None  # what the record says of the caller's parent
    account: bytes | None = None
    terminal: bytes | None = None  # such as `pts/1`, in a record of su, sudo or another program that checks users
    failed: Action | None = None  # what a call that failed had tried; its own action is SEEN
    forked: bool = False  # the caller is known to be a new process
    truncated: bool = False  # some of argv is missing
    maybe_thread: bool = False  # the fork or exit may be that of a thread
    incidental: bool = False  # logged for a reason of its own, such as a denial, and not by a rule
    redundant: bool = False  # to be ignored if the log has a better record of such actions
