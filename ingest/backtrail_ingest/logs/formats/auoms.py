"""Microsoft's auoms, which writes a whole audit event as one record, as Sentinel stores it."""

import re

from backtrail_ingest.logs.audit import records
from backtrail_ingest.logs.audit.event import PathRecord
from backtrail_ingest.logs.formats.audit import AuditRecords
from backtrail_ingest.logs.formats.ausearch import mode_of
from backtrail_ingest.logs.formats.values import decimal_time, integer, split_command

_HEAD = re.compile(rb"type=AUOMS_(\w+) (?:msg=)?audit\((\d+\.\d+):(\d+)\):")


def _unquoted(value: bytes | None) -> bytes | None:
    return value.strip(b'"') or None if value else None


class Auoms(AuditRecords):
    name = "auoms"
    title = "auoms"

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        head = _HEAD.search(line)
        if not head:
            return False
        body, has_command, command = line[head.end() :].rpartition(b" redactors=")[0].partition(b' cmdline="')
        fields = records.fields_of(body or line[head.end() :])
        if b"pid" not in fields:
            return True
        node = _unquoted(fields.get(b"node"))
        event = self.event(decimal_time(head[2]), int(head[3]), node.decode() if node else host, number)
        fields |= {b"ses": _unquoted(fields.get(b"ses")) or b"", b"UID": fields.get(b"user", b"")}
        fields[b"key"] = fields.get(b"key", b"").replace(b"(null)", b"")
        event.actor, event.cwd = records.actor_of(fields, _unquoted), _unquoted(fields.get(b"cwd"))
        if has_command:
            event.set_arguments(split_command(command.removesuffix(b'"')))
        if b"syscall" in fields:
            event.syscall, event.result = fields[b"syscall"].decode(), integer(fields.get(b"exit", b"0"))
            event.args = [int(fields.get(b"a%d" % index, b"0"), 16) for index in range(4)]
        if b"inode" in fields:
            inode = fields[b"dev"].decode(), integer(fields[b"inode"])
            role = fields.get(b"nametype", b"").decode()
            event.add_path(0, PathRecord(_unquoted(fields[b"name"]), inode, mode_of(fields[b"mode"]), role))
        return True
