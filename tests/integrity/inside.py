"""Runs in the guest: runs code in every way that must be measured, and notes the hashes that should be recorded."""

import ctypes
import hashlib
import json
import mmap
import os
import shutil
import subprocess
import time
from pathlib import Path

SHARED = Path(__file__).parent
MACHINE = os.uname().machine
LOADER, FINIT_MODULE = {
    "x86_64": ("/lib64/ld-linux-x86-64.so.2", 313),
    "aarch64": ("/lib/ld-linux-aarch64.so.1", 273),
}[MACHINE]
noted = {}


def note(name, content):
    noted[name] = hashlib.sha256(content).hexdigest()
    return content


def program(name, path=None):
    """A program whose hash no other has."""
    path = Path(path or name)
    path.write_bytes(note(name, Path("true").read_bytes() + name.encode()))
    path.chmod(0o755)
    return path.absolute()


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def ask_to_measure(path):
    with open(path, "rb") as file:  # noqa: PTH123
        mmap.mmap(file.fileno(), 1, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()


def programs():
    for _ in range(3):
        run(program("plain") if "plain" not in noted else "./plain")
    for name, path in ("loader", LOADER), ("libc", f"/lib/{MACHINE}-linux-gnu/libc.so.6"):
        note(name, Path(path).read_bytes())
    script = Path("script")
    script.write_bytes(note("script", b'#!/bin/sh\nrm "$0"\n'))
    script.chmod(0o755)
    run("./script")
    memory = os.memfd_create("payload")
    for name in "memfd", "memfd again":
        os.pwrite(memory, note(name, Path("true").read_bytes() + name.encode().ljust(20)), 0)
        run(f"/proc/self/fd/{memory}", pass_fds=[memory])


def changes():
    run(program("first version", "replaced"))
    run(program("other version", "replaced"))

    # On tmpfs, a store into a page that was read first changes neither the size nor any time.
    run(path := program("before the store", "mapped"))
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[-1] = memory[-1] ^ 1
    note("after the store", path.read_bytes())
    run(path)

    with program("open for writing").open("r+b"):
        ask_to_measure("open for writing")
    with Path("large").open("wb") as file:
        file.truncate(9 * 2**20)
    ask_to_measure("large")


def settings():
    """The daemon looks twice a second, so the file must appear whole. Its look moves the time of access."""
    draft = Path("draft")
    draft.write_bytes(note("settings", b"PermitRootLogin yes\n"))
    os.utime(draft, (0, 0))
    path = draft.rename("settings")
    while not path.stat().st_atime:
        time.sleep(0.05)


def overlay():
    for folder in "lower", "upper", "work", "merged":
        Path(folder).mkdir()
    program("lower layer", "lower/tool")
    run("mount", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work", "overlay", "merged")
    run("merged/tool")
    run(program("copied up", "merged/tool"))
    run(program("written over", "merged/tool"))


def module():
    path = next(Path("/run/guest/kernel").glob("**/drivers/net/dummy.ko*"))
    note("module", path.read_bytes())
    compressed = 4
    with path.open("rb") as file:
        ctypes.CDLL(None).syscall(FINIT_MODULE, file.fileno(), b"", compressed * (path.suffix != ".ko"))


def many_files():
    for number in range(1100):
        Path(f"many{number}").write_text(str(number))
        ask_to_measure(f"many{number}")


shutil.copy("/usr/bin/true", "true")
for scene in programs, changes, settings, overlay, module, many_files:
    scene()
(SHARED / "noted.json").write_text(json.dumps(noted))
