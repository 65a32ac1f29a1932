"""What scenes are made of. This folder runs in the guest, on the standard library alone.

A scene runs in a process and a folder of its own, which holds a file `secret`. Most try to get it into a file `out`.
Actors are siblings and wait for each other on eventfds, which the collector does not see, so that the channel under
test is the only path between them.
"""

import ctypes
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

SHARED = Path(__file__).parent
PID = Path("/run/collector.pid")
SECRET = b"the secret\n"
SCENES = {}
WITHDRAWAL_WINDOW = 0.25
MACHINE = os.uname().machine
EPOLL_WAIT = {"x86_64": 232, "aarch64": 22}[MACHINE]
LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}[MACHINE]

libc = ctypes.CDLL(None, use_errno=True)


def scene(function):
    SCENES[function.__name__] = function
    return function


def checked(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number, *arguments):
    libc.syscall.restype = ctypes.c_long
    return checked(libc.syscall(number, *(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def iovec(address, size):
    return (ctypes.c_size_t * 2)(address, size)


def sh(script):
    subprocess.run(["bash", "-euc", script], check=True)


def outcome(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def start(action, seconds=200):
    if pid := os.fork():
        return pid
    signal.alarm(seconds)
    try:
        action()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def finish(*pids):
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0] * len(pids)


def together(*actions):
    pids = [start(action) for action in actions]
    finish(*pids)
    return pids


def in_turn(*actions):
    return [together(action)[0] for action in actions]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def await_state(pid, state):
    eventually(lambda: state_of(pid) == state, pause=0.01)


def once_blocked(*actions):
    """Each starts when the one before it is blocked."""
    pids = []
    for action in actions:
        if pids:
            await_state(pids[-1], "S")
        pids.append(start(action))
    finish(*pids)


class Cue:
    def __init__(self):
        self.counter = os.eventfd(0, os.EFD_SEMAPHORE)

    def inherit(self):
        os.set_inheritable(self.counter, True)

    def give(self, waiters=1):
        os.eventfd_write(self.counter, waiters)

    def wait(self):
        os.eventfd_read(self.counter)


def secret():
    return Path("secret").read_bytes()


def deliver(data):
    assert bytes(data) == SECRET, data
    Path("out").write_bytes(data)


def leak(send, receive):
    """The receiver starts first, and is blocked by the time that the secret is sent."""
    once_blocked(lambda: deliver(receive()), lambda: send(secret()))


def leak_in_turn(send, receive):
    in_turn(lambda: send(secret()), lambda: deliver(receive()))


@contextmanager
def failing(*errors):
    try:
        yield
    except OSError as error:
        cause = error.errno
    else:
        cause = None
    assert cause in errors, cause


def eventually(check, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def fetch(path):
    """The status and the text of one of the collector's pages; status 0 if it does not answer."""
    with socket.socket() as client:
        if client.connect_ex(("127.0.0.1", 8751)):
            return 0, ""
        client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        head, _, body = client.makefile(newline="").read().partition("\r\n\r\n")
    return int(head[9:12] or 0), body


def metrics():
    return {
        name: int(value) for name, value in re.findall(r"(?m)^backtrail_collector_(\S+) (\d+)$", fetch("/metrics")[1])
    }


def await_rise(name, figures):
    return eventually(lambda: (later := metrics())[name] > figures[name] and later)


def lost_in_the_kernel(figures):
    return sum(
        figures[f'lost_total{{reason="{why}"}}'] for why in ("ring_full", "ring_full_processes", "kernel_memory")
    )


def await_tick():
    """Returns the figures of a tick that began after this call, once the daemon has read all that came before it.

    Asking makes records, so each tick has counted more than the last. The first that is seen may have begun earlier.
    """
    figures = await_rise("records_produced_total", await_rise("records_produced_total", metrics()))
    produced = figures["records_produced_total"]
    while figures["records_received_total"] + lost_in_the_kernel(figures) < produced:
        figures = await_rise("records_produced_total", figures)
    return figures


def await_frame():
    """Returns the figures once all that came before this call is in a frame."""
    time.sleep(WITHDRAWAL_WINDOW)
    return await_rise("frames_total", await_tick())


def collector_command(*options, **settings):
    settings = {"listen": "127.0.0.1:8751"} | settings
    variables = [f"BACKTRAIL_COLLECTOR_{key.upper()}={value}" for key, value in settings.items()]
    return ["env", *variables, "/opt/backtrail-collector", *map(str, options)]


@contextmanager
def collecting(*options, stderr=None, stop=signal.SIGTERM, **settings):
    with subprocess.Popen(collector_command(*options, **settings), stderr=stderr) as process:
        PID.write_text(str(process.pid))
        try:
            eventually(lambda: fetch("/readyz")[0] == 200 or process.poll() is not None, 300)
            assert process.poll() is None
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.send_signal(stop)


def collector_pid():
    return int(PID.read_text())


@contextmanager
def paused():
    """Stops the daemon between two rounds of its work, so never with a frame half written."""
    pid = collector_pid()

    def stopped_while_idle():
        before = Path(f"/proc/{pid}/syscall").read_text().split()
        os.kill(pid, signal.SIGSTOP)
        await_state(pid, "T")
        after = Path(f"/proc/{pid}/syscall").read_text().split()
        # arm64 forgets the call that a signal interrupted, and keeps only the stack pointer and the program counter.
        idle = (before if before[-2:] == after[-2:] else after)[0] == str(EPOLL_WAIT)
        if not idle:
            os.kill(pid, signal.SIGCONT)
        return idle

    eventually(stopped_while_idle)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def play(name, *arguments, seconds=200):
    """Starts a scene. If it gets to its end, what it returns is left in notes/NAME.json."""

    def action():
        folder = Path("/srv", name)
        folder.mkdir()
        os.chdir(folder)
        Path("secret").write_bytes(SECRET)
        began = time.monotonic()
        notes = SCENES[name](*arguments)
        (SHARED / "notes" / f"{name}.json").write_text(json.dumps(notes))
        print(f"{name}: {time.monotonic() - began:.1f} s", file=sys.stderr, flush=True)

    return start(action, seconds)


def preempt_seldom():
    """From 6.18 on, a task can be preempted within a hook, which Debian's kernel then skips for other tasks.

    That takes a system call which lasts until the next tick, as many do on an emulated CPU and few on a real one.
    """
    if [int(part) for part in re.findall(r"\d+", os.uname().release)] >= [6, 18]:
        sh("""
            mount -t debugfs none /sys/kernel/debug; cd /sys/kernel/debug/sched
            echo NO_WAKEUP_PREEMPTION >features; echo 100000000 >base_slice_ns
        """)


def install():
    preempt_seldom()
    (SHARED / "notes").mkdir()
    sh(f"cp {SHARED}/backtrail-collector {SHARED}/helper /opt")
