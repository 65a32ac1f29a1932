"""What is remembered of a host's live objects."""

from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_ingest.logs.calls import Actor, Address
from backtrail_ingest.stream.events import Object


@dataclass(slots=True, eq=False)
class File:
    """An inode, or what a path names where the log has no inodes."""

    sink: Object | None  # the node that writes go to; None for /dev/null and its like
    source: Object | None  # the one that reads come from, which differs for a terminal
    path: bytes | None = None
    inode: tuple[str, int] | None = None
    mode: int | None = None
    links: int = 1


@dataclass(slots=True, eq=False)
class Socket:
    node: Object | None = None  # until it has a peer
    protocol: str | None = None
    local: Address | None = None
    remote: Address | None = None
    path: bytes | None = None
    owner: int = 0
    since: int = 0
    datagram_peers: dict[object, "Socket"] | None = None

    @property
    def source(self) -> Object | None:
        return self.node

    sink = source


@dataclass(slots=True, eq=False)
class Pipe:
    source: Object
    sink: Object  # the same node


class Descriptor(NamedTuple):
    target: File | Socket | Pipe
    readable: bool
    writable: bool
    close_on_exec: bool


@dataclass(slots=True)
class Hold:
    """A process has a descriptor through which data may move unlogged."""

    source: Object | None
    sink: Object | None
    since: int
    origin: str
    inherited: bool = False
    mapped: bool = False
    lent_at: int | None = None  # the process's children when it may have set the descriptor up for the next one
    reported: bool = False  # up to `since`


@dataclass(slots=True, eq=False)
class Process:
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
    fds: dict[int, Descriptor] = field(default_factory=dict)
    holds: dict[int, Hold] = field(default_factory=dict)  # by descriptor; below 0 for those that have none
    pairs: dict[int, tuple[int, int]] = field(default_factory=dict)  # see `Holds.pair`
    children: int = 0  # of this image
    accepted: int | None = None  # the descriptor of the connection that it took last
    pid_round: int = 0  # how often pids had started over when it last acted
    linked: bool = False  # to its parent
    spoke: bool = False  # it has had a record of its own
    preexisting: bool = False  # its birth is not in the log
    awaits_fork: bool = False  # it acted before its parent's fork returned
    peer: str | None = None  # the address that it, or its parent, last accepted
    ended: int = 0
    maybe_ended: int = 0


class Fork(NamedTuple):
    """A fork whose child is yet to show itself, with the parent as it was then."""

    parent: Process
    time: int
    thread: int
    origin: str
