"""Audit records that journald took from the kernel, as `journalctl` and syslog print them: with no stamp or serial."""

import re

from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.records import READERS, read_raw_other
from backtrail_ingest.logs.formats.audit import is_of_auditd
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.syslog import syslog_host, syslog_time

_RECORD = re.compile(rb"[^=]{15,400}? audit(?:\[(\d{1,9})\])?: ([A-Z][A-Z_0-9]+)( .*|$)", re.DOTALL)


class JournaldAudit(Format):
    """An event begins with a record that names its process. Its serial is 0 until the events are numbered in order."""

    name = "journald"
    title = "audit records in the journal"

    _call: AuditEvent | None = None  # the latest system call, which the records without a process belong to

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        found = _RECORD.match(line) if b" audit" in line else None
        if not found or found[3].startswith(b" msg=audit(") or (time := syslog_time(line, self.clock)) is None:
            return False
        pid, kind, body = found.groups()
        event = AuditEvent(time, 0, syslog_host(line) or host, f"{self.file}:{number}")
        if kind == b"SYSCALL":
            self._call = None
            READERS[kind](event, body)
            self._call = event
            self.entries.append(event)
        elif kind not in READERS:
            if pid and not is_of_auditd(kind):
                read_raw_other(event, kind, body)
                self.entries.append(event)
        elif self._call and self._call.host == event.host:
            READERS[kind](self._call, body)
        else:
            self.report.skip("records whose SYSCALL record is missing", event.origin)
        return True
