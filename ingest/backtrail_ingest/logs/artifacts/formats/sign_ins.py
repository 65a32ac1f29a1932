"""The messages in which sshd, Dropbear, login and systemd-logind report sign-ins."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import Boot, Record, SessionNumber, SignIn, SignOut
from backtrail_ingest.logs.formats.values import BadLineError, address, identifier

# A client chooses its user name, and may put " from 192.0.2.1 port 22" in it. The true peer is the last one named
# before the protocol; only a key's description, which begins with ": ", can follow that.
_VERDICT = re.compile(
    rb"(?P<verdict>Accepted|Failed) (?P<method>\S+) for (?:(?:invalid|illegal) user )?(?P<account>.{0,300})"
    rb" from (?P<peer>\S+) port (?P<port>\d{1,5})(?: ssh\d?)?(?:: (?:(?P<key>\S+ \S+)|\S+).*| \[preauth\])?"
)
_SSHD_REFUSALS = tuple(
    re.compile(pattern)
    for pattern in (
        rb"(?:Invalid|Illegal) user (?P<account>.{0,300}) from (?P<peer>\S+)(?: port (?P<port>\d{1,5}))?",
        rb"(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) (?:authenticating|invalid) user"
        rb" (?P<account>\S+) (?P<peer>\S+) port (?P<port>\d{1,5})(?::.*)? \[preauth\]",
        rb"error: maximum authentication attempts exceeded for (?:invalid user )?(?P<account>.{0,300})"
        rb" from (?P<peer>\S+) port (?P<port>\d{1,5}) ssh\d \[preauth\]",
        rb"(?P<account>)ROOT LOGIN REFUSED FROM (?P<peer>\S+)(?: port (?P<port>\d{1,5}))?(?: \[preauth\])?",
        rb"User (?P<account>\S+) from (?P<peer>\S+) not allowed because .*",
        rb"error: PAM: (?:Authentication failure|User not known to the underlying authentication module) for"
        rb" (?:illegal user )?(?P<account>.{0,300}) from (?P<peer>\S+)",
        rb"(?:pam_unix\(sshd:auth\): )?authentication failure;"
        rb" .{0,200}? rhost=(?P<peer>\S+)(?: +user=(?P<account>\S+))?",
    )
)
_DROPBEAR = re.compile(
    rb"(?:(?P<method>Password|Pubkey|PAM password) auth succeeded|Bad (?:PAM )?password attempt) for '(?P<account>.*?)'"
    rb"(?: with (?P<key>.{1,200}?))? from <?(?P<peer>\S+):(?P<port>\d{1,5})>?"
)
_CONSOLE = re.compile(
    rb"(?:ROOT LOGIN +(?:ON|on)|LOGIN ON) '?(?:/dev/)?(?P<terminal>[^\s']+)'?(?: BY (?P<account>\S+))?"
    rb"(?: (?:FROM|from) '?(?P<peer>[^\s']+)'?)?"
)
_CONSOLE_FAILURE = re.compile(
    rb"FAILED LOGIN \S+ (?:on '(?:/dev/)?(?P<terminal>\S+)' )?(?:(?:FROM|from) '?(?P<peer>[^\s']+)'? )?"
    rb"FOR '?(?P<account>[^',]*)'?,.*"
)
_OPENED = re.compile(
    rb"(?:pam_unix\(\S+:session\): )?session opened for user (?P<account>[^\s(]+)(?:\(uid=(?P<uid>\d{1,10})\))?.*"
)
_CLOSED = re.compile(rb"(?:pam_unix\(\S+:session\): )?session closed for user ")
_NEW_SESSION = re.compile(rb"New session '?(\d{1,10})'? of user '?([^\s']+?)'?(?:\.| with class .*)")
_DROPBEAR_METHODS = {b"Password": "password", b"PAM password": "password", b"Pubkey": "publickey"}
_NO_PEERS = (b"(null)", b"UNKNOWN")


def sshd(message: Message) -> Record | None:
    if found := _VERDICT.fullmatch(message.text):
        sign_in = _sign_in(message, found, failed=found["verdict"] == b"Failed")
        sign_in.method = decode_escaped(found["method"])
        # A client offers its keys in turn, and asks with the method "none" which others there are.
        sign_in.secondary = sign_in.failed and sign_in.method in ("none", "publickey")
        return sign_in
    for pattern in _SSHD_REFUSALS:
        if found := pattern.fullmatch(message.text):
            return _sign_in(message, found, failed=True, secondary=True)
    if re.match(rb"Accepted \S+ for ", message.text):
        raise BadLineError("sshd's report of a sign-in is cut short or of an unknown form")
    return _pam_session(message)


def dropbear(message: Message) -> Record | None:
    if found := _DROPBEAR.fullmatch(message.text):
        sign_in = _sign_in(message, found, failed=not found["method"])
        sign_in.method = _DROPBEAR_METHODS[found["method"] or b"Password"]
        return sign_in
    return SignOut(*message.place, message.pid) if message.text.startswith(b"Exit (") else None


def login(message: Message) -> Record | None:
    if found := _CONSOLE.fullmatch(message.text):
        sign_in = _sign_in(message, found, failed=False)
        sign_in.account = sign_in.account or b"root"
        return sign_in
    if found := _CONSOLE_FAILURE.fullmatch(message.text):
        return _sign_in(message, found, failed=True)
    return _pam_session(message)


def logind(message: Message) -> Record | None:
    if message.text == b"New seat seat0.":
        return Boot(*message.place)
    found = _NEW_SESSION.fullmatch(message.text)
    return SessionNumber(*message.place, found[2], int(found[1])) if found else None


def _pam_session(message: Message) -> Record | None:
    if found := _OPENED.fullmatch(message.text):
        return _sign_in(message, found, failed=False, secondary=True)
    return SignOut(*message.place, message.pid) if _CLOSED.match(message.text) else None


def _sign_in(message: Message, found: re.Match[bytes], *, failed: bool, secondary: bool = False) -> SignIn:
    fields = found.groupdict()
    sign_in = SignIn(*message.place, message.program, message.pid, fields["account"] or b"")
    sign_in.failed, sign_in.secondary, sign_in.terminal = failed, secondary, fields.get("terminal")
    if message.text.startswith(b"ROOT LOGIN REFUSED"):
        sign_in.account = b"root"
    sign_in.uid = identifier(fields.get("uid"))
    if key := fields.get("key"):
        sign_in.key = decode_escaped(key).rstrip(",")
    if (peer := fields.get("peer")) and peer not in _NO_PEERS:
        sign_in.peer = address(decode_escaped(peer), fields.get("port"))
        if peer.startswith(b"tty"):  # util-linux's login names the console where it has no peer
            sign_in.terminal = peer
        elif not sign_in.peer:
            sign_in.peer_name = decode_escaped(peer)
    return sign_in
