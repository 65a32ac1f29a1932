"""What detection stores: a rule's matches on one host and day, with all that grouping them needs. Times are UTC."""

from enum import StrEnum
from hashlib import blake2b
from typing import Literal, get_args

from msgspec import Struct

from backtrail_graph.model.types import SECOND

HOUR = 3_600 * SECOND
DAY = 24 * HOUR

Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

TACTICS = (
    *("reconnaissance", "resource-development", "initial-access", "execution", "discovery", "privilege-escalation"),
    *("persistence", "credential-access", "lateral-movement", "collection", "command-and-control", "exfiltration"),
    *("impact", "defense-evasion"),
)
"""ATT&CK's tactics, in the order in which an intrusion on one host tends to use them."""


class OriginKind(StrEnum):
    """What started a tree of processes."""

    SERVER = "server"  # a process that answers requests from the network
    LOGIN = "login"
    JOB = "job"  # cron, at or init
    CONTAINER = "container"  # a container runtime
    SERVICE = "service"  # any other daemon
    UNKNOWN = "unknown"


class RuleSummary(Struct, frozen=True, omit_defaults=True):
    """What a detection keeps of its rule."""

    name: str
    title: str
    severity: Severity
    tactic: str = ""
    techniques: tuple[str, ...] = ()
    author: str = ""
    outcome: str = ""  # a noun phrase for an incident's title, such as "a reverse shell"
    supporting: bool = False  # it adds to an incident, and never makes one alone


class Ties(Struct, frozen=True, omit_defaults=True):
    """Where a detection's process came from, and so what the detection is connected to."""

    root: str  # the first process below init, cron, sshd or a server
    origin: OriginKind
    starter: str = ""  # the name of the program that started the root
    entry: str = ""  # the connection on which the request or login arrived
    managed: bool = False  # a package manager or configuration management ran it
    untraced: bool = False  # the record cannot show what caused its root
    links: tuple[str, ...] = ()  # sessions and connections; detections that share one are connected
    causes: tuple[str, ...] = ()  # the roots that wrote what it ran or read
    hints: tuple[str, ...] = ()  # addresses, paths, accounts and services; they connect only what is suspicious
    inferred: tuple[str, ...] = ()  # those of the entry, the links and the causes that no record proves
    account: str = ""  # as whom a login signed in
    client: str = ""  # the address from which the request or login certainly came


class Detection(Struct, omit_defaults=True, gc=False):
    at: int
    last: int
    node: str  # the process that acted
    reason: str
    ties: Ties
    target: str = ""
    count: int = 1
    seed: str = ""  # the id that its incident has if this is the incident's oldest detection
    noted: int = 0  # when it was first stored, by the wall clock
    from_command: bool = False  # its event is inferred from a command line
    attempted: bool = False  # and no record confirms that it took effect


class Series(Struct, omit_defaults=True):
    """The detections of one day that are alike: one rule, host, origin, user, program and kind of command."""

    likeness: str
    host: str
    rule: RuleSummary
    description: str  # what its detections have in common, in words
    alert: str = ""  # the id of the IDS alert that it stands for, which running the rules again would not find
    detections: list[Detection] = []

    @property
    def key(self) -> str:
        return self.alert or self.likeness


def short_id(*parts: object) -> str:
    """Returns 12 hex digits that follow from the parts."""
    return blake2b(repr(parts).encode(), digest_size=6).hexdigest()
