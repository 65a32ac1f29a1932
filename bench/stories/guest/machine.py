"""Turns the guest into a small site. Each host is a network namespace and a cgroup; the rest is the outside world."""

import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROUTER = "192.0.2.1"
HOSTS = {"web1": "192.0.2.10", "jump1": "192.0.2.20", "app1": "192.0.2.30", "db1": "192.0.2.40"}
USERS = {"deploy": 1000, "app": 1001, "dba": 1002}
KEY = Path("/run/keys/id_ed25519")
CGROUPS = Path("/sys/fs/cgroup")
PROMPT = r"<$$ ${SSH_CLIENT% *}> "

_SYSTEM_USERS = {"root": 0, "www-data": 33, "backup": 34, "_apt": 42, "sshd": 100, "nobody": 65534}
_PAM = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_unix.so\n"
_SETTINGS = {
    "nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n",
    "resolv.conf": f"nameserver {ROUTER}\n",
    "profile": f"PS1='{PROMPT}'\nPATH=/usr/local/bin:/usr/sbin:/usr/bin\nCOLUMNS=400\n",
    "pam.d/other": _PAM,
    "sudoers": "Defaults !fqdn\nroot, deploy ALL=(ALL) NOPASSWD: ALL\n@includedir /etc/sudoers.d\n",
    "pam.d/su": "auth sufficient pam_rootok.so\n" + _PAM,
    "pam.d/cron": _PAM + "session required pam_loginuid.so\n",
    "pam.d/sshd": _PAM + "session required pam_loginuid.so\n",
    # The default key exchange takes seconds under emulation.
    "ssh/ssh_config": "KexAlgorithms curve25519-sha256\nStrictHostKeyChecking no\nUpdateHostKeys no\nLogLevel ERROR\n",
    "ssh/sshd_config": "HostKey /etc/ssh/ssh_host_ed25519_key\nUsePAM yes\nPrintMotd no\nPidFile none\n",
}


def sh(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)


def put(path: str | Path, content: str, mode: int = 0o644, owner: str = "root") -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(content)
    path.chmod(mode)
    shutil.chown(path, owner)


def home(user: str) -> str:
    return "/root" if user == "root" else f"/home/{user}"


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)


def set_up() -> None:
    for group in "outside", *HOSTS:
        (CGROUPS / group).mkdir()
    (CGROUPS / "outside/cgroup.procs").write_text("0")
    sh("""
        # With fixed addresses the emulator can reuse its translation of a program.
        echo 0 >/proc/sys/kernel/randomize_va_space
        mkdir -p /run/etc/alternatives
        cp /etc/ld.so.cache /run/etc
        cp -P /etc/alternatives/vim /run/etc/alternatives
        mount --bind /run/etc /etc
        # Else libfaketime would map a segment into cron and all its children, which ties them together.
        mount -o remount,ro /dev/shm
        mkdir /run/sshd /run/keys
        cd /etc
        mkdir cron.d sudoers.d profile.d systemd systemd/system shop apt dpkg
        busybox hostname web1
    """)
    _write_accounts()
    for name, content in _SETTINGS.items():
        put(f"/etc/{name}", content)
    for key in KEY, "/etc/ssh/ssh_host_ed25519_key":
        sh(f"ssh-keygen -q -t ed25519 -N '' -f {key}")
    wire_network()


def _write_accounts() -> None:
    accounts = _SYSTEM_USERS | USERS
    crontab_group = Path("/usr/bin/crontab").stat().st_gid
    files = {
        "passwd": [f"{name}:x:{uid}:{uid}::{home(name)}:/bin/bash" for name, uid in accounts.items()],
        "group": [*(f"{name}:*:{uid}:" for name, uid in accounts.items()), f"crontab:*:{crontab_group}:"],
        "shadow": [f"{name}:*:19000:0:99999:7:::" for name in accounts],
        "hosts": ["127.0.0.1 localhost guest", *(f"{address} {host}" for host, address in HOSTS.items())],
    }
    for name, lines in files.items():
        Path("/etc", name).write_text("".join(f"{line}\n" for line in lines))
    Path("/etc/shadow").chmod(0o600)


def wire_network() -> None:
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    _ip(
        f"address add {ROUTER}/32 dev lo",
        *(f"route add local {net}.0/24 dev lo" for net in ("198.51.100", "203.0.113")),
    )
    for host, address in HOSTS.items():
        _ip(
            f"netns add {host}",
            f"link add {host} up type veth peer name eth0 netns {host}",
            f"route add {address} dev {host}",
        )
        _ip(
            "link set lo up",
            "link set eth0 up",
            f"address add {address}/32 dev eth0",
            f"route add default via {ROUTER} dev eth0 onlink",
            options=f"-n {host}",
        )


def _ip(*commands: str, options: str = "") -> None:
    subprocess.run(["ip", *options.split(), "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)
