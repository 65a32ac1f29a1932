"""The stream's types, as docs/reference/stream.md defines them. Events name objects by their index in the batch."""

from collections.abc import Iterator
from enum import IntEnum
from hashlib import blake2b
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from backtrail_graph.model.types import SECOND, Facts, Integer, RulesInForce

# Sums of these stay within the 64 bits that the stores hold.
Time = Annotated[int, Meta(ge=0, lt=2**62)]
Offset = Annotated[int, Meta(gt=-(2**62), lt=2**62)]
Natural = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Id = Annotated[bytes, Meta(min_length=16, max_length=16)]


def named_id(text: str) -> bytes:
    """Returns the id of a host or a boot that a log knows only by name."""
    return blake2b(text.encode(), digest_size=16).digest()


class ObjectKind(IntEnum):
    PROCESS = 0
    FILE = 1
    SOCKET = 2
    PIPE = 3
    MEMORY = 4


class Object(Struct, array_like=True, frozen=True, cache_hash=True, gc=False):
    kind: int
    key: bytes
    durable: bool = False
    pid: Integer | None = None


class KnownObject(Object, frozen=True, cache_hash=True):
    """An object that an importer found in the store, and whose key it cannot derive. No frame can carry one."""

    id: str = ""


class Interval(IntEnum):
    """Whether a flow stands for routine flows at any times within its span, and whether more may follow."""

    NONE = 0
    OPEN = 1
    CLOSED = 2


class Flow(Struct, tag=0, array_like=True, gc=False):
    op: str
    source: Natural
    target: Natural
    first: Offset
    span: Time | None
    count: Natural = 1
    thread: Integer = 0
    inferred: bool = False
    detail: str | None = None
    origin: str | None = None
    from_command: bool = False
    attempted: bool = False
    interval: Interval = Interval.NONE
    position: Natural = 0
    cause: Offset | None = None
    cause_guessed: bool = False


class Description(Struct, tag=1, array_like=True, gc=False):
    object: Natural
    at: Offset
    facts: Facts


class Naming(Struct, tag=2, array_like=True, gc=False):
    object: Natural
    at: Offset
    path: bytes
    gone: bool = False
    namespace: Integer = 0


class DirectoryMove(Struct, tag=3, array_like=True, gc=False):
    at: Offset
    old: bytes
    new: bytes
    namespace: Integer = 0


class Notice(Struct, tag=4, array_like=True, gc=False):
    """A finding about an object, such as a deviation or a rule's match."""

    object: Natural
    at: Offset
    rule: str
    message: str


class Decision(Struct, tag=5, array_like=True, gc=False):
    """A record that a policy rule matched what a process tried to do, or that the kernel refused it."""

    process: Natural
    target: Natural
    at: Offset
    rule: str  # for a refusal, the name of the error
    outcome: str
    op: str
    detail: str = ""
    thread: Integer = 0


class LevelChange(Struct, tag=6, array_like=True, gc=False):
    """A change of recording level for the process tree below `object`, or for the whole host if that is None."""

    object: Natural | None
    at: Offset
    level: str
    span: Time | None
    cause: str


class RelayedSend(Struct, tag=8, array_like=True, gc=False):
    """One send within an interval, and the receive from `client`, `wait` earlier, that caused it."""

    process: Natural
    at: Offset
    upstream: Natural
    thread: Integer
    position: Natural
    client: Natural | None = None
    wait: Time = 0
    heard_thread: Integer = 0
    heard_position: Natural = 0
    guessed: bool = False


Event = Flow | Description | Naming | DirectoryMove | Notice | Decision | LevelChange | RelayedSend


class SocketDescription(Struct, tag=7, array_like=True, gc=False):
    """A compact encoding of a socket's `Description`, which is expanded when a frame is decoded."""

    object: Natural
    at: Offset
    protocol: str
    role: str | None
    netns: Integer
    local_ip: str
    local_port: Integer
    remote_ip: str
    remote_port: Integer
    facts: Facts

    def in_full(self) -> Description:
        facts = replace(
            self.facts,
            protocol=self.protocol,
            role=self.role,
            netns=self.netns,
            local_ip=self.local_ip,
            local_port=self.local_port,
            remote_ip=self.remote_ip,
            remote_port=self.remote_port,
        )
        return Description(self.object, self.at, facts)


