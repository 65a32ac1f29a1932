"""Sign-ins through the real sshd, login and PAM."""

import ctypes
import os
import pty
import socket
import struct
import subprocess
from pathlib import Path

from ruling import apart, enact
from stagecraft import eventually, scene, sh

ANN, PASSWORD = 1003, "open-sesame"
PAM = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_unix.so\n"
SSHD = """
HostKey /srv/sign_ins/host
AuthorizedKeysFile /srv/sign_ins/right.pub
ListenAddress 127.0.0.1:2222
StrictModes no
UsePAM yes
PidFile none
"""
CLIENT = """
KexAlgorithms curve25519-sha256
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
IdentitiesOnly yes
Port 2222
"""


def replace(path, text, mode=0o644):
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(mode)


def add_accounts():
    """The guest's /etc is this machine's, with changes kept in memory."""
    hashed = subprocess.check_output(["openssl", "passwd", "-1", PASSWORD], text=True).strip()
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if line.split(":")[2] != str(ANN)]
    replace("/etc/passwd", "\n".join([f"ann:x:{ANN}:{ANN}::/:/usr/bin/true", *others, ""]))
    replace("/etc/shadow", f"ann:{hashed}:20000::::::\n", 0o600)
    replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
    for service in "sshd", "login", "su", "other":
        replace(f"/etc/pam.d/{service}", PAM)


def ask_pam(check, peer, allowed):
    """Does what a server's helper does, which has the peer's address and not its connection."""
    verdict = "pam_permit.so" if allowed else "pam_deny.so"
    Path("mail").write_text(f"auth required {verdict}\naccount required {verdict}\n")
    pam, handle, remote_host = ctypes.CDLL("libpam.so.0"), ctypes.c_void_p(), 4
    assert pam.pam_start_confdir(b"mail", b"ann", (ctypes.c_void_p * 2)(), b".", ctypes.byref(handle)) == 0
    pam.pam_set_item(handle, remote_host, peer.encode())
    assert (getattr(pam, check)(handle, 0) == 0) == allowed


def ssh(address, *options, passwords=()):
    Path("passwords").write_text("".join(f"{password}\n" for password in passwords))
    asking = {"SSH_ASKPASS": "/srv/sign_ins/ask", "SSH_ASKPASS_REQUIRE": "force", "PATH": "/usr/bin"}
    command = ["ssh", "-F", "client", "-b", address, *options, "ann@127.0.0.1"]
    return subprocess.run(command, env=asking, stdin=subprocess.DEVNULL).returncode


def at_the_console(*passwords):
    pid, terminal = pty.fork()
    if not pid:
        os.execv("/usr/bin/login", ["login", "ann"])
    said = b""
    for answer in "\nann\n".join(passwords).split("\n"):
        while not said.endswith((b"assword: ", b"login: ")):
            said += os.read(terminal, 100)
        said = b""
        os.write(terminal, f"{answer}\n".encode())
    os.waitpid(pid, 0)


def claim_a_sign_in():
    """Sends what sshd would, without the right to."""
    text, audit, user_login = b'op=login acct="root" exe="x" hostname=? addr=192.0.2.99 res=success\0', 9, 1112
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, audit) as sender:
        sender.sendto(struct.pack("IHHII", 16 + len(text), user_login, 1, 1, 0) + text, (0, 0))


@scene
def sign_ins():
    add_accounts()
    replace("/etc/login.defs", "FAIL_DELAY 0\n")
    replace("ask", "#!/usr/bin/dash\nbusybox head -n 1 passwords; busybox sed -i 1d passwords\n", 0o755)
    replace("server", SSHD)
    replace("client", CLIENT)
    sh("mkdir -p /run/sshd; for key in host right wrong; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
    enact("""
        level: vital
        rules:
          - {name: guesses, what: {sign_in: failed}, then: escalate, for: 1m}
          - {name: sessions, who: {exe: /usr/bin/login}, what: {sign_in: succeeded}, then: alert}
    """)
    keys, prompts = "-oPreferredAuthentications=publickey", "-oPreferredAuthentications=keyboard-interactive"
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-e", "-oLogLevel=ERROR", "-f", "/srv/sign_ins/server"]) as server:
        eventually(lambda: ":08AE " in Path("/proc/net/tcp").read_text())
        statuses = [
            ssh("127.0.0.2", "-tt", "-oPreferredAuthentications=password", passwords=["guess", "hunch", PASSWORD]),
            ssh("127.0.0.3", keys, "-i", "wrong", "-i", "right"),
            ssh("127.0.0.4", keys, "-i", "wrong"),
            ssh("127.0.0.5", prompts, passwords=["guess", PASSWORD]),
        ]
        eventually(lambda: not Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
        server.terminate()
    at_the_console("guess", PASSWORD)
    subprocess.run(["su", "ann"], check=False, input=b"guess\n", user=33)
    apart(lambda: (ask_pam("pam_authenticate", "192.0.2.8", allowed=False), Path("secret").read_text()))
    apart(lambda: ask_pam("pam_acct_mgmt", "2001:db8::8", allowed=True))
    apart(claim_a_sign_in, ANN)
    return statuses
