"""One audit event: the records that share a time and a serial, however they were written down."""

from msgspec import Struct

from backtrail_ingest.logs.calls import Actor, Address, Call, Ends
from backtrail_ingest.logs.formats.values import BadLineError


class PathRecord(Struct, gc=False):
    """A PATH record."""

    name: bytes | None
    inode: tuple[str, int] | None
    mode: int | None
    role: str  # NORMAL, PARENT, CREATE, DELETE or UNKNOWN; empty from kernels before 3.10

    def __post_init__(self) -> None:
        if self.mode is not None and not 0 <= self.mode <= 0xFFFF:
            raise BadLineError("a file's mode is out of range")


class Message(Struct, gc=False):
    """What a program such as sshd or sudo reports of a user."""

    op: bytes = b""
    succeeded: bool = True
    account: bytes | None = None
    command: bytes | None = None
    remote: Address | None = None
    local: Address | None = None
    terminal: bytes | None = None


class AuditEvent(Struct, gc=False):
    """The fields of one event.

    Its records may lie apart, even in two files. Each run of adjacent records is read as an event, and `absorb` merges
    them.
    """

    time: int  # at which the call began
    serial: int
    host: str | None
    origin: str
    kind: str | None = None  # the type of a record that is not about a system call
    actor: Actor | None = None
    arch: str | None = None
    syscall: str | None = None
    result: int | None = None  # negative if the call failed
    args: list[int] | None = None
    socketcall: list[int] | None = None
    cwd: bytes | None = None
    items: dict[int, PathRecord] | None = None
    argc: int | None = None
    argv: dict[tuple[int, int], bytes] | None = None  # by argument and piece
    title: list[bytes] | None = None
    sockaddr: bytes | Ends | None = None
    fd_pair: tuple[int, int] | None = None
    mapped_fd: int | None = None
    open_flags: int | None = None
    subject: Actor | None = None
    module: str | None = None
    message: Message | None = None
    parent: Call | None = None
    changes_rules: bool = False

    def absorb(self, other: "AuditEvent") -> None:
        """Adds the fields of another part of the same event."""
        for field in self.__struct_fields__:
            own, more = getattr(self, field), getattr(other, field)
            if own is None:
                setattr(self, field, more)
            elif isinstance(own, dict) and more:
                own.update(more)
        self.changes_rules |= other.changes_rules
        if other.syscall:
            self.actor, self.origin = other.actor, other.origin

    def add_path(self, index: int, item: PathRecord) -> None:
        self.items = self.items or {}
        self.items[index] = item

    def set_arguments(self, argv: list[bytes] | None) -> None:
        if argv:
            self.argc, self.argv = len(argv), {(index, 0): argument for index, argument in enumerate(argv)}
