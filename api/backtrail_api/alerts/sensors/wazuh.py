"""Wazuh's alerts.json. An alert wraps whatever Wazuh read: an audit event, a file change, or another sensor's alert."""

import posixpath
import re
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from msgspec.structs import replace
from pydantic import AliasPath, Field

from backtrail_api.alerts.sensors import falco, suricata, zeek
from backtrail_api.alerts.sensors.record import Number, Record, Text, Time, flow, positive, techniques_in
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND
from backtrail_graph.tracking.selectors import parse_endpoint
from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.formats.base import LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.sysmon import Sysmon
from backtrail_ingest.logs.formats.values import dig, identifier
from backtrail_ingest.logs.report import Report
from backtrail_query.alerts.model import Alert, End, FileClue, ProcessClue, Severity, Subject, clues

_DELAY = 10 * SECOND
"""An alert is stamped by the manager, after the agent has polled its logs and sent them."""

_SEVERITY: tuple[tuple[int, Severity], ...] = ((15, "critical"), (12, "high"), (7, "medium"), (4, "low"))
_AUDIT_TIME = re.compile(r"msg=audit\((\d{1,10})\.(\d{3}):")


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _Audit(Record):
    pid: Number | None = None
    ppid: Number | None = None
    exe: Text | None = None
    command: Text | None = None
    cwd: Text = "/"
    success: Text = "yes"
    execve: dict[str, object] | None = None
    path: Text | None = _at("file", "name")


class _Syscheck(Record):
    path: Text
    sha256_after: Text | None = None
    inode_after: Number | None = None
    pid: Number | None = _at("audit", "process", "id")
    exe: Text | None = _at("audit", "process", "name")


class _Wazuh(Record):
    timestamp: Time
    id: Text = ""
    description: Text = Field(validation_alias=AliasPath("rule", "description"))
    level: Number = _at("rule", "level", default=0)
    techniques: list[Text] = _at("rule", "mitre", "id", default=[])
    agent: Text | None = _at("agent", "name")
    logged_by: Text | None = _at("predecoder", "hostname")
    program: Text | None = _at("predecoder", "program_name")
    full_log: Text = ""
    data: dict[str, object] = Field(default_factory=dict)
    audit: _Audit | None = _at("data", "audit")
    syscheck: _Syscheck | None = None
    scanned: Text | None = _at("data", "virustotal", "source", "file")


def read(record: dict[str, object], zone: tzinfo | None) -> Alert | None:
    if "rule" not in record:  # a line of archives.json that set off no rule
        return None
    wazuh = _Wazuh.model_validate(record)
    severity: Severity = next((name for level, name in _SEVERITY if wazuh.level >= level), "info")
    subject, message, techniques = _subject(wazuh), wazuh.full_log.strip(), wazuh.techniques
    if inner := _wrapped(wazuh, zone):
        subject = replace(inner.subject, host=inner.subject.host or wazuh.agent)
        message, techniques = f"{inner.rule}: {inner.message}", [*techniques, *inner.techniques]
    message = message or (wazuh.syscheck.path if wazuh.syscheck else "")
    return Alert("wazuh", wazuh.description, message, severity, subject, techniques_in(techniques), wazuh.id)


def _wrapped(wazuh: _Wazuh, zone: tzinfo | None) -> Alert | None:
    """Any JSON log lands in `data`, so one that only resembles a sensor's is no fault of the alert."""
    with suppress(ValueError):
        if "event_type" in wazuh.data:
            return suricata.read(wazuh.data)
        if "output_fields" in wazuh.data:
            return falco.read(wazuh.data)
        if suricata.is_fast(wazuh.full_log):
            return suricata.read_fast(wazuh.full_log, zone)
        return zeek.read(wazuh.data)
    return None


def _sysmon_subject(wazuh: _Wazuh) -> Subject | None:
    """Returns what a Sysmon event is about. The pid in its syslog prefix is only that of Sysmon's daemon."""
    calls: list[LogEvent] = []
    with suppress(ValueError, LookupError):
        parser = Sysmon(LogFile("", ""), calls, Options(), Report())
        parser.read_line(wazuh.full_log.encode(errors="replace"), 1, None)
    if not calls or not isinstance(call := calls[0], Call):
        return None
    actor, path = call.actor, call.file.path if call.file else None
    exe = decode_escaped(actor.exe) if actor.exe else None
    process = ProcessClue(actor.pid, ppid=actor.ppid, exe=exe, starting=call.action is Action.EXEC)
    return Subject(
        call.time, call.host or wazuh.agent, clues(process, FileClue(decode_escaped(path)) if path else None)
    )


def _subject(wazuh: _Wazuh) -> Subject:
    late = Subject(wazuh.timestamp, wazuh.agent, delay=_DELAY)
    if audit := wazuh.audit:
        starting = audit.execve is not None and audit.success == "yes"
        process = ProcessClue(
            positive(audit.pid), None, positive(audit.ppid), exe=audit.exe, name=audit.command, starting=starting
        )
        path = audit.path and not starting and posixpath.normpath(posixpath.join(audit.cwd, audit.path))
        found = clues(process, FileClue(path) if path else None)
        if kernel := _AUDIT_TIME.search(wazuh.full_log):
            return Subject(min(int(kernel[1] + kernel[2]) * 1_000_000, 2**62), wazuh.agent, found)
        return replace(late, clues=found)
    if wazuh.program == "sysmon" or "Linux-Sysmon" in wazuh.full_log:
        named = identifier(str(dig(wazuh.data, "eventdata", "processId"))[:9].encode(errors="replace"))
        return _sysmon_subject(wazuh) or replace(late, clues=clues(ProcessClue(named) if named else None))
    if change := wazuh.syscheck:
        file = FileClue(change.path, change.sha256_after and change.sha256_after.lower(), positive(change.inode_after))
        return replace(late, clues=clues(file, ProcessClue(positive(change.pid), exe=change.exe)))
    if wazuh.scanned:
        return replace(late, clues=clues(FileClue(wazuh.scanned)))
    # Any other log line: the process that wrote it, as syslog names it, and the peer that it mentions.
    pid = wazuh.program and re.search(rf"\s{re.escape(wazuh.program)}\[(\d{{1,9}})\]:", wazuh.full_log)
    peer = flow(None, _end(wazuh.data, "src"), _end(wazuh.data, "dst"))
    return replace(
        late, host=wazuh.logged_by or wazuh.agent, clues=clues(ProcessClue(int(pid[1])) if pid else None, peer)
    )


def _end(data: dict[str, object], side: str) -> End:
    """Decoders put whatever their pattern caught into these fields: a host's name, or an address with its port."""
    try:
        ip, port = parse_endpoint(str(data.get(f"{side}ip", "")))
    except ValueError:
        return End()
    named = str(data.get(f"{side}port", ""))
    return End(ip, int(named) if re.fullmatch(r"[0-9]{1,5}", named) else port)
