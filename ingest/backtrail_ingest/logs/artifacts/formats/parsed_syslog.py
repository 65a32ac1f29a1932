"""Finds a message of the system log in a document whose shipper has taken the line apart."""

import re

from backtrail_ingest.logs.formats.syslog import is_syslog
from backtrail_ingest.logs.formats.values import Document, dig
from backtrail_ingest.logs.unwrap.fields import ORIGINALS, text_field

# As Elastic, Sentinel, Logstash, Fluentd, Vector, Graylog and rsyslog name them.
PROGRAMS = (
    *("log.syslog.appname", "syslog.identifier", "log.syslog.identifier", "process.name", "journald.process.name"),
    *("ProcessName", "program", "ident", "appname", "application_name", "programname", "app-name"),
)
PIDS = ("process.pid", "log.syslog.procid", "ProcessID", "pid", "procid", "process_id")
HOSTS = ("log.syslog.hostname", "host.hostname", "Computer", "logsource", "hostname", "host", "host.name", "source")

_TEXTS = ("message", "MESSAGE", "SyslogMessage", "msg")
_TAGGED = re.compile(r"(?:([\w.-]+) )?([\w./-]+)(?:\[(\d{1,9})\])?: +(.*)", re.DOTALL)

# Elastic's `system.auth` keeps these messages only as fields. Each row is a test and the parts of the message, of which
# one is left out if its field is missing.
_AUTH = (
    (
        "system.auth.ssh.method",
        (
            ("{} ", "system.auth.ssh.event"),
            ("{} for ", "system.auth.ssh.method"),
            ("{}", "user.name"),
            (" from {}", "source.ip source.address"),
            (" port {} ssh2", "source.port"),
            (": {}", "system.auth.ssh.signature"),
        ),
    ),
    (
        "system.auth.ssh.event",
        (("{} user ", "system.auth.ssh.event"), ("{}", "user.name"), (" from {}", "source.ip source.address")),
    ),
    (
        "system.auth.sudo.command",
        (
            ("{} : ", "user.name"),
            ("{} ; ", "system.auth.sudo.error"),
            ("TTY={} ; ", "system.auth.sudo.tty"),
            ("PWD={} ; ", "system.auth.sudo.pwd"),
            ("USER={} ; ", "system.auth.sudo.user"),
            ("COMMAND={}", "system.auth.sudo.command"),
        ),
    ),
    (
        "system.auth.useradd.home",
        (
            ("new user: name={}", "user.name"),
            (", UID={}", "user.id"),
            (", GID={}", "group.id"),
            (", home={}", "system.auth.useradd.home"),
            (", shell={}", "system.auth.useradd.shell"),
        ),
    ),
    ("group.name", (("new group: name={}", "group.name"), (", GID={}", "group.id"))),
)


def with_program(document: Document) -> Document:
    """Finishes what a shipper began that took only the time, and perhaps the host, off the line."""
    text = document.get("message")
    found = (
        _TAGGED.fullmatch(text) if isinstance(text, str) and not text_field(document, *PROGRAMS, *ORIGINALS) else None
    )
    if not found:
        return document
    host, program, pid, rest = found.groups()
    return document | {"program": program, "pid": pid, "message": rest} | ({"logsource": host} if host else {})


def message_text(document: Document) -> str | None:
    """Returns the message without its prefix, or None if the document has the whole line or is of another kind."""
    text = text_field(document, *_TEXTS)
    if any(is_syslog(it[:200].encode(errors="replace")) for it in (text, text_field(document, *ORIGINALS)) if it):
        return None
    if text:
        return text.strip()
    if not isinstance(dig(document, "system", "auth"), dict) and dig(document, "event", "dataset") != "system.auth":
        return None
    parts = next((parts for test, parts in _AUTH if text_field(document, test)), ())
    return "".join(form.format(value) for form, paths in parts if (value := text_field(document, *paths.split())))