class Start(Struct, tag=10, array_like=True, gc=False):
    """A fork or an exec with the new image's description, which is expanded when a frame is decoded."""

    object: Natural
    at: Offset
    parent: Natural
    is_exec: bool
    thread: Integer
    ppid: Integer
    ns_pid: Integer | None
    exe: bytes
    argv: list[bytes]
    comm: bytes

    def in_full(self, base: int, earlier: Facts) -> Iterator[Event]:
        """Yields the events that this stands for, given the batch's base and the last process that it described."""
        if self.is_exec:
            yield Description(self.parent, self.at, Facts(ended=base + self.at))
        shared = {name: getattr(earlier, name) for name in _SHARED_FACTS}
        own = Facts(exe=self.exe, argv=self.argv, comm=self.comm, ppid=self.ppid, ns_pid=self.ns_pid, **shared)
        yield Description(self.object, self.at, replace(own, started=base + self.at))
        yield Flow("exec" if self.is_exec else "fork", self.parent, self.object, self.at, 0, 1, self.thread)


_SHARED_FACTS = "cwd", "cgroup", "container", "uid", "euid", "gid", "egid", "user", "login_uid", "session"


class FileUse(Struct, tag=11, array_like=True, gc=False):
    """A file's name, what `process` did to it and its description, which is expanded when a frame is decoded."""

    object: Natural
    at: Offset
    path: bytes
    gone: bool
    namespace: Integer
    op: str  # empty if nothing was done
    process: Natural
    thread: Integer
    mode: Integer | None = None
    inode: Integer | None = None
    owner: Integer | None = None

    def in_full(self) -> Iterator[Event]:
        if self.mode is not None:
            yield Description(self.object, self.at, Facts(mode=self.mode, inode=self.inode, owner=self.owner))
        yield Naming(self.object, self.at, self.path, self.gone, self.namespace)
        if self.op:
            yield Flow(self.op, self.process, self.object, self.at, 0, 1, self.thread)


class Step(Struct, array_like=True, gc=False):
    """One flow of a `Connection`."""

    op: Literal[0, 1, 2, 3]  # its place in `_STEP_OPS`
    after: Annotated[int, Meta(gt=-(2**56), lt=2**56)]  # the step before it, or the description
    position: Natural
    span: Time = 0
    thread: Integer | None = None


_STEP_OPS = "accept", "connect", "receive", "send"


class Connection(Struct, tag=9, array_like=True, gc=False):
    """A TCP socket with its description and its first flows, which is expanded when a frame is decoded."""

    key: bytes
    at: Annotated[int, Meta(gt=-(2**61), lt=2**61)]
    process: Natural
    thread: Integer
    steps: Annotated[list[Step], Meta(max_length=16)]
    served: bool
    netns: Integer
    local_ip: str
    local_port: Integer
    remote_ip: str
    remote_port: Integer
    facts: Facts

    def in_full(self, socket: int) -> Iterator[Event]:
        """Yields the events that this stands for, given the socket's index among the objects."""
        sides = self.local_ip, self.local_port, self.remote_ip, self.remote_port
        role, first = "server" if self.served else "client", self.at
        yield SocketDescription(socket, first, "tcp", role, self.netns, *sides, self.facts).in_full()
        for step in self.steps:
            first += step.after
            op, thread = _STEP_OPS[step.op], self.thread if step.thread is None else step.thread
            source, target = (socket, self.process) if op in ("accept", "receive") else (self.process, socket)
            yield Flow(op, source, target, first, step.span, 1, thread, position=step.position)


class Loss(Struct, array_like=True):
    reason: str
    count: Natural
    first: Time
    last: Time


class Segment(Struct, array_like=True):
    """Where a frame lies in a recording that is a folder of segments."""

    number: Natural
    oldest: Natural  # the segments before this one have aged out
    begins: bool  # the frame is its segment's first


class SourceText(Struct, array_like=True):
    """Consecutive lines of the log that an importer is sending, with what it has read of the file so far."""

    id: Annotated[str, Meta(pattern="^[0-9a-f]{12}$")]
    path: Annotated[str, Meta(max_length=2**14)]
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    size: Natural
    line: Natural  # the number of the last
    packed: bytes


class Envelope(Struct, omit_defaults=True):
    """The header of a batch: who wrote it, its place in the run, its time span and what was lost."""

    host: Id
    boot: Id
    run: Id
    seq: Natural
    base: Time
    until: Time
    name: bytes
    site: str = ""
    utc_offset: Offset = 0
    delta: Time = SECOND
    source: str = "collector"
    version: str = ""
    kernel: str = ""
    final: bool = False
    lost: list[Loss] = []
    blind: list[str] = []
    hidden: list[Loss] = []
    rules: RulesInForce | None = None
    groups: tuple[str, ...] | None = None
    addresses: tuple[str, ...] = ()
    segment: Segment | None = None
    text: SourceText | None = None  # a frame that has it has no events, and is part of no run


class Batch(Struct):
    envelope: Envelope
    objects: list[Object] = []
    events: list[Event] = []
    unknown: int = 0  # events that the reader skipped
    sealed: bytes = b""  # the frame that it came in, if that has a seal
