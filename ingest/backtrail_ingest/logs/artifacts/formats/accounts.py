"""The messages in which shadow-utils and PAM report changes to accounts and groups."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import AccountChange, Record

PROGRAMS = b"useradd userdel usermod groupadd groupdel groupmod gpasswd passwd chpasswd newusers chsh chfn chage"

_PASSWD, _SHADOW, _GROUP = b"/etc/passwd", b"/etc/shadow", b"/etc/group"

# The first row that matches gives the files that the change is written to.
_CHANGES = tuple(
    (re.compile(pattern), paths)
    for pattern, paths in (
        (rb"new user: name=(?P<subject>[^,]+),.*?(?:, from=/dev/(?P<terminal>\S+))?", [_PASSWD, _SHADOW]),
        (rb"(?:delete|remove) user [`'](?P<subject>[^']+)'", [_PASSWD, _SHADOW]),
        (rb"(?:change|lock|unlock) user [`'](?P<subject>[^']+)' (?:password|expiration|inactive).*", [_SHADOW]),
        (rb"changed? user (?:name )?[`'](?P<subject>[^']+)'.*", [_PASSWD]),
        (rb"(?:pam_unix\(\S+:chauthtok\): )?password changed for (?P<subject>\S+)", [_SHADOW]),
        (rb"password for [`'](?P<subject>[^']+)' changed by [`'](?P<user>[^']+)'", [_SHADOW]),
        (rb"changed password expiry for (?P<subject>\S+)", [_SHADOW]),
        (rb"new group: name=(?P<subject>[^,]+),.*", [_GROUP]),
        (rb"(?:add|delete) [`'](?P<subject>[^']+)' (?:to|from) group .*", [_GROUP]),
        (rb"user (?P<subject>\S+) (?:added|removed) by (?P<user>\S+) (?:to|from) group \S+", [_GROUP]),
        (rb"(?:removed )?group [`'](?P<subject>[^']+)' (?:removed|owned by .*)", [_GROUP]),
        (rb"group changed in /etc/group \(group (?P<subject>[^/]+)/.*", [_GROUP]),
    )
)


def change(message: Message) -> Record | None:
    for pattern, paths in _CHANGES:
        if found := pattern.fullmatch(message.text):
            fields = found.groupdict()
            summary = decode_escaped(message.text.rpartition(b"chauthtok): ")[2])
            who = fields["subject"], fields.get("user"), fields.get("terminal")
            return AccountChange(*message.place, message.program, message.pid, summary, paths, *who)
    return None
