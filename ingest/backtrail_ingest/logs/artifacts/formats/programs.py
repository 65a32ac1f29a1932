"""Chooses the parser for each message of the system log by the program that wrote it."""

import re
from collections.abc import Callable

from backtrail_ingest.logs.artifacts.formats import accounts, cron, sign_ins, user_switches
from backtrail_ingest.logs.artifacts.formats.dnsmasq import Queries
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import Record, SignIn
from backtrail_ingest.logs.formats.values import each
from backtrail_ingest.logs.unwrap.prefixes import without_colours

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

_ESCAPED_ENDINGS = (b"#015", b"#012", b"#000")  # as rsyslog shows what a relay left at the end
_REPEATED = re.compile(rb"message repeated (\d{1,9}) times: \[ ?(.*?) ?\]", re.DOTALL)


def program_name(tag: bytes) -> bytes:
    """Returns the program in a syslog tag, such as `/USR/SBIN/CRON` or `sshd(pam_unix)`."""
    return tag.strip().removeprefix(b"(").partition(b"(")[0].removesuffix(b")").rpartition(b"/")[2].lower()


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
    repeated = _REPEATED.fullmatch(message.text)
    if not repeated:
        return parse(message)
    record = parse(message._replace(text=repeated[2]))
    if isinstance(record, SignIn):
        record.count = int(repeated[1])
    return record
