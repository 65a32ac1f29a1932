"""Translates the records that sshd, sudo and PAM write about users into calls."""

from backtrail_ingest.logs.audit.event import Message
from backtrail_ingest.logs.calls import Action, Call, Ends

_SIGN_IN_STEPS = frozenset(
    {"CRYPTO_SESSION", "USER_AUTH", "USER_ERR", "USER_ACCT", "CRED_ACQ", "CRED_REFR", "USER_START", "USER_LOGIN"}
    | {"USER_LOGOUT", "USER_END", "CRED_DISP"}
)
# PAM does not say how it checked, which is nearly always by password. Old versions write no `op` at all.
_METHODS = {b"PAM:authentication": "password", b"": "password", b"pubkey": "publickey", b"pubkey_auth": "publickey"}
_METHODS |= {b"gssapi": "gssapi", b"hostbased": "hostbased"}
_ELEVATORS = (b"/sudo", b"/su", b"/runuser", b"/doas", b"/pkexec")
_SSHD = (b"/sshd", b"/sshd-session")


def read_message(call: Call, kind: str, message: Message) -> None:
    """Gives the call the action that a program's record tells of, if it tells of one."""
    exe = call.actor.exe or b""
    terminal = (message.terminal or b"").strip(b'",').removeprefix(b"/dev/")
    call.terminal = terminal if terminal.startswith((b"pts/", b"tty")) else None
    if kind == "USER_CMD" and message.command:
        call.action, call.argv = Action.COMMAND, [b"sudo", *message.command.split()]
        call.failed = None if message.succeeded else Action.EXEC
    elif kind == "USER_START" and message.succeeded and exe.endswith(_ELEVATORS):
        call.action, call.account, call.op = Action.AUTHENTICATION, message.account, "setuid"
    elif kind in _SIGN_IN_STEPS:
        # Some versions of sudo give this host's own address as the user's.
        remote = None if exe.endswith(_ELEVATORS) else message.remote
        call.action, call.account = Action.AUTHENTICATION, message.account
        call.ends = remote and Ends("tcp", message.local, remote)
        call.detail = _METHODS.get(message.op) if kind == "USER_AUTH" else None
        if kind == "USER_END":
            call.op = "logout"
        elif not message.succeeded:
            call.op = "login_failed" if call.detail or kind in ("USER_LOGIN", "USER_ACCT") else ""
        elif kind == "USER_LOGIN" or (remote and kind == ("USER_START" if exe.endswith(_SSHD) else "USER_ACCT")):
            call.op = "login"
