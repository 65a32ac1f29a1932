"""Backtrail's own format, for any sensor that can write a little JSON. docs/guides/ids.md describes it."""

import time

from pydantic import ConfigDict, Field

from backtrail_api.alerts.sensors.record import Address, Number, Port, Record, Text, Time, flow, techniques_in
from backtrail_graph.model.types import SECOND
from backtrail_query.alerts.model import Alert, End, FileClue, ProcessClue, Severity, Subject, clues


class _Strict(Record):
    model_config = ConfigDict(extra="forbid")


class _Process(_Strict):
    pid: int | None = Field(None, gt=0, lt=2**31)
    exe: Text | None = None
    command: Text | None = None
    container: Text | None = None

    def clue(self) -> ProcessClue:
        first, _, arguments = (self.command or "").partition(" ")
        name = first.rpartition("/")[2] or None
        return ProcessClue(
            self.pid, exe=self.exe, name=name, arguments=arguments if name else None, container=self.container
        )


class _File(_Strict):
    path: Text | None = None
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")
    inode: Number | None = None

    def clue(self) -> FileClue:
        return FileClue(self.path, self.sha256 and self.sha256.lower(), self.inode)


class _Flow(_Strict):
    protocol: Text | None = None
    src_ip: Address | None = None
    src_port: Port | None = None
    dst_ip: Address | None = None
    dst_port: Port | None = None
    community_id: Text | None = None


class _Native(_Strict):
    rule: Text
    time: Time | None = None
    id: Text = ""
    sensor: Text = Field("custom", max_length=100)
    message: Text = ""
    severity: Severity = "medium"
    host: Text | None = None
    techniques: list[Text] = Field(default_factory=list)
    process: _Process | None = None
    file: _File | None = None
    flow: _Flow | None = None


def read(record: dict[str, object]) -> Alert:
    own = _Native.model_validate(record)
    ends = own.flow or _Flow()
    peer = flow(ends.protocol, End(ends.src_ip, ends.src_port), End(ends.dst_ip, ends.dst_port), ends.community_id)
    found = clues(own.process.clue() if own.process else None, peer, own.file.clue() if own.file else None)
    if own.time is None:
        subject = Subject(time.time_ns(), own.host, found, delay=10 * SECOND)
    else:
        subject = Subject(own.time, own.host, found)
    techniques = techniques_in(own.techniques)
    # Senders that give no name number their alerts without regard to each other.
    identity = own.id if "sensor" in own.model_fields_set or not own.id else repr((own.id, own.rule, own.host))
    return Alert(own.sensor, own.rule, own.message, own.severity, subject, techniques, own.message, identity)
