"""Suricata's EVE JSON and fast.log. Source and destination are the packet's, whoever opened the connection."""

import re
from datetime import UTC, datetime, tzinfo

from pydantic import Field

from backtrail_api.alerts.sensors.record import Address, Number, Port, Record, Text, Time, flow, techniques_in
from backtrail_graph.model.text import endpoint
from backtrail_query.alerts.model import Alert, End, Severity, Subject, clues

_SEVERITY: dict[int, Severity] = {1: "high", 2: "medium", 3: "low"}
_FAST_HEAD = re.compile(
    r"(\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\.\d{1,6})\s+(?:\[\w+\]\s+)?\[\*\*\]\s+\[\d+:(\d{1,10}):\d+\]\s", re.ASCII
)
_FAST_TAIL = re.compile(
    r"(?P<category>[^]]*)\]\s+\[Priority: (?P<severity>\d{1,10})\]\s+"
    r"(?:\{(?P<proto>[^}]+)\}\s+(?P<src_ip>\S+):(?P<src_port>\d+)\s+->\s+(?P<dest_ip>\S+):(?P<dest_port>\d+)$|\[\*\*\])"
)


class _Metadata(Record):
    mitre_technique_id: list[Text] = Field(default_factory=list)


class _Signature(Record):
    signature: Text = ""
    signature_id: Number = 0
    category: Text = ""
    severity: Number = 3
    metadata: _Metadata = Field(default_factory=_Metadata)


class _Http(Record):
    hostname: Text = ""
    url: Text = ""


class _Eve(Record):
    timestamp: Time
    alert: _Signature
    proto: Text | None = None
    src_ip: Address | None = None
    src_port: Port | None = None
    dest_ip: Address | None = None
    dest_port: Port | None = None
    community_id: Text | None = None
    tx_id: Text = ""
    http: _Http = Field(default_factory=_Http)

    def as_alert(self, *, zoneless: bool = False) -> Alert:
        ends = End(self.src_ip, self.src_port), End(self.dest_ip, self.dest_port)
        clue, signature = flow(self.proto, *ends, self.community_id), self.alert
        route = " → ".join(endpoint(end.ip, end.port) for end in (clue.source, clue.destination) if end.ip)
        parts = (signature.category, route and f"{self.proto} {route}", self.http.hostname + self.http.url)
        # EVE's `host` names the sensor, which is seldom the machine that the alert is about.
        return Alert(
            "suricata",
            signature.signature or f"Signature {signature.signature_id}",
            ", ".join(part for part in parts if part and part != "(null)"),
            _SEVERITY.get(signature.severity, "info"),
            Subject(self.timestamp, None, clues(clue), zoneless=zoneless),
            techniques_in(signature.metadata.mitre_technique_id),
            f"{signature.signature_id} {self.tx_id}",
        )


def read(record: dict[str, object]) -> Alert | None:
    return _Eve.model_validate(record).as_alert() if record["event_type"] == "alert" else None


def is_fast(line: str) -> bool:
    return _FAST_HEAD.match(line) is not None


def read_fast(line: str, zone: tzinfo | None) -> Alert:
    """fast.log is written in the sensor's local time, and does not say which that is."""
    head = _FAST_HEAD.match(line)
    # The rule's message is printed as it is, so it ends at the last such marker.
    signature, marker, rest = line[head.end() if head else 0 :].rpartition("[Classification: ")
    tail = _FAST_TAIL.match(rest.rstrip()[:500])
    if not (head and marker and tail):
        raise ValueError("this line of fast.log is cut short or damaged")
    time = datetime.strptime(head[1], "%m/%d/%Y-%H:%M:%S.%f").replace(tzinfo=zone or UTC)
    alert = tail.groupdict() | {"signature": signature.rstrip().removesuffix("[**]").strip(), "signature_id": head[2]}
    eve = _Eve.model_validate(tail.groupdict() | {"timestamp": time.isoformat(), "alert": alert})
    return eve.as_alert(zoneless=zone is None)
