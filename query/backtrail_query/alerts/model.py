"""An alert in the one form to which every sensor's record is reduced. Times are nanoseconds of UTC."""

from hashlib import blake2b
from ipaddress import ip_address, ip_network
from typing import Literal

import msgspec
from msgspec import Struct

Severity = Literal["info", "low", "medium", "high", "critical"]
Quality = Literal["exact", "probable", "ambiguous", "pending", "unmatched"]

OWN_SENSOR = "backtrail"

_PRIVATE = [ip_network(net) for net in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")]


class ProcessClue(Struct, frozen=True, omit_defaults=True, tag="process"):
    pid: int | None = None
    started: int | None = None  # when the pid was given out
    ppid: int | None = None
    ns_pid: int | None = None
    exe: str | None = None
    name: str | None = None
    arguments: str | None = None  # without the first; "" if there are none
    container: str | None = None
    pod: str | None = None
    starting: bool = False  # the alert is about the exec itself


class FileClue(Struct, frozen=True, omit_defaults=True, tag="file"):
    path: str | None = None
    sha256: str | None = None
    inode: int | None = None


class End(Struct, frozen=True):
    ip: str | None = None
    port: int | None = None

    @property
    def is_private(self) -> bool:
        return self.ip is not None and any(ip_address(self.ip) in network for network in _PRIVATE)


class FlowClue(Struct, frozen=True, omit_defaults=True, tag="flow"):
    """Either end may be the one that opened the connection."""

    source: End = End()
    destination: End = End()
    protocol: str | None = None
    community_id: str | None = None


class NodeClue(Struct, frozen=True, tag="node"):
    id: str


Clue = ProcessClue | FileClue | FlowClue | NodeClue


class Subject(Struct, frozen=True, omit_defaults=True):
    """What an alert says about the thing that it concerns."""

    at: int
    host: str | None = None
    clues: tuple[Clue, ...] = ()  # the first is the thing itself; the others corroborate it, or stand in
    delay: int = 0  # how long after the event the sensor may have stamped it
    zoneless: bool = False  # the time was a local one, in a zone that nobody named


class Alert(Struct, frozen=True):
    sensor: str
    rule: str
    message: str
    severity: Severity
    subject: Subject
    techniques: tuple[str, ...] = ()
    detail: str = ""  # what else tells it from another alert of the same moment
    identity: str = ""  # where the source has an id of its own, which then decides alone

    @property
    def id(self) -> str:
        """Follows from the content, so a repeat has the same id however it travelled."""
        if self.identity:
            return _digest(self.sensor, self.identity)
        return _digest(self.sensor, self.rule, self.subject.at, self.subject.host, self.subject.clues, self.detail)

    @property
    def kind(self) -> str:
        """What the alerts of one storm share."""
        return _digest(self.sensor, self.rule, self.subject.host, [_gist(clue) for clue in self.subject.clues[:1]])


def clues(*found: Clue | None) -> tuple[Clue, ...]:
    """Those that give something to look up."""
    return tuple(clue for clue in found if clue and _is_usable(clue))


def _is_usable(clue: Clue) -> bool:
    match clue:
        case ProcessClue():
            return bool(clue.pid or clue.exe or clue.name or clue.container)
        case FileClue():
            return bool(clue.path or clue.sha256)
        case FlowClue():
            return bool(clue.source.ip or clue.destination.ip or clue.community_id)
    return True


def _gist(clue: Clue) -> object:
    match clue:
        case ProcessClue():
            return clue.exe or clue.name, clue.container
        case FileClue():
            return (clue.path or "").rpartition("/")[0]
        case FlowClue():
            # The one end that is ours, whoever the peers are; or else the client, whatever it scans.
            return max(
                clue.source, clue.destination, key=lambda end: (end.is_private, bool(end.ip), end.port or 2**16)
            ).ip
    return None


def _digest(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()
