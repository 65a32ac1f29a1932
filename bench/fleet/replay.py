"""Replays real servers as a fleet, in real time, through Kafka into Neo4j: lag, delay, memory, CPU and bytes.

Usage: python -m bench.fleet.replay FOLDER [--hosts 200] [--busy 20] [--seconds 600] [--workers 2] [--loads NAME...]

FOLDER holds the loads that `python -m bench.servers record` played. The busy hosts share the named loads, and the
others are idle. A flow's delay runs from its own time until a reader, who asks ten times a second, finds its batch in
the store. That includes the wait for the frame to be cut. The first 150 s warm the JVMs and are not counted.
"""

import argparse
import heapq
import signal
import statistics
import threading
import time
from pathlib import Path

from backtrail_graph.model.types import SECOND
from backtrail_ingest.kafka.topics import EVENTS
from bench.fleet.hosts import ReplayedHost
from bench.fleet.stack import Stack, bytes_in, cpu_seconds, resident_mib, running_stack
from bench.fleet.tapes import LoadTape

_BUSY_LOADS = ("kept-alive", "new-connection", "proxied", "pgbench")
_STAGGER = 15 * SECOND  # over which the hosts start
_WATCHED_IDLE = 5
_PROMPT_SECONDS = 2.0


class Sender(threading.Thread):
    def __init__(self, stack: Stack, hosts: list[ReplayedHost], end: int) -> None:
        super().__init__(daemon=True)
        self.frames = self.events = self.bytes = 0
        self._stack, self._hosts, self._end = stack, hosts, end

    def run(self) -> None:
        producer, topic = self._stack.kafka.producer(), self._stack.kafka.topic(EVENTS)
        due = [(host.start + host.tape.cut(0).until, number, 0) for number, host in enumerate(self._hosts)]
        heapq.heapify(due)
        while due[0][0] < self._end:
            at, number, seq = due[0]
            host = self._hosts[number]
            time.sleep(max(at - time.time_ns(), 0) / SECOND)
            producer.produce(topic, frame := host.frame(seq), host.id)
            producer.poll(0)
            self.frames, self.bytes = self.frames + 1, self.bytes + len(frame)
            self.events += len(host.tape.cut(seq).events)
            heapq.heapreplace(due, (host.start + host.tape.cut(seq + 1).until, number, seq + 1))
        producer.flush()


class Watcher:
    def __init__(self, stack: Stack, hosts: list[ReplayedHost]) -> None:
        self._store = stack.store
        self._hosts = {host.id.hex(): host for host in hosts}
        self._seen = dict.fromkeys(self._hosts, 0)

    def delays_until(self, end: int) -> list[float]:
        delays: list[float] = []
        while time.time_ns() < end:
            time.sleep(0.1)
            runs, now = self._store.runs(self._hosts), time.time_ns()
            for run in runs:
                host, count = self._hosts[run.writer.host], run.spans[0].high + 1
                for cut in map(host.tape.cut, range(self._seen[run.writer.host], count)):
                    delays += ((now - host.start - cut.until + age) / SECOND for age in cut.ages())
                self._seen[run.writer.host] = count
        return delays


def summary(delays: list[float]) -> str:
    if len(delays) < 2:
        return "nothing arrived | |"
    cuts, in_time = statistics.quantiles(delays, n=100), sum(delay <= _PROMPT_SECONDS for delay in delays) / len(delays)
    return f"{cuts[49]:.2f} | {cuts[94]:.2f} | {in_time:.1%}"


def replay(stack: Stack, pids: dict[str, list[int]], tapes: list[LoadTape], given: argparse.Namespace) -> Sender:
    start = time.time_ns() + SECOND
    # The golden ratio spreads the busy hosts, which come first, as evenly as the rest.
    hosts = [ReplayedHost(n, tape, start + int(n * 0.618034 % 1 * _STAGGER)) for n, tape in enumerate(tapes)]
    sender = Sender(stack, hosts, start + (given.warm_up + given.seconds) * SECOND)
    watcher = Watcher(stack, hosts[: given.busy + _WATCHED_IDLE])
    sender.start()
    watcher.delays_until(start + given.warm_up * SECOND)
    cpu_before = {name: cpu_seconds(own) for name, own in pids.items()}

    print("| Second | Frames waiting | Median delay, s | 95th percentile, s | Within 2 s | Ingest, MiB | Neo4j, MiB |")
    delays, step = [], max(given.seconds // 10, 1)
    for second in range(step, given.seconds + 1, step):
        delays += (latest := watcher.delays_until(start + (given.warm_up + second) * SECOND))
        memory = f"{resident_mib(pids['ingest'])} | {resident_mib(pids['Neo4j'])}"
        print(f"| {second} | {sender.frames - stack.frames_stored()} | {summary(latest)} | {memory} |", flush=True)
    print(f"| All | | {summary(delays)} | | |")
    cores = (f"{name} {(cpu_seconds(own) - cpu_before[name]) / given.seconds:.2f}" for name, own in pids.items())
    print("Cores:", *cores)

    sender.join()
    while stack.frames_stored() < sender.frames:
        time.sleep(1)
    return sender


def weigh(stack: Stack, sent: Sender, seconds: int) -> None:
    stack.neo4j.stop(signal.SIGTERM)  # this flushes everything to its files
    graph, log = bytes_in(stack.neo4j.folder / "data/databases"), bytes_in(stack.broker.folder / "data")
    print(f"Each second: {sent.events / seconds:,.0f} events in {sent.frames / seconds:.0f} frames")
    print(f"Bytes for each event: {log / sent.events:.0f} in Kafka and {graph / sent.events:.0f} in Neo4j")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("hosts", 200), ("busy", 20), ("seconds", 600), ("warm-up", 150), ("workers", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--loads", nargs="+", choices=_BUSY_LOADS, default=_BUSY_LOADS)
    given = parser.parse_args()
    loads, idle = [LoadTape(given.folder, name) for name in given.loads], LoadTape(given.folder, "idle")
    tapes = [loads[number % len(loads)] if number < given.busy else idle for number in range(given.hosts)]
    print(f"{sum(tape.units_per_second for tape in tapes[: given.busy]):,.0f} requests and transactions a second")
    with running_stack() as stack:
        with stack.workers(given.workers) as workers:
            sent = replay(stack, stack.server_pids() | {"ingest": workers}, tapes, given)
        weigh(stack, sent, given.warm_up + given.seconds)


if __name__ == "__main__":
    main()
