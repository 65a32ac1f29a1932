"""Falco's JSON output, directly or through falcosidekick. No stock rule prints a pid."""

import re

from pydantic import AliasChoices, Field, model_validator

from backtrail_api.alerts.sensors.record import (
    UNSET,
    Address,
    Number,
    Port,
    Record,
    Text,
    Time,
    flow,
    positive,
    techniques_in,
)
from backtrail_graph.model.five_tuple import canonical_ip
from backtrail_query.alerts.model import Alert, End, FileClue, FlowClue, ProcessClue, Severity, Subject, clues

_SEVERITY: dict[str, Severity] = {
    "emergency": "critical",
    "alert": "critical",
    "critical": "critical",
    "error": "high",
    "warning": "medium",
    "notice": "low",
}
_CONNECTION = re.compile(r"([0-9a-f.:]{2,45}):(\d{1,5})->([0-9a-f.:]{2,45}):(\d{1,5})")


def _dotted(nested: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in nested.items():
        name = prefix + key.replace("_", ".")
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return {name: value for name, value in flat.items() if value not in UNSET}


class _Fields(Record):
    event: Text = Field("", alias="evt.type")
    pid: Number | None = Field(None, alias="proc.pid")
    started: Number | None = Field(None, alias="proc.pid.ts")
    ppid: Number | None = Field(None, alias="proc.ppid")
    ns_pid: Number | None = Field(None, alias="proc.vpid")
    exe: Text | None = Field(None, alias="proc.exepath")
    name: Text | None = Field(None, alias="proc.name")
    command: Text | None = Field(None, validation_alias=AliasChoices("proc.cmdline", "proc.exeline"))
    container: Text | None = Field(None, alias="container.id")
    pod: Text | None = Field(None, alias="k8s.pod.name")
    descriptor: Text = Field("", validation_alias=AliasChoices("fd.name", "fs.path.name"))
    inode: Number | None = Field(None, alias="fd.ino")
    protocol: Text | None = Field(None, alias="fd.l4proto")
    client_ip: Address | None = Field(None, validation_alias=AliasChoices("fd.cip", "fd.lip"))
    client_port: Port | None = Field(None, alias="fd.cport")
    server_ip: Address | None = Field(None, validation_alias=AliasChoices("fd.sip", "fd.rip"))  # s is not source
    server_port: Port | None = Field(None, alias="fd.sport")

    @model_validator(mode="before")
    @classmethod
    def _with_falcos_keys(cls, fields: object) -> object:
        """Restores the dots of keys, which shippers turn into underscores or into nested objects."""
        return _dotted(fields) if isinstance(fields, dict) else fields

    def process(self) -> ProcessClue:
        # A command line is the kernel's name for the process, which may hold spaces, and then the arguments.
        command = (self.command or "").rstrip()
        named = self.name and f"{command} ".startswith(f"{self.name} ")
        first = self.name if self.name and named else command.partition(" ")[0]
        return ProcessClue(
            pid=positive(self.pid),
            started=positive(self.started),
            ppid=positive(self.ppid),
            ns_pid=positive(self.ns_pid),
            exe=self.exe and self.exe.removesuffix(" (deleted)"),
            name=self.name or first.rpartition("/")[2] or None,
            arguments=command[len(first) + 1 :] if command else None,
            container=None if self.container == "host" else self.container,
            pod=self.pod,
            starting=self.event in ("execve", "execveat"),
        )

    def file(self) -> FileClue | None:
        return FileClue(self.descriptor, inode=positive(self.inode)) if self.descriptor.startswith("/") else None

    def flow(self) -> FlowClue:
        if ends := _CONNECTION.fullmatch(self.descriptor):
            try:
                client, server = (End(canonical_ip(ends[n]), int(ends[n + 1])) for n in (1, 3))
                return flow(self.protocol, client, server)
            except ValueError:
                pass  # the two ends of a Unix socket, or a file that is named to look like this
        return flow(self.protocol, End(self.client_ip, self.client_port), End(self.server_ip, self.server_port))


class _Falco(Record):
    rule: Text
    time: Time
    priority: Text = ""
    output: Text = ""
    hostname: Text | None = None
    tags: list[Text] = Field(default_factory=list)
    output_fields: _Fields = Field(default_factory=lambda: _Fields.model_validate({}))


def read(record: dict[str, object]) -> Alert | None:
    falco = _Falco.model_validate(record)
    if falco.rule == "Falco internal: metrics snapshot":
        return None
    fields = falco.output_fields
    subject = Subject(falco.time, falco.hostname, clues(fields.process(), fields.flow(), fields.file()))
    severity = _SEVERITY.get(falco.priority.lower(), "info")
    message = re.sub(r"^\S*\d\d:\d\d:\d\d\.\d+\S*: \w+ ", "", falco.output)  # the time and priority, again
    return Alert("falco", falco.rule, message, severity, subject, techniques_in(falco.tags), message)
