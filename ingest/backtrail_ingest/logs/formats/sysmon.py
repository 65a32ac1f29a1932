"""Sysmon for Linux: an XML event in each line, or its fields as JSON, as Elastic and Splunk export them."""

import re
from html import unescape

from backtrail_ingest.logs.calls import (
    MILLISECOND,
    O_CREAT,
    O_EXCL,
    O_RDONLY,
    O_WRONLY,
    Action,
    Actor,
    Call,
    Ends,
    FileRef,
)
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.syslog import is_syslog, syslog_host
from backtrail_ingest.logs.formats.values import (
    BadLineError,
    Document,
    absolute_path,
    address,
    as_bytes,
    as_text,
    dig,
    identifier,
    iso_time,
)

# Sysmon does not escape all that XML forbids, so a strict parser would lose unusual command lines.
_DATA = re.compile(r"""<Data Name=\W{1,2}(\w+)\W{1,2}>([^<]*+(?:<(?!/Data>|Data )[^<]*+)*+)</Data>""")
_SYSTEM = re.compile(r"<(EventID|EventRecordID|Computer)>([^<]*)<")
_INDENTED_START = re.compile(rb"<Event(?: xmlns=\S+)?>\s*$")
_PLACEHOLDER = re.compile(r"(<|&lt ?)unknown process(>|&gt ?)")  # some shippers drop the semicolons
_ENTITY = re.compile(r"&#?\w{1,8};")
_SHA256 = re.compile(r"SHA256=([0-9A-Fa-f]{64})")
_EPHEMERAL_PORTS = 32768
_LONGEST_EVENT = 2**17
_SYSLOG_ESCAPES = {"#011": "\t", "#012": "\n", "#015": "\r"}
_SHELL_COMMAND = re.compile(rb"(\S*/)?(?:ba|da|a|k|z)?sh(?: -[a-z]+)* -[a-z]*c(?: --)?(?= )")
_ECS_FIELDS = [
    ("@timestamp", "UtcTime"),
    ("event.code", "EventID"),
    ("winlog.record_id", "EventRecordID"),
    ("winlog.computer_name", "Computer"),
    ("user.name", "User"),
    ("process.pid", "ProcessId"),
    ("process.executable", "Image"),
    ("process.command_line", "CommandLine"),
    ("process.working_directory", "CurrentDirectory"),
    ("process.parent.pid", "ParentProcessId"),
    ("process.parent.executable", "ParentImage"),
    ("process.parent.command_line", "ParentCommandLine"),
    ("file.path", "TargetFilename"),
    ("network.transport", "Protocol"),
    ("source.ip", "SourceIp"),
    ("source.port", "SourcePort"),
    ("destination.ip", "DestinationIp"),
    ("destination.port", "DestinationPort"),
]

Fields = dict[str, str]


class Sysmon(Format):
    name = "sysmon"
    title = "Sysmon for Linux"

    _unfinished = b""  # the start of an unfinished event, whose command line may span several lines

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if _INDENTED_START.search(line[-200:]):
            self._unfinished = line
            return True
        if b"Linux-Sysmon" not in line or b"<Event" not in line:
            if not self._unfinished or host or is_syslog(line):
                return False
            line = self._unfinished + b"\n" + line
            if b"</Event>" not in line:
                self._unfinished = line if len(line) < _LONGEST_EVENT else b""
                return True
            if b"Linux-Sysmon" not in line:
                self._unfinished = b""
                raise BadLineError("an XML event is not from Sysmon for Linux")
        self._unfinished = b"" if b"</Event>" in line else line
        # Syslog daemons cut long messages, often within the parent's command line; the fields before it still count.
        *whole, rest = line.decode(errors="surrogateescape").split("</Event>")
        for xml in whole or [rest]:
            fields = {key: _unescaped(value) for key, value in _DATA.findall(xml) + _SYSTEM.findall(xml)[::-1]}
            self._read(fields, number, syslog_host(line) or host)
        return True

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if dig(document, "event", "provider") == "Linux-Sysmon" and not dig(
            document, "winlog", "event_data", "UtcTime"
        ):
            if "<Event" in str(dig(document, "event", "original") or document.get("message")):
                return False  # the envelope has the event as it was logged
            self._read(_of_ecs(document), number, host)
            return True
        system = dig(document, "Event", "System") or document.get("System") or document.get("winlog") or document
        data = dig(document, "Event", "EventData") or document.get("EventData") or dig(system, "event_data") or document
        if not isinstance(data, dict) or not isinstance(system, dict) or "UtcTime" not in data:
            return False
        if "\\" in str(data.get("Image"))[:3]:
            raise BadLineError("a Sysmon event is from Windows")
        fields = {key: str(value) for key, value in (system | data).items() if isinstance(value, str | int)}
        aliases = {"EventID": ("event_id", "EventCode"), "Computer": ("computer_name", "Hostname")}
        fields |= {key: fields[name] for key, names in aliases.items() for name in names if name in fields}
        self._read(fields, number, host)
        return True

    def _read(self, fields: Fields, number: int, host: str | None) -> None:
        fields = {
            key: value for key, value in fields.items() if value not in ("-", "") and not _PLACEHOLDER.fullmatch(value)
        }
        origin = f"{self.file}:{number}"
        if "UtcTime" not in fields:
            raise BadLineError("a Sysmon event is cut short")
        if not (actor := _actor(fields, "") or _actor(fields, "Source")):
            self.report.skip("Sysmon events that name no process", origin)
            return
        # The record's number orders the events of one millisecond.
        time = iso_time(fields["UtcTime"]) + int(fields.get("EventRecordID", 0)) % MILLISECOND
        name = as_bytes(as_text(fields.get("Computer")))
        call = Call(Action.SEEN, time, actor, origin, name.decode(errors="replace") if name else host)
        _interpret(call, int(fields["EventID"]), fields)
        self.entries.append(call)


