"""Chooses the parser for each message of the system log by the program that wrote it."""

import re
from collections.abc import Callable
from functools import lru_cache

from backtrail_ingest.logs.artifacts.formats import accounts, cron, sign_ins, user_switches
from backtrail_ingest.logs.artifacts.formats.dnsmasq import Queries
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import Record, SignIn
from backtrail_ingest.logs.formats.values import each
from backtrail_ingest.logs.unwrap.prefixes import PASTED_SPACE, without_colours

Parser = Callable[[Message], Record | None]

HOST_PARSERS: dict[bytes, Parser] = {
    **each(b"sshd sshd-session sshd-auth", sign_ins.sshd),
    b"dropbear": sign_ins.dropbear,
    b"login": sign_ins.login,
    b"systemd-logind": sign_ins.logind,
    **each(b"sudo sudo-rs", user_switches.sudo),
    b"su": user_switches.su,
    b"doas": user_switches.doas,
    b"pkexec": user_switches.pkexec,
    **each(b"cron crond", cron.job),
    b"crontab": cron.crontab,
    **each(accounts.PROGRAMS, accounts.change),
}
FORGED = "a sign-in that an unprivileged process logged, and so may have forged"
UNIT_SUFFIXES = (b".service", b".scope")

_UNITS = {b"ssh": b"sshd", **each(b"getty serial-getty", b"login")}
_PAM_SERVICE = re.compile(rb"pam_unix\(([a-z]+)[:-]")
_SIGNATURES = [  # of the programs that run within the unit of whatever started them
    (re.compile(pattern), program)
    for pattern, program in (
        (rb"[^:]{1,256} : (?:.*COMMAND=|\(command continued\))", b"sudo"),
        (rb"(?:FAILED SU )?\(to \S+\) |(?:Successful|FAILED) su for ", b"su"),
        (rb"\S+: .{1,300} \[USER=", b"pkexec"),
        (rb"\(\S+\) (?:CMD|RELOAD) \(", b"cron"),
        (rb"\(\S+\) (?:REPLACE|DELETE) \(", b"crontab"),
        (rb"new user: ", b"useradd"),
        (rb"new group: ", b"groupadd"),
        (rb"delete user ", b"userdel"),
        (rb"(?:change|lock|unlock) user |add [`']", b"usermod"),
        (rb"user \S+ (?:added|removed) by ", b"gpasswd"),
    )
]
_ESCAPED_ENDINGS = (b"#015", b"#012", b"#000")  # as rsyslog shows what a relay left at the end
_COMMAND = re.compile(rb"COMMAND=|CMD \(")
_REPEATED = re.compile(rb"message repeated (\d{1,9}) times: \[ ?(.*?) ?\]", re.DOTALL)


@lru_cache(maxsize=1024)
def program_name(tag: bytes) -> bytes:
    """Returns the program in a syslog tag, such as `/USR/SBIN/CRON` or `sshd(pam_unix)`."""
    return tag.strip().removeprefix(b"(").partition(b"(")[0].removesuffix(b")").rpartition(b"/")[2].lower()


def program_behind(tag: bytes, text: bytes) -> bytes:
    """Returns the program that wrote a message. `journalctl -o with-unit` has its unit in place of the tag."""
    if not tag.endswith(UNIT_SUFFIXES):
        return program_name(tag)
    if service := _PAM_SERVICE.match(text):
        return service[1]
    unit = program_name(tag).partition(b"@")[0].removesuffix(b".service")
    return next((program for pattern, program in _SIGNATURES if pattern.match(text)), _UNITS.get(unit, unit))


def resolver_parsers() -> dict[bytes, Parser]:
    """Returns the parsers of the resolvers' messages. They keep state, so each file has its own."""
    return each(b"dnsmasq pihole-ftl", Queries().read)


def may_be_forged(record: Record, sender_uid: str | None) -> bool:
    """Anyone can log under sshd's name, but the journal adds the sender's true user."""
    return isinstance(record, SignIn) and not record.failed and sender_uid not in (None, "", "0")


def read_message(parsers: dict[bytes, Parser], message: Message) -> Record | None:
    """Returns what a known program's message says, or None if that is nothing for the graph."""
    parse = parsers[message.program]
    if message.text.startswith(b"\x1b["):
        message = message._replace(text=without_colours(message.text))
    if message.text.endswith(_ESCAPED_ENDINGS):
        message = message._replace(text=message.text[:-4])
    if PASTED_SPACE in message.text:  # within a command, it may be part of a name
        head = _COMMAND.split(message.text)[0]
        message = message._replace(text=head.replace(PASTED_SPACE, b" ").lstrip() + message.text[len(head) :])
    repeated = _REPEATED.fullmatch(message.text)
    if not repeated:
        return parse(message)
    record = parse(message._replace(text=repeated[2]))
    if isinstance(record, SignIn):
        record.count = int(repeated[1])
    return record
