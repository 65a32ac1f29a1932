"""Programs, identities and containers."""

import ctypes
import json
import mmap
import os
import signal
import socket
import threading
from pathlib import Path

from stagecraft import (
    MACHINE,
    SECRET,
    await_state,
    await_tick,
    checked,
    deliver,
    in_turn,
    libc,
    scene,
    secret,
    sh,
    start,
    together,
)

CLONE_NEWUTS, CLONE_NEWNET = 0x04000000, 0x40000000
SYS_EXIT = {"x86_64": 60, "aarch64": 93}[MACHINE]
CONTAINER = "c0ffee" + "0123456789" * 5 + "abcdef01"
POD = "6b1c2a90-1f0e-4c55-9d1a-0a1b2c3d4e5f"


def execute(*argv, program="/usr/bin/true"):
    return together(lambda: os.execv(program, argv))[0]


@scene
def arguments():
    return {
        "odd": execute(b"true", b"", b"two words", b"a" * 254, b"b" * 255, b"c" * 256, b"line\nbreak\xff", b""),
        "huge": execute("true", "x" * 100_000),
        "known": execute("mysql", "-phunter2", "-c", "TOKEN=abc curl -u bob:pw $(id)"),
        "masked": execute("true", "--licence", "hunter 2", "--user=bob", "https://bob:pw@host/", "--token=abc"),
    }


@scene
def lifecycle():
    def shell():
        os.setgid(33)
        os.setuid(33)
        os.execv("/bin/sh", ["sh", "-c", "(cd /tmp; (exit 0); :); exit 7"])

    exits, killed = start(shell), start(signal.pause)
    os.kill(killed, signal.SIGKILL)
    for pid in exits, killed:
        os.waitpid(pid, 0)
    return {"exits": exits, "killed": killed}


@scene
def exec_from_a_second_thread():
    def process():
        secret()
        threading.Thread(target=os.execv, args=("/bin/sh", ["sh", "-c", "echo the secret >out"])).start()
        signal.pause()

    return together(process)[0]


@scene
def leader_exits_first():
    def outlive():
        await_state(os.getpid(), "Z")
        deliver(secret())
        os._exit(0)

    def process():
        threading.Thread(target=outlive).start()
        libc.syscall(SYS_EXIT, 0)

    return together(process)[0]


def write_program(path, content):
    path.write_bytes(content)
    path.chmod(0o755)


@scene
def script():
    """Nothing reads either script but the kernel."""
    write_program(Path("interpreter"), b"#!/usr/bin/true\n")
    write_program(Path("script"), b"#!/srv/script/interpreter\n")
    write_program(Path("broken"), b"#!/missing\n")

    def process():
        try:
            os.execv("broken", ["broken"])
        except FileNotFoundError:
            os.execv("script", ["script"])

    return together(process)[0]


@scene
def interpreted():
    texts = {"x": ". ./lib.sh; read line <data", "lib.sh": ": sourced", "tool.py": "pass", "data": "no code\n"}
    for name, text in texts.items():
        Path(name).write_text(text)
    sh("dash -e x; python3 -BS /srv/interpreted/tool.py")
    await_tick()
    return texts


@scene
def library():
    sh(f"cp /usr/lib/{MACHINE}-linux-gnu/libresolv.so.2 plugin.so")
    return together(lambda: ctypes.CDLL("./plugin.so"))[0]


@scene
def run_from_memfd():
    file = os.memfd_create("payload")
    return in_turn(
        lambda: os.write(file, Path("/usr/bin/dash").read_bytes() + secret()),
        lambda: os.execve(file, ["kworker", "-c", "echo the secret >out"], {}),
    )[1]


@scene
def privileges():
    def process():
        checked(libc.unshare(CLONE_NEWUTS | CLONE_NEWNET))
        os.setresuid(33, 33, 33)

    return together(process)[0]


@scene
def kernel_code():
    sh("modprobe dummy; /opt/helper bpf")


@scene
def sudo():
    Path("/etc/sudoers").write_text("www-data ALL=(ALL) NOPASSWD: ALL\nDefaults !pam_acct_mgmt, !pam_session, !fqdn\n")

    def login():
        Path("/proc/self/loginuid").write_text("33")
        os.setgid(33)
        os.setuid(33)
        os.execv("/usr/bin/sudo", ["sudo", "/usr/bin/touch", "made-by-root"])

    together(login)


@scene
def container():
    """A pod as k3s lays it out, gone before the kubelet's folder for it appears."""
    sh(f"""
        mkdir -p lower/{{bin,etc,proc,dev,data}} upper work root volume
        cp /bin/busybox lower/bin; cp secret volume
        echo original >lower/etc/motd
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
        mkdir -p /sys/fs/cgroup/kubepods/besteffort/pod{POD}
    """)
    commands = "busybox cat /data/secret >>/etc/motd; busybox mv /etc/motd /etc/issue; exit"
    specification = {
        "ociVersion": "1.0.0",
        "root": {"path": "root"},
        "process": {"args": ["/bin/busybox", "sh", "-c", commands], "cwd": "/etc", "env": ["PATH=/bin"]},
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/data", "type": "bind", "source": "volume", "options": ["bind"]},
        ],
        "linux": {
            "cgroupsPath": f"/kubepods/besteffort/pod{POD}/{CONTAINER}",
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "uts", "ipc")],
        },
    }
    Path("config.json").write_text(json.dumps(specification))
    sh("crun run scene")
    together(lambda: deliver(Path("upper/etc/issue").read_bytes().removeprefix(b"original\n")))
    await_tick()
    Path(f"/var/log/pods/shop_checkout-7d9f_{POD}").mkdir(parents=True)
    return CONTAINER


@scene
def muted():
    sh("mkdir -p /sys/fs/cgroup/muted/{jobs/nightly,jobs-too}")
    for group, file in ("jobs/nightly", "unseen"), ("jobs-too", "seen"):
        sh(f"echo 0 >/sys/fs/cgroup/muted/{group}/cgroup.procs; exec cp secret {file}")


@scene
def older_than_the_collector(ready, recording):
    """The processes, the deleted file, the pipe, the connection and the mapping all precede `ready`."""
    listener = socket.create_server(("127.0.0.8", 0))
    client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
    reading, writing = os.pipe()
    file = os.open("secret", os.O_RDONLY)
    Path("secret").unlink()
    Path("mapped").write_bytes(bytes(len(SECRET)))

    def await_recording():
        ready.give()
        recording.wait()

    def last():
        memory = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
        await_recording()
        memory[:] = server.recv(64)

    pids = together(
        lambda: (await_recording(), os.write(writing, os.read(file, 64))),
        lambda: (await_recording(), client.send(os.read(reading, 64))),
        last,
    )
    together(lambda: deliver(Path("mapped").read_bytes()))
    return pids
