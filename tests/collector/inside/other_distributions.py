"""Runs on a kernel whose IMA hashes with SHA-1, and hides from the collector what other distributions lack."""

import os
import re
from pathlib import Path

from stagecraft import SHARED, await_frame, await_tick, collecting, install, play, scene, sh, together

TYPES = Path("/sys/kernel/btf/vmlinux")


def run_as(uid, program):
    together(lambda: (os.setuid(uid), os.execv(program, [program])))


@scene
def lacking():
    """The hooks of CONFIG_SECURITY_PATH get other names in the kernel's types, and /etc/passwd is missing at first."""
    Path("types").write_bytes(re.sub(rb"(?<=\0)(bpf_lsm|security)_path_", rb"\1_none_", TYPES.read_bytes()))
    sh(f"mount --bind types {TYPES}; mkdir etc; cp /usr/bin/true first; cp /usr/bin/cp copier; cp first named")
    with collecting("--output", SHARED / "lacking.btr", passwd_file=Path("etc/passwd").absolute()) as collector:
        sh("./first; ./copier secret out")
        for name in "early", "late":  # as useradd does
            Path("etc/passwd+").write_text(f"{name}:x:4242:4242::/:\n")
            Path("etc/passwd+").rename("etc/passwd")
            await_tick()
        run_as(4242, "./named")
        await_frame()
    return collector.returncode


install()
os.waitpid(play("lacking"), 0)
