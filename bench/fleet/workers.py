"""Measures how fast ingest workers drain a backlog into Neo4j."""

import os
import signal
import time

from backtrail_graph.model.types import SECOND
from backtrail_ingest.kafka.topics import EVENTS, send
from bench.fleet.hosts import CUT, ReplayedHost, Tape
from bench.fleet.stack import Stack, cpu_seconds

_BACKLOG_SECONDS = 20


def drain(stack: Stack, tape: Tape, count: int, workers: int) -> str:
    start = time.time_ns() - _BACKLOG_SECONDS * SECOND
    hosts = [ReplayedHost(number, tape, start) for number in range(count)]
    frames = [(host.id, host.frame(seq)) for seq in range(_BACKLOG_SECONDS * SECOND // CUT) for host in hosts]
    goal = stack.frames_stored() + len(frames)
    with stack.workers(workers) as own:
        pids = {"ingest": own, "Neo4j": stack.server_pids()["Neo4j"]}
        for pid in own:
            os.kill(pid, signal.SIGSTOP)
        send(stack.kafka, stack.kafka.producer(), EVENTS, ((key, frame, {}) for key, frame in frames))
        began, before = time.monotonic(), {name: cpu_seconds(it) for name, it in pids.items()}
        for pid in own:
            os.kill(pid, signal.SIGCONT)
        while stack.frames_stored() < goal:
            time.sleep(0.25)
        took = time.monotonic() - began
        cores = " | ".join(f"{(cpu_seconds(it) - before[name]) / took:.2f}" for name, it in pids.items())
    return f"| {workers} | {len(frames) * tape.per_frame / took:,.0f} | {cores} |"
