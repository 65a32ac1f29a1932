"""The types of the graph. Times are nanoseconds of stream time; text from a host is bytes."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

SECOND = 1_000_000_000

TIME_MAX = 2**63 - 1
"""The `last` of a flow that has not ended, and the bound of a trace that starts at the end."""

NO_BATCH = -1
"""The `seq` of an update that ingest makes itself. It is always applied, and is no part of its writer's run."""

Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
"""An integer that both stores can hold."""


class Kind(StrEnum):
    PROCESS = "process"
    FILE = "file"
    SOCKET = "socket"
    PIPE = "pipe"
    MEMORY = "memory"


class Direction(StrEnum):
    BACKWARD = "backward"
    FORWARD = "forward"

    @property
    def opposite(self) -> "Direction":
        return Direction.FORWARD if self is Direction.BACKWARD else Direction.BACKWARD


class Facts(Struct, omit_defaults=True, gc=False):
    """What a source has said about a node; docs/reference/stream.md explains each field."""

    pid: Integer | None = None
    parent: str | None = None  # the id of the image that forked or became this one; set by the builder
    exe: bytes | None = None
    argv: list[bytes] | None = None
    cwd: bytes | None = None
    comm: bytes | None = None
    ppid: Integer | None = None
    ns_pid: Integer | None = None
    uid: Integer | None = None
    euid: Integer | None = None
    gid: Integer | None = None
    egid: Integer | None = None
    user: bytes | None = None
    login_uid: Integer | None = None
    session: Integer | None = None
    started: Integer | None = None
    ended: Integer | None = None
    exit_code: Integer | None = None
    exit_signal: Integer | None = None
    preexisting: bool | None = None
    cgroup: bytes | None = None
    container: str | None = None
    image: str | None = None
    pod: str | None = None
    pod_namespace: str | None = None
    pod_labels: list[str] | None = None
    audit_keys: list[str] | None = None

    mode: Integer | None = None
    inode: Integer | None = None
    owner: Integer | None = None
    sha256: str | None = None
    measured: str | None = None

    protocol: str | None = None
    role: str | None = None
    local_ip: str | None = None
    local_port: Integer | None = None
    remote_ip: str | None = None
    remote_port: Integer | None = None
    nat_local_ip: str | None = None
    nat_local_port: Integer | None = None
    nat_remote_ip: str | None = None
    nat_remote_port: Integer | None = None
    netns: Integer | None = None
    dns: str | None = None

    account: bytes | None = None
    auth_method: str | None = None
    auth_key: str | None = None

    request: str | None = None
    http_status: Integer | None = None
    user_agent: str | None = None
    forwarded_for: list[str] | None = None
    bytes_sent: Integer | None = None
    bytes_received: Integer | None = None
    basis: str | None = None

    label: bytes | None = None
    security_label: str | None = None
    truncated: bool | None = None

    def overlaid(self, newer: "Facts") -> "Facts":
        return replace(self, **{name: value for name, value in asdict(newer).items() if value is not None})


class Name(Struct, gc=False):
    """One path of a node, in one mount namespace."""

    path: bytes
    namespace: int
    since: int
    seen: int  # the last time that it was known to hold, or 0
    gone: int  # the last time that it was removed, or 0

    @property
    def until(self) -> int:
        return self.gone if self.gone and self.gone >= self.seen else TIME_MAX


class Node(Struct):
    id: str
    kind: Kind
    host: str
    boot: str
    first_seen: int
    last_seen: int
    facts: Facts = field(default_factory=Facts)
    names: list[Name] = []

    @property
    def name(self) -> Name | None:
        """Returns the newest name that still holds, or else the one that was removed last."""
        return max(self.names, key=lambda name: (name.until, name.since, name.path), default=None)

    @property
    def path(self) -> bytes | None:
        name = self.name
        return name.path if name else None


class Edge(Struct, frozen=True, order=True, gc=False):
    """A run of one operation, pointing the way that information flows."""

    source: str
    target: str
    op: str
    first: int
    last: int
    count: int = 1
    thread: int = 0
    inferred: bool = False
    detail: str = ""
    origin: str = ""
    from_command: bool = False  # it is inferred from a command line
    attempted: bool = False  # and no record confirms that it took effect
    interval: bool = False  # it stands for routine flows at any times within its span
    position: int = 0  # TCP's sequence number of the first byte sent, or of the byte after those received
    cause: int = 0  # the `first` of the flow into the source that made it do this
    cause_guessed: bool = False  # the thread had other business too

    @property
    def key(self) -> tuple[str, str, str, int, int]:
        return self.source, self.target, self.op, self.thread, self.first

    def near(self, direction: Direction) -> str:
        """Returns the end from which a trace in this direction takes the edge."""
        return self.target if direction is Direction.BACKWARD else self.source

    def far(self, direction: Direction) -> str:
        """Returns the end that a trace in this direction reaches through the edge."""
        return self.source if direction is Direction.BACKWARD else self.target


class Relay(Struct, frozen=True, gc=False):
    """One send within an interval, and the receive from a client that caused it. With no client, nothing did."""

    process: str
    at: int
    upstream: str
    thread: int
    position: int
    client: str
    heard: int
    heard_thread: int = 0
    heard_position: int = 0
    guessed: bool = False


class Move(Struct, frozen=True):
    """A directory's rename, which changes every name below it."""

    host: str
    at: int
    old: bytes
    new: bytes
    namespace: int = 0


class Gap(Struct, frozen=True):
    """A span of one host's time for which the graph is incomplete."""

    host: str
    reason: str
    count: int
    first: int
    last: int
    message: str


class Finding(Struct, frozen=True, omit_defaults=True):
    """Something that ingest noticed, which the API turns into an alert."""

    host: str
    at: int
    node: str
    rule: str
    message: str
    severity: Literal["low", "medium", "high"] = "high"
    target: str = ""  # of a rule's decision: what the process `node` tried to act on


class RulesInForce(Struct, frozen=True):
    """What a collector says of its rules."""

    version: str = ""
    level: str = "full"  # after the CPU budget
    enforce: bool = False
    source: str = "file"
    refused: str | None = None  # why it did not take the latest document


class Writer(Struct, frozen=True):
    """One start of a collector or an importer on one host."""

    host: str
    boot: str
    run: str
    name: bytes
    site: str = ""
    source: str = "collector"
    version: str = ""
    kernel: str = ""
    delta: int = SECOND
    rules: RulesInForce | None = None
    groups: tuple[str, ...] | None = None  # None unless it listens to the control topic
    addresses: tuple[str, ...] = ()  # the host's own, as its log shows them or the user gave them


class Measurement(Struct, frozen=True):
    """The hash that a node had at one time. A node's facts hold only the latest."""

    host: str
    at: int
    node: str
    sha256: str  # empty if it could not be taken


class Seal(Struct, frozen=True):
    """A seal whose signatures hold."""

    key: str  # the host's, in hex
    period: int
    previous: bytes
    digest: bytes
    late: bool = False  # the period is later than the frame's own time


class Update(Struct):
    """All that one batch adds to the graph. Values are absolute, so applying it again changes nothing."""

    writer: Writer
    seq: int
    first: int
    last: int
    utc_offset: int = 0
    final: bool = False
    blind: list[str] = []
    nodes: list[Node] = []
    edges: list[Edge] = []
    relays: list[Relay] = []
    moves: list[Move] = []
    gaps: list[Gap] = []
    hidden: list[Gap] = []  # what was left unrecorded on purpose; its run keeps these, merged
    findings: list[Finding] = []
    measurements: list[Measurement] = []
    seal: Seal | None = None
    frame: bytes = b""  # as it was sealed
