"""What a staging script says that it did. The guest writes this as JSON beside each recording."""

from dataclasses import dataclass, field
from itertools import pairwise


@dataclass(frozen=True)
class Role:
    """Describes a node. Texts are shell patterns. Where several nodes fit, the role's steps tell them apart."""

    kind: str
    path: str | None = None  # any name that a file has had
    exe: str | None = None
    command: str | None = None
    pid: int | None = None
    remote_ip: str | None = None
    remote_port: int | None = None
    local_port: int | None = None


@dataclass(frozen=True)
class Step:
    """Information flowed from one role to another.

    On the way it may pass pipes, Unix sockets, forked copies of a program, and the programs named in `through`.
    """

    source: str
    target: str
    through: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trace:
    """A question that an analyst would ask, and the steps that its answer should show."""

    direction: str
    select: str
    steps: list[Step]
    entry: tuple[str, ...] = ()  # of a backward trace: the roles that count as the true entry point
    at: str | None = None
    fallback: str | None = None  # the role of a process to start from, where a source has no match for `select`
    cleans_up: bool = False  # its impact list should hold all the leftovers, and nobody else's files or processes


@dataclass(frozen=True)
class Truth:
    roles: dict[str, Role] = field(default_factory=dict)
    traces: list[Trace] = field(default_factory=list)  # ordinary work has none
    leftovers: tuple[str, ...] = ()  # the roles of the files and processes that the intruder left or changed
    by_products: tuple[str, ...] = ()  # patterns of further paths that the intruder's programs changed in passing
    unwitting: tuple[str, ...] = ()  # the roles of processes that an honest person started
    clock_errors: dict[str, float] = field(default_factory=dict)  # in seconds, by host, for a story on several


def process(program: str, command: str | None = None, pid: int | None = None) -> Role:
    return Role("process", exe=f"*/{program}", command=command, pid=pid)


def file(path: str) -> Role:
    return Role("file", path=path)


def connection(remote_ip: str, remote_port: int | None = None, local_port: int | None = None) -> Role:
    return Role("socket", remote_ip=remote_ip, remote_port=remote_port, local_port=local_port)


def chain(*roles: str) -> list[Step]:
    return [Step(source, target) for source, target in pairwise(roles)]
