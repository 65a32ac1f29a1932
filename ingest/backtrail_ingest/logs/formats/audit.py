"""Linux audit records as auditd, the kernel's log, syslog and plain `ausearch` hold them, raw or enriched."""

import re
from collections.abc import Sequence

from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.records import READERS, Reader, read_raw_other
from backtrail_ingest.logs.calls import MILLISECOND
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.elastic_audit import is_parsed_record, restored
from backtrail_ingest.logs.formats.syslog import syslog_host
from backtrail_ingest.logs.formats.values import Document, decimal_time
from backtrail_ingest.logs.unwrap.fields import text_field

_HEAD = re.compile(rb"type=([A-Z_0-9]+|UNKNOWN\[\d+\]) (?:msg=)?audit\((\d+\.\d+):(\d+)\)(?::|(?= ))")
_NODE = re.compile(rb"(?:^|[\s:])node=(\S+) $")
_PLAIN_PREFIX = re.compile(rb"\A(?:node=(\S{1,300}) )?type=([A-Z_0-9]+)\Z")
_STAMP = re.compile(rb"\A([0-3]?\d{1,9})\.(\d{3}):(\d+)\Z")
_MAX_PREFIXES = 10_000
_MAX_NODE_LENGTH = 300

# The kernel's own log has numbers for types.
_TYPES = {
    b"1006": b"LOGIN",
    b"1127": b"SYSTEM_BOOT",
    b"1300": b"SYSCALL",
    b"1302": b"PATH",
    b"1304": b"SOCKETCALL",
    b"1305": b"CONFIG_CHANGE",
    b"1306": b"SOCKADDR",
    b"1307": b"CWD",
    b"1309": b"EXECVE",
    b"1317": b"FD_PAIR",
    b"1318": b"OBJ_PID",
    b"1320": b"EOE",
    b"1323": b"MMAP",
    b"1327": b"PROCTITLE",
    b"1330": b"KERN_MODULE",
    b"1337": b"OPENAT2",
}

_PREFIXES: dict[bytes, tuple[str | None, Reader]] = {}


def host_before(line: bytes, start: int) -> str | None:
    """Returns the host that the line names before the record that begins at `start`."""
    node = _NODE.search(line[max(start - _MAX_NODE_LENGTH, 0) : start])
    return node[1].decode(errors="replace") if node else syslog_host(line)


class AuditRecords(Format):
    """A format with a line for each record."""

    def event(self, time: int, serial: int, host: str | None, number: int) -> AuditEvent:
        """Returns the event that the previous line began, if the stamp is the same, and otherwise starts one."""
        last = self.entries[-1] if self.entries else None
        if isinstance(last, AuditEvent) and (last.serial, last.time, last.host) == (serial, time, host):
            return last
        event = AuditEvent(time, serial % 2**32, host, f"{self.file}:{number}")
        self.entries.append(event)
        return event


def is_of_auditd(kind: bytes) -> bool:
    """Returns whether a record is auditd's own. Those are numbered apart from the kernel's and name no process."""
    return kind.startswith(b"DAEMON_")


class Audit(AuditRecords):
    name = "audit"
    title = "Linux audit"

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        head = _HEAD.search(line)
        # Within JSON, its quotes are escaped and its last field runs on.
        if not head or head[1].startswith(b"AUOMS_") or b'{"' in line[: head.start()]:
            return False
        kind, body = _TYPES.get(head[1].strip(b"UNKOW[]"), head[1]), line[head.end() :]
        if not is_of_auditd(kind):
            event = self.event(decimal_time(head[2]), int(head[3]), host_before(line, head.start()) or host, number)
            _read_record(event, kind, body)
        return True

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if "auditd" not in document or not is_parsed_record(document):
            return False
        kind, body = restored(document)
        if not is_of_auditd(kind):
            named = text_field(document, "auditd.log.node", "host.name", "host.hostname", "beat.hostname", "agent.name")
            serial = int(text_field(document, "auditd.log.sequence") or "")
            _read_record(self.event(self.clock.of_document(document), serial, named or host, number), kind, body)
        return True

    def read_quickly(self, lines: Sequence[bytes], start: int, first_number: int) -> int:
        """Reads system call records that start with `type=` or `node=`, which are nearly all of a large log.

        This fast path must give the same events as `read_line`, and stops at the first line that it cannot read.
        """
        add, file, prefixes = self.entries.append, self.file, _PREFIXES
        event, last_stamp, index = AuditEvent(0, 0, None, ""), b"\n", start
        try:
            for index in range(start, len(lines)):
                prefix, _, rest = lines[index].partition(b" msg=audit(")
                stamp, body = rest.split(b"):", 1)
                host, reader = prefixes.get(prefix) or _plain_prefix(prefix)
                if stamp != last_stamp or host != event.host:
                    seconds, milliseconds, serial = _STAMP.findall(stamp)[0]
                    time = int(seconds + milliseconds) * MILLISECOND
                    event = AuditEvent(time, int(serial) % 2**32, host, f"{file}:{first_number + index}")
                    last_stamp = stamp
                    add(event)
                reader(event, body)
        except (ValueError, LookupError):
            return index  # `read_line` reads it, or meets the same fault and has it reported
        return len(lines)


def _read_record(event: AuditEvent, kind: bytes, body: bytes) -> None:
    if reader := READERS.get(kind):
        reader(event, body)
    else:
        read_raw_other(event, kind, body)


def _plain_prefix(prefix: bytes) -> tuple[str | None, Reader]:
    """Returns the host and parser for a prefix. Raises LookupError if the fast path cannot read such lines."""
    node, kind = _PLAIN_PREFIX.findall(prefix)[0]
    if len(_PREFIXES) > _MAX_PREFIXES:
        _PREFIXES.clear()
    known = _PREFIXES[prefix] = node.decode(errors="replace") or None, READERS[kind]
    return known
