"""The common forms into which the logs of services and shells are translated."""

from enum import StrEnum

from msgspec import Struct

from backtrail_ingest.logs.calls import Address

UNDATED = 0
"""The time of a record whose log gives none."""

NO_TERMINAL = b""
"""The terminal of a command that is known to have had none."""


class Record(Struct, tag=True, array_like=True, gc=False):
    """One thing that a log says happened. `origin` is its place in the log, as FILE:LINE."""

    time: int
    host: str | None
    origin: str

    @property
    def identity(self) -> tuple[int, str]:
        """Returns what tells records apart. Files in different folders may have one name."""
        return self.time, self.origin

    @property
    def file(self) -> str:
        return self.origin.rpartition(":")[0]


class Boot(Record):
    """The host started, so every session before it has ended."""


class SignIn(Record):
    """An attempt to sign in, over the network or at a console."""

    program: bytes
    pid: int | None
    account: bytes
    peer: Address | None = None
    peer_name: str | None = None  # where the log has a name in place of the address
    method: str | None = None
    key: str | None = None  # the type and fingerprint of a public key
    terminal: bytes | None = None
    failed: bool = False
    uid: int | None = None
    count: int = 1
    secondary: bool = False  # the program usually logs the same attempt in a fuller line


class SignOut(Record):
    pid: int | None
    terminal: bytes | None = None


class SessionNumber(Record):
    """systemd-logind's number for a new session, which is also the kernel's audit session id."""

    account: bytes
    number: int


class UserSwitch(Record):
    """A use of sudo, su or the like. Without a command, it started a shell."""

    program: bytes
    pid: int | None
    user: bytes | None
    account: bytes  # the one that was asked for
    terminal: bytes | None = None
    cwd: bytes | None = None
    command: bytes | None = None
    refusal: str | None = None
    continues: bool = False  # it holds only the rest of the long command before it


class ScheduledJob(Record):
    """A command that cron started."""

    pid: int | None
    account: bytes
    command: bytes
    by_cronie: bool = False  # the cron of Red Hat's family


class CrontabReload(Record):
    """Cron noticed that a crontab had changed. One under /etc has no account of its own."""

    account: bytes | None
    path: bytes


class AccountChange(Record):
    """A change to an account, a group or a crontab, and the files that hold it."""

    program: bytes
    pid: int | None
    summary: str
    paths: list[bytes]
    subject: bytes | None = None  # the account or group that was changed
    user: bytes | None = None  # who did it
    terminal: bytes | None = None


class TypedCommand(Record):
    """A line of a shell's history."""

    shell: bytes
    account: bytes | None
    command: bytes


class Request(Record):
    """A request that a web server answered. Its time is exact only to the second."""

    client: str  # an address, or a name where the server looks names up
    method: str
    target: str
    status: int
    size: int = 0
    agent: str | None = None
    forwarded_for: list[str] = []  # as the client and its proxies claimed, the nearest hop last
    site: str | None = None
    port: int | None = None  # the server's
    error: str | None = None
    secondary: bool = False  # it is from another log than the access log, which usually has it too


class Transport(StrEnum):
    TCP = "tcp"
    UDP = "udp"


class Connection(Record):
    """A connection as a network sensor saw it."""

    protocol: Transport
    client: Address
    server: Address
    duration: int = 0
    client_bytes: int | None = None
    server_bytes: int | None = None
    answered: bool = True


class Lookup(Record):
    """A name that a client asked a resolver for, and the addresses that it got."""

    client: str
    name: str
    answers: list[str]
    resolver: str | None = None


class PodExec(Record):
    """A request to the Kubernetes API server to run a command in a pod."""

    user: str
    impersonated: str | None
    sources: list[str]  # the connection's own address last
    agent: str | None
    namespace: str
    pod: str
    argv: list[bytes]
    status: int


class SensorAlert(Record):
    """An alert, as its sensor would post it. It is joined to nothing here."""

    text: bytes


AnyRecord = (
    Boot
    | SignIn
    | SignOut
    | SessionNumber
    | UserSwitch
    | ScheduledJob
    | CrontabReload
    | AccountChange
    | TypedCommand
    | Request
    | Connection
    | Lookup
    | PodExec
)
