"""Holds the audit importer to brute-force taint, on calls that overlap and are logged in the order of their returns."""

import random
from typing import NamedTuple

import pytest

from bench.logs.writer import AuditWriter, Task

TICK = 4  # milliseconds, by which the kernel's coarse clock moves
PROCESSES, FILES, PIPES = 4, 2, 2
FIRST_FD = 10


class Transfer(NamedTuple):
    entered: float
    moved: float  # when the data moved
    returned: float
    process: int
    fd: int
    writes: bool


def workload(rng):
    """Gives each process a series of calls. A read of a pipe may block for long, and any call may be preempted."""
    transfers = []
    for process in range(PROCESSES):
        now = rng.uniform(0, 30)
        for _ in range(rng.randint(1, 5)):
            channel, writes = rng.randrange(FILES + PIPES), rng.random() < 0.5
            blocks = channel >= FILES and not writes
            moved = now + rng.uniform(0.01, rng.choice([0.1, 50]) if blocks else 0.1)
            returned = moved + rng.uniform(0.01, rng.choice([0.1, 8]))
            transfers.append(Transfer(now, moved, returned, process, FIRST_FD + 2 * channel + writes, writes))
            now = returned + rng.uniform(0.01, rng.choice([0.1, 20]))
    return transfers


def write_log(transfers):
    lines = []
    log, parent = AuditWriter(lines.append), Task(100)
    for channel in range(FILES + PIPES):
        fd = FIRST_FD + 2 * channel
        if channel < FILES:
            log.open(parent, f"/f{channel}", fd)
            log.open(parent, f"/f{channel}", fd + 1, 1)
        else:
            log.pipe(parent, fd, fd + 1)
    tasks = [log.fork(parent, 200 + process) for process in range(PROCESSES)]
    for name in ("read", "write"):  # so that the log is known to have both
        log.call(Task(50), name, 1, (3,))
    start = log.time + 100
    for it in sorted(transfers, key=lambda it: it.returned):
        stamp = start + int(it.entered) // TICK * TICK
        log.call(tasks[it.process], "write" if it.writes else "read", 1, (it.fd,), began=stamp)
    return lines


def tainted(transfers, source, time_of):
    """Plays the transfers in order, and returns the processes that the source's data reaches."""
    processes, channels = {source}, set()
    for it in sorted(transfers, key=time_of):
        if it.writes and it.process in processes:
            channels.add(it.fd // 2)
        elif not it.writes and it.fd // 2 in channels:
            processes.add(it.process)
    return processes


def reached(graph, source):
    return {node.facts.pid - 200 for node in graph.trace("forward", f"pid:{200 + source}").nodes if node.facts.pid}


@pytest.mark.parametrize("seed", range(40))
def test_a_trace_misses_nothing_that_overlapping_calls_carried(graph, seed):
    transfers = workload(random.Random(seed))
    graph.load(write_log(transfers))
    for source in range(PROCESSES):
        truth = tainted(transfers, source, lambda it: it.moved)
        assert truth <= reached(graph, source)
        assert all(f"bash {200 + source}" in graph.causes(f"pid:{200 + process}") for process in truth)


@pytest.mark.parametrize("seed", range(10))
def test_a_trace_gains_nothing_where_the_log_shows_the_order(graph, seed):
    rng, transfers = random.Random(seed), []
    for turn, it in enumerate(rng.sample(calls := workload(rng), len(calls))):
        # Each is followed by a call that shows it to have returned.
        transfers += [
            it._replace(entered=100 * turn, moved=100 * turn, returned=100 * turn),
            Transfer(100 * turn + 1, 0, 100 * turn + 1, it.process, 2 * (50 + it.process), False),
        ]
    graph.load(write_log(transfers))
    for source in range(PROCESSES):
        assert reached(graph, source) == tainted(transfers, source, lambda it: it.returned)
