"""Random workloads in which processes with two threads each pass on what they know, all at once.

They are played into workloads.btr.
"""

import json
import mmap
import os
import socket
import struct
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from threading import Thread

from stagecraft import SHARED, Cue, collecting, finish, install, play, scene, start

WORKLOADS, WORKERS, CALLS = 8, 6, 16
FOREVER = 2**63


class File:
    def __init__(self, name):
        self.writing = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.reading = os.open(name, os.O_RDONLY)
        os.write(self.writing, b"0 ")

    def read(self):
        return os.pread(self.reading, 65536, 0)


class Pipe:
    def __init__(self, _):
        self.reading, self.writing = os.pipe2(os.O_NONBLOCK)

    def read(self):
        return os.read(self.reading, 65536)


class Socket(Pipe):
    """Its readers block for a while, so that some are woken by a writer."""

    def __init__(self, _):
        reading, writing = socket.socketpair()
        reading.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 10_000))
        self.reading, self.writing = reading.detach(), writing.detach()


class Worker:
    """`known` has a bit for each worker whose data has really arrived here."""

    def __init__(self, number, channels, random):
        self.known, self.channels, self.calls = 1 << number, channels, []
        # A worker keeps to a few habits, so that most of its calls are repeats.
        habits = [(op, random.choice([*channels])) for op in ("read", "write", random.choice(["read", "write", "map"]))]
        self.plans = [
            [(*random.choice(habits), random.choice([0, 0, 0.004])) for _ in range(random.randint(1, CALLS))]
            for _ in range(2)
        ]

    def run(self, go, report):
        threads = [Thread(target=self.follow, args=[plan]) for plan in self.plans]
        go.wait()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        report.write_text(json.dumps({"pid": os.getpid(), "known": self.known, "calls": self.calls}))

    def follow(self, plan):
        mappings = {}
        for op, name, pause in plan:
            channel, began, data = self.channels[name], time.monotonic_ns(), b""
            is_mapped = op == "map" and isinstance(channel, File)
            if op == "write":
                os.write(channel.writing, b"%02d " % self.known)
            elif is_mapped:
                if name not in mappings:
                    mappings[name] = mmap.mmap(channel.reading, 0, prot=mmap.PROT_READ)
                data = mappings[name][:]
            else:
                with suppress(BlockingIOError):
                    data = channel.read()
            self.calls.append([op, name, began, FOREVER if is_mapped else time.monotonic_ns()])
            for word in data.split():
                self.known |= int(word)
            time.sleep(pause)


@scene
def random_workloads():
    """Returns each workload's workers. Nothing is read back before the last has ended, which would connect them."""
    reports = [[Path(f"report-{seed}-{number}") for number in range(WORKERS)] for seed in range(WORKLOADS)]
    for seed, own in enumerate(reports):
        random, go = Random(seed), Cue()
        channels = {f"{seed}-{n}": kind(f"{seed}-{n}") for n, kind in enumerate([File, File, File, Pipe, Socket])}
        pids = [start(partial(Worker(n, channels, random).run, go, report)) for n, report in enumerate(own)]
        go.give(WORKERS)
        finish(*pids)
    return [[json.loads(report.read_text()) for report in own] for own in reports]


install()
with collecting("--output", SHARED / "workloads.btr"):
    finish(play(random_workloads.__name__))
