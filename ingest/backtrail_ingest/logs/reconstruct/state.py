"""The state that is kept about a host's live processes, files, sockets and pipes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from backtrail_ingest.logs.calls import Actor, Address
from backtrail_ingest.logs.commands.intent import Remote
from backtrail_ingest.stream.events import Object

if TYPE_CHECKING:
    from backtrail_ingest.logs.reconstruct.claims import Claim


class File(Struct, eq=False):
    """An inode or, where the log has no inodes, the file that a path names."""

    sink: Object | None  # the node that writes go to; None for /dev/null and its like
    source: Object | None  # the one that reads come from, which differs for a terminal
    path: bytes | None = None
    inode: tuple[str, int] | None = None
    mode: int | None = None
    links: int = 1
    since: int = 0  # when the log first showed it
    changed: int = 0  # when it was last opened for writing, or moved
    has_origin: bool = False  # a record or a command line tells who made it
    unconfirmed: tuple["Claim", ...] = ()  # the latest commands that made it what it is, until it is run
    stated: int = 0  # when a command line wrote it, if no record has shown it since
    is_planted: bool = False  # a command line wrote it, so the system did not come with it, wherever it lies


class Socket(Struct, eq=False):
    node: Object | None = None  # None until it has a peer
    protocol: str | None = None
    local: Address | None = None
    remote: Address | None = None
    path: bytes | None = None
    owner: int = 0
    since: int = 0
    program: bytes | None = None  # of its owner
    peer: Object | None = None  # the other end, if that is on this host
    rivals: tuple["Socket", ...] = ()  # ends that waited beside it, any of which its other end may be joined to
    closed: bool = False  # by the process that opened it
    signer: int = 0  # the pid that checks the sign-in on this connection
    datagram_peers: dict[object, "Socket"] | None = None

    @property
    def source(self) -> Object | None:
        return self.node

    sink = source


class Pipe(Struct, eq=False):
    source: Object
    sink: Object  # the same node


class Descriptor(NamedTuple):
    target: File | Socket | Pipe
    readable: bool
    writable: bool
    close_on_exec: bool
    opened: bool = False  # the log shows its opening, so its access is known


class HeldFlow(Struct, gc=False):
    """A flow that may be taking place, unlogged, through a descriptor that a process holds."""

    source: Object | None
    sink: Object | None
    since: int
    origin: str
    inherited: bool = False
    mapped: bool = False
    children_at_setup: int | None = None  # set if the descriptor may be meant for the next child
    reported: bool = False  # the flow up to `since` has been reported


class SignIn(Struct):
    """How far a process has got with checking a user."""

    account: bytes | None = None
    method: str | None = None
    failed: bool = False
    done: bool = False


class Process(Struct, eq=False):
    """One pid from fork to exit. `node` is its current image, which began at `born`."""

    pid: int
    node: Object
    born: int
    last: int
    actor: Actor  # as its latest record described it
    ppid: int | None = None
    exe: bytes | None = None
    argv: list[bytes] | None = None
    cwd: bytes | None = None
    session: int | None = None
    container: str | None = None
    previous: Object | None = None  # the image before this one
    fds: dict[int, Descriptor] = {}
    holds: dict[int, HeldFlow] = {}  # by descriptor; below 0 for those that have none
    pairs: dict[int, tuple[int, int]] = {}  # see `InferredFlows.pair`
    children: int = 0  # of this image
    accepted: int | None = None  # the descriptor of the connection that it took last
    pid_wraps: int = 0  # how often pids had wrapped around when it last acted
    linked: bool = False  # an edge ties it to its parent
    has_record: bool = False  # the log has a record of one of its own calls
    preexisting: bool = False  # its birth is not in the log
    in_namespace: bool = False  # its forks return the pids of a namespace of its own
    awaits_fork: bool = False  # it acted before its parent's fork returned
    inbound: Socket | None = None  # the connection that it, or its parent, last accepted
    outbound: Socket | None = None  # the one that it, or its parent, last opened
    remotes: Sequence[Remote] = ()  # the connections that its command line states
    started_as: Actor | None = None  # as its exec described it; some sensors' other records say less
    forked_by: "Process | None" = None  # a guess, for a subshell that has no record
    script: "Claim | None" = None  # that it is said to run, until a child shows that it does
    may_launch: bool = True  # it may start programs that its command line does not name
    folder_scope: int = 0  # the pid from which it inherits an unknown working directory
    keys: tuple[bytes, ...] = ()  # of the audit rules that this image has matched
    sign_in: SignIn | None = None
    previous_tick: int = 0  # its last call before the tick of the clock in which it last acted
    ended: int = 0
    maybe_ended: int = 0


class Fork(NamedTuple):
    """A fork whose child has not yet appeared in the log, with a copy of the parent as it was then."""

    parent: Process
    time: int
    thread: int
    origin: str
