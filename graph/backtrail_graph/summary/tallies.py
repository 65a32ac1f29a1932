"""The counts that a store keeps beside the graph, and the interface that adds them up."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from backtrail_graph.model.types import SECOND, TIME_MAX

HOUR = 3_600 * SECOND
MOMENT = 10 * SECOND

SEPARATOR = "\x1f"
"""Stands between the parts of a subject. It cannot occur in one, since control characters are escaped."""


class Topic(StrEnum):
    """What is counted. Each comment lists the parts of the subject."""

    ACTIVITY = "activity"  # an `Activity`
    MOMENTS = "moments"  # the same, by `MOMENT`; all else is counted by `HOUR`
    LOGIN = "login"  # account, peer, method
    FAILURE = "failure"  # peer
    REFUSAL = "refusal"  # path, error, what was tried, program
    PRIVILEGE = "privilege"  # old user, new user, program
    OUTBOUND = "outbound"  # peer, its port, program
    INBOUND = "inbound"  # peer, the host's port, program
    ADDRESS = "address"  # an address of the host
    PROGRAM = "program"  # program
    PAIR = "pair"  # parent's program, child's program
    EXECUTABLE = "executable"  # path, what was done with it
    STARTUP = "startup"  # path, why it matters
    USER = "user"  # name, uid
    SESSION = "session"  # session


class Activity(StrEnum):
    PROGRAMS = "programs"
    CONNECTIONS = "connections"
    CHANGES = "changes"


class Tally(NamedTuple):
    """How often one thing happened in one bucket of time. Times are UTC."""

    topic: str
    bucket: int  # its start
    host: str
    subject: str
    user: str
    login: int  # the `login_key` of the user who signed in, or 0
    session: int  # the digest of the session, or 0
    run: str
    dataset: str
    times: int
    first: int
    last: int
    node: str  # the node of the last time


IDENTITY = Tally._fields[: Tally._fields.index("times")]
"""The fields that tell one tally from another."""


@dataclass(frozen=True)
class Scope:
    """The tallies to add up. One that is for any of the `users` or `logins` counts, unless both are None."""

    since: int = 0
    until: int = TIME_MAX
    hosts: list[str] | None = None
    users: list[str] | None = None
    logins: list[int] | None = None
    sessions: list[int] | None = None


class Order(StrEnum):
    COMMONEST = "times DESC, last DESC, subject"
    RAREST = "times, last DESC, subject"
    LATEST = "last DESC, subject"


class Total(NamedTuple):
    """The sum of one subject's tallies. `node` and `host` are those of the last time."""

    subject: str
    times: int
    first: int
    last: int
    hosts: int
    users: int
    node: str
    host: str

    @property
    def parts(self) -> list[str]:
        return self.subject.split(SEPARATOR)


class Summary(ABC):
    """A store's tallies. What several datasets hold of one run counts once."""

    @abstractmethod
    def replace(self, tallies: Sequence[Tally]) -> None:
        """Stores tallies that no batch brought, in place of any with the same identity."""

    @abstractmethod
    def totals(self, topic: Topic, scope: Scope, order: Order, limit: int, *, by_host: bool = False) -> list[Total]:
        """Adds up the tallies of each subject that overlap the scope's span, over all hosts unless `by_host`."""

    @abstractmethod
    def series(self, topic: Topic, scope: Scope, step: int) -> list[tuple[int, str, int]]:
        """Returns the start of each step of time, a subject, and its count in that step."""
