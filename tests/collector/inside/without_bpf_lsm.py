"""Runs on a kernel that was booted without bpf among its security modules, and as in a pod, without securityfs."""

import ctypes
import os
from pathlib import Path

from ruling import reload, result, ruled
from stagecraft import await_frame, install, play, scene, sh

MAX_PROGRAMS_OF_A_FUNCTION = 38
PROG_TYPE_TRACING, TRACE_FENTRY = 26, 24
RETURN_ZERO = bytes.fromhex("b700000000000000 9500000000000000")
RULES = """
enforce: true
rules: [{name: hidden, what: {file: {under: /srv/switched_off/private}}, then: deny}]
"""


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("sz", ctypes.c_size_t),
        ("attempts", ctypes.c_int),
        ("attach_type", ctypes.c_int),
        ("unused", ctypes.c_uint32 * 4),
        ("attach_btf_id", ctypes.c_uint32),
    )


def fill_with_programs(function):
    """Attaches as many programs to the function as the kernel allows. They stay until this process ends."""
    libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)
    target = libbpf.libbpf_find_vmlinux_btf_id(function, TRACE_FENTRY)
    options = LoadOptions(ctypes.sizeof(LoadOptions), attach_type=TRACE_FENTRY, attach_btf_id=target)
    for _ in range(MAX_PROGRAMS_OF_A_FUNCTION):
        program = libbpf.bpf_prog_load(PROG_TYPE_TRACING, b"filler", b"GPL", RETURN_ZERO, 2, ctypes.byref(options))
        assert libbpf.bpf_raw_tracepoint_open(None, program) >= 0


@scene
def switched_off():
    sh("umount /sys/kernel/security; mkdir private; touch private/key; cp /usr/bin/cp copier")
    fill_with_programs(b"do_tee")
    with ruled("switched_off", RULES) as collector:
        sh("./copier secret middle; mv middle out")
        refusal = result(Path("private/key").read_bytes)
        said = reload("rules: [{name: known, what: {unknown_code: {lists: /dev/null}}, then: deny}]")
        await_frame()
    return {"refusal": refusal, "said": said, "status": collector.returncode}


install()
os.waitpid(play("switched_off"), 0)
