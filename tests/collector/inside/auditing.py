"""Attempts that the kernel refuses."""

import ctypes
import os
import time
from pathlib import Path

from ruling import USER, apart, enact, result, run, tries
from stagecraft import checked, libc, scene, sh, syscall

FLOOD = 400


def confine():
    """Has Landlock forbid reading and removing files."""
    read_file, remove_file, no_new_privileges = 1 << 2, 1 << 5, 38
    checked(libc.prctl(no_new_privileges, 1, 0, 0, 0))
    syscall(446, syscall(444, ctypes.byref(ctypes.c_uint64(read_file | remove_file)), 8, 0), 0)


@scene
def refusals():
    """Returns the pid behind each attempt."""
    sh("""
        chmod 600 secret; touch file; cp /usr/bin/true program; chmod 644 program; mkdir -m 700 closed
        mkdir -m 777 open point; touch open/own; chown 1000 open/own; mount -t tmpfs -o ro none point
    """)
    enact("level: vital")
    attempts = {
        "read": lambda: [result(Path("secret").read_bytes) for _ in range(50)],
        "write": lambda: os.open("file", os.O_WRONLY),
        "exec": lambda: os.execv("program", ["program"]),
        "create": Path("new").touch,
        "search": Path("closed/deep/key").read_bytes,
        "read-only": Path("point/new").touch,
        "mkdir": Path("folder").mkdir,
        "mknod": lambda: os.mkfifo("fifo"),
        "symlink": lambda: Path("link").symlink_to("file"),
        "link": lambda: os.link("open/own", "link"),
        "unlink": Path("file").unlink,
        "rmdir": Path("closed").rmdir,
        "rename": lambda: Path("file").rename("other"),
        "truncate": lambda: os.truncate("file", 0),
        "chmod": lambda: Path("file").chmod(0o777),
        "chown": lambda: os.chown("file", USER, USER),
        "setxattr": lambda: os.setxattr("file", "trusted.note", b"x"),
        "mount": lambda: checked(libc.mount(b"none", b"open", b"tmpfs", 0, None)),
        "open under a module": lambda: (confine(), Path("file").read_bytes()),
        "unlink under a module": lambda: (confine(), Path("open/own").unlink()),
        "missing": Path("missing").read_bytes,
        "only asking": lambda: os.access("secret", os.R_OK),
    }
    return {name: apart(lambda do=do: (result(do), os.getpid())[1], USER) for name, do in attempts.items()}


@scene
def flood_of_refusals():
    """A rule sees the flooder's last attempt, and another user's refusal is still recorded."""
    sh("chmod 600 secret; mkdir -m 700 closed; echo x >before; echo x >after")
    enact("""
        level: vital
        rules: [{name: peeks, who: {uid: 1002}, what: {refused: {under: /srv/flood_of_refusals/secret, ops: read}},
                 then: escalate, for: 1m}]
    """)

    def flood():
        began = time.monotonic()
        for number in range(FLOOD):
            result(Path(f"closed/{number}").read_bytes)
        result(lambda: os.open("secret", os.O_WRONLY))
        Path("before").read_bytes()
        result(Path("secret").read_bytes)
        took = time.monotonic() - began
        Path("after").read_bytes()
        return {"pid": os.getpid(), "tried": FLOOD + 2, "seconds": took}

    notes = apart(flood, 1002)
    tries(1004, exec=lambda: run("./secret"))
    return notes