def _of_ecs(document: Document) -> Fields:
    """Returns an event's fields under Sysmon's names, which Elastic's integration replaces with its own."""
    found = {name: dig(document, *path.split(".")) for path, name in _ECS_FIELDS}
    fields = {name: str(value) for name, value in (dig(document, "winlog", "event_data") or {}).items()}
    fields |= {name: str(value) for name, value in found.items() if value is not None}
    fields.setdefault("Computer", str(dig(document, "host", "name") or dig(document, "host", "hostname") or ""))
    if sha256 := dig(document, "process", "hash", "sha256"):
        fields["Hashes"] = f"SHA256={sha256}"
    fields.setdefault("Initiated", str(dig(document, "network", "direction") in ("egress", "outbound")))
    return fields


def _unescaped(value: str) -> str:
    for escape, character in _SYSLOG_ESCAPES.items():
        value = value.replace(escape, character)
    return _ENTITY.sub(lambda entity: unescape(entity[0]), value)


def _actor(fields: Fields, whose: str) -> Actor | None:
    """Returns the process whose fields have the prefix `whose`. Its image is a bare name if the path was gone."""
    pid = identifier(fields.get(f"{whose}ProcessId"))
    if not pid:
        return None
    image, user = fields.get(f"{whose}Image"), as_bytes(fields.get(f"{whose}User"))
    exe, uid = absolute_path(image), 0 if user == b"root" else None
    if whose:
        return Actor(pid, None, exe, None if exe else as_bytes(image), uid, user=user)
    # LogonId is the login's uid within a session, and the process's own outside one.
    session, logon = identifier(fields.get("TerminalSessionId")), identifier(fields.get("LogonId"))
    return Actor(
        pid,
        identifier(fields.get("ParentProcessId")),
        exe,
        None if exe else as_bytes(image),
        uid if session or uid == 0 else logon,
        user=user,
        login_uid=logon if session else None,
        session=session,
    )


def _command(text: str | None) -> list[bytes] | None:
    """Splits a command. Sysmon joins the arguments with spaces and adds no quotes, so a quote is the command's own."""
    command = as_bytes(text) or b""
    if shell := _SHELL_COMMAND.match(command):
        return [*shell[0].split(), command[shell.end() + 1 :]]
    return [word for word in command.split(b" ") if word] or None


def _interpret(call: Call, event: int, fields: Fields) -> None:
    match event:
        case 1:
            call.action, call.argv = Action.EXEC, _command(fields.get("CommandLine"))
            call.cwd = absolute_path(fields.get("CurrentDirectory"))
            digest = _SHA256.search(fields.get("Hashes", ""))
            call.loaded = [FileRef(call.actor.exe, sha256=digest[1].lower() if digest else None)]
            if parent := _actor(fields, "Parent"):
                argv = _command(fields.get("ParentCommandLine"))
                call.parent = Call(Action.SEEN, call.time, parent, call.origin, argv=argv)
        case 3:
            _connection(call, fields)
        case 5:
            call.action, call.maybe_thread = Action.EXIT, True  # it is also logged for each thread
        case 9:
            call.action, call.file, call.flags = (
                Action.OPEN,
                FileRef(as_bytes(fields.get("Device") or fields["TargetFilename"])),
                O_RDONLY,
            )
        case 10:
            call.action, call.subject = Action.PTRACE, _actor(fields, "Target")
        case 11:
            call.action, call.file, call.flags = (
                Action.OPEN,
                FileRef(as_bytes(fields["TargetFilename"])),
                O_WRONLY | O_CREAT | O_EXCL,
            )
        case 23 | 26:
            call.action, call.file = Action.UNLINK, FileRef(as_bytes(fields["TargetFilename"]))


def _connection(call: Call, fields: Fields) -> None:
    source = address(fields.get("SourceIp"), fields.get("SourcePort"))
    destination = address(fields.get("DestinationIp"), fields.get("DestinationPort"))
    outbound = fields.get("Initiated", "").lower() == "true"
    local, remote = (source, destination) if outbound else (destination, source)
    # Some inbound connections give this host as the source, which an ephemeral local port reveals.
    if (
        not outbound
        and local
        and remote
        and (remote.port or 0) < _EPHEMERAL_PORTS <= (local.port or 0)
        and fields.get("Protocol") == "tcp"
    ):
        local, remote = remote, local
    if remote and remote.ip not in ("::", "0.0.0.0"):
        call.action = Action.CONNECT if outbound else Action.ACCEPT
        call.ends = Ends(as_text(fields.get("Protocol")), local if local and local.port else None, remote)
