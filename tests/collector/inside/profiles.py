"""Causes each event of the manual's table of profiles, under each profile."""

import os
import socket
import time
from pathlib import Path

from blocking import acl
from ruling import USER, become, busybox, enact, result
from signing_in import add_accounts, ask_pam
from stagecraft import SHARED, in_turn, scene, sh

MADE = "/etc/backtrail/collector.yaml", "/var/lib/selinux/policy", "/var/log/audit/audit.log", "/srv/cardholder-data/a"


def appending(path):
    return lambda: os.write(os.open(path, os.O_WRONLY | os.O_APPEND), b"\n")


def reading(path):
    return lambda: os.read(os.open(path, os.O_RDONLY), 1)


def connect():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def use_a_pipe():
    os.write(os.pipe()[1], b"x")


BY_ROOT = {
    "a sign-in": lambda: ask_pam("pam_acct_mgmt", "198.51.100.1", allowed=True),
    "a failed sign-in": lambda: ask_pam("pam_authenticate", "198.51.100.1", allowed=False),
    "a change of user": lambda: os.setuid(USER),
    "a change of the clock": lambda: time.clock_settime(time.CLOCK_REALTIME, time.time()),
    "any read by root": reading("secret"),
}
BY_A_USER = {
    "a refused access": lambda: result(appending("secret")),
    "a program's start": lambda: os.execv("/usr/bin/true", ["true"]),
    "a connection": connect,
    "that a program was setuid": lambda: os.execv("/opt/busybox-role", ["true"]),
    "a change of passwords": appending("/etc/shadow"),
    "a change of groups": appending("/etc/group"),
    "a change of audit settings": appending("/etc/backtrail/collector.yaml"),
    "a change of the labelling policy": appending("/var/lib/selinux/policy"),
    "creating another file": lambda: os.open("home/file", os.O_CREAT | os.O_RDONLY),
    "writing another file": appending("home/file"),
    "a change of mode": lambda: Path("home/file").chmod(0o600),
    "a change of an ACL": lambda: os.setxattr("home/file", "system.posix_acl_access", acl(4)),
    "deleting another file": Path("home/file").unlink,
    "a read of `/etc/shadow`": reading("/etc/shadow"),
    "a read of the audit trail": reading("/var/log/audit/audit.log"),
    "a read of cardholder data": reading("/srv/cardholder-data/a"),
    "any other read": reading("secret"),
    "data through a pipe": use_a_pipe,
}


def pid_of(action, uid):
    return in_turn(lambda: (become(uid), action()))[0]


@scene
def profiles():
    """Returns the pid behind each event, by profile."""
    add_accounts()
    sh(f"""
        chmod u+s {busybox("role")}; mkdir -m 777 home
        mkdir -p /etc/backtrail /var/lib/selinux /var/log/audit /srv/cardholder-data
        echo x | tee {" ".join(MADE)} >/dev/null
        chmod 666 /etc/shadow /etc/group {" ".join(MADE)}
    """)
    pids = {}
    for profile in sorted(SHARED.glob("*.yaml")):
        enact(profile.read_text())
        pids[profile.stem] = {name: pid_of(action, 0) for name, action in BY_ROOT.items()}
        pids[profile.stem] |= {name: pid_of(action, USER) for name, action in BY_A_USER.items()}
    return pids
