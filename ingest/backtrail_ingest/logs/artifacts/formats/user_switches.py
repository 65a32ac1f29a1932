"""The messages of sudo, su, doas and pkexec."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import NO_TERMINAL, Record, SignOut, UserSwitch

_SUDO = re.compile(rb"(?P<user>[^:]{1,256}?) : (?P<fields>(?:.*? ; )??)COMMAND=(?P<command>.*)", re.DOTALL)
_SUDO_REST = re.compile(rb"([^:]{1,256}?) : \(command continued\) (.*)", re.DOTALL)
_SUDO_FIELD = re.compile(rb"([A-Z]+)=(.*)", re.DOTALL)
_OCTAL = re.compile(
    rb"#(0[0-3][0-7]|040|177)"
)  # sudo and rsyslog write a control character, and sudo a space, this way
_SU = tuple(
    re.compile(pattern)
    for pattern in (
        rb"(?P<failed>FAILED SU )?\(to (?P<account>\S+)\) (?P<user>\S*) on (?P<terminal>\S+)",
        rb"(?:Successful|(?P<failed>FAILED)) su for (?P<account>\S+) by (?P<user>\S+)",
        rb"(?:\+|(?P<failed>-)) (?P<terminal>\S+) (?P<user>[^\s:]+):(?P<account>\S+)",
        rb"(?:pam_unix\(\S+:session\): )?session opened for user (?P<account>[^\s(]+)\S*"
        rb" by (?P<user>[^\s(]*)\(uid=(?P<uid>\d+)\)",
        rb"pam_unix\(su\S*:auth\): (?P<failed>authentication failure); logname=\S* uid=(?P<uid>\d+) euid=\d+"
        rb" tty=(?P<terminal>\S*) ruser=(?P<user>\S*) rhost=\S* +user=(?P<account>\S+)",
    )
)
_DOAS = re.compile(rb"(?P<user>\S+) ran command (?P<command>.*) as (?P<account>\S+) from (?P<cwd>.*)")
_PKEXEC = re.compile(
    rb"(?P<user>[^\s:]+): (?P<verdict>.{1,300}?) \[USER=(?P<account>[^\]]*)\] \[TTY=(?P<terminal>[^\]]*)\]"
    rb" \[CWD=(?P<cwd>[^\]]*)\] \[COMMAND=(?P<command>.*)\]"
)
_SERVICE_ACCOUNTS: dict[bytes | None, bytes] = {b"33": b"www-data", b"48": b"apache"}  # PAM names only who signed in
_NO_TERMINALS = (b"unknown", b"none", b"???", b"")


def sudo(message: Message) -> Record | None:
    if rest := _SUDO_REST.fullmatch(message.text):
        return UserSwitch(
            *message.place, b"sudo", message.pid, rest[1], b"", None, None, _unescaped(rest[2]), None, True
        )
    found = _SUDO.fullmatch(message.text)
    if not found:
        return None
    parts = [part for part in found["fields"].split(b" ; ") if part.strip()]
    fields = {field[1]: field[2] for part in reversed(parts) if (field := _SUDO_FIELD.fullmatch(part))}
    refusal = decode_escaped(parts[0]) if parts and not _SUDO_FIELD.fullmatch(parts[0]) else None
    return UserSwitch(
        *message.place,
        b"sudo",
        message.pid,
        found["user"],
        fields.get(b"USER", b"root"),
        _terminal(fields.get(b"TTY", b"")),
        fields.get(b"PWD"),
        _unescaped(found["command"]),
        refusal,
    )


def su(message: Message) -> Record | None:
    """Reads any of the lines in which su reports one switch. They are merged when they are joined."""
    if b"session closed for user " in message.text:
        return SignOut(*message.place, message.pid)
    found = next(filter(None, (pattern.fullmatch(message.text) for pattern in _SU)), None)
    if not found:
        return None
    fields = found.groupdict()
    user = _SERVICE_ACCOUNTS.get(fields.get("uid")) or fields["user"] or None
    switch = UserSwitch(*message.place, b"su", message.pid, user, fields["account"])
    switch.terminal = _terminal(fields.get("terminal"))
    switch.refusal = "authentication failed" if fields.get("failed") else None
    return switch


def doas(message: Message) -> Record | None:
    found = _DOAS.fullmatch(message.text)
    return _switch(message, found) if found else None


def pkexec(message: Message) -> Record | None:
    found = _PKEXEC.fullmatch(message.text)
    if not found:
        return None
    switch = _switch(message, found)
    switch.terminal = _terminal(found["terminal"])
    switch.refusal = None if found["verdict"] == b"Executing command" else decode_escaped(found["verdict"])
    return switch


def _switch(message: Message, found: re.Match[bytes]) -> UserSwitch:
    switch = UserSwitch(*message.place, message.program, message.pid, found["user"], found["account"])
    switch.cwd, switch.command = found["cwd"], found["command"]
    return switch


def _unescaped(text: bytes) -> bytes:
    return _OCTAL.sub(lambda escape: bytes([int(escape[1], 8)]), text)


def _terminal(name: bytes | None) -> bytes | None:
    return NO_TERMINAL if name in _NO_TERMINALS else name and name.removeprefix(b"/dev/")
