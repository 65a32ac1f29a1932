"""Replays recordings as a fleet, in real time, through Kafka into Neo4j: lag, delay, memory, CPU and bytes.

Usage: python -m bench.fleet.replay [--hosts 200] [--rate 50] [--seconds 600] [--workers 2] [RECORDING...]

An event's delay runs from its own time until a reader of the store finds its batch. That includes the wait for the
frame to be cut. Every tenth host is watched, ten times a second. The first 150 s warm the JVMs and are not counted.
Afterwards one worker, and then two, drain a backlog.
"""

import argparse
import signal
import statistics
import threading
import time
from pathlib import Path

from backtrail_graph.model.types import SECOND
from backtrail_ingest.kafka.topics import EVENTS
from bench.fleet.hosts import CUT, DEMO, ReplayedHost, Tape
from bench.fleet.stack import Stack, bytes_in, cpu_seconds, resident_mib, running_stack
from bench.fleet.workers import drain

_WARM_UP = 150
_PROMPT_SECONDS = 2.0


class Sender(threading.Thread):
    def __init__(self, stack: Stack, hosts: list[ReplayedHost], frames_each: int) -> None:
        super().__init__(daemon=True)
        self.frames = self.bytes = 0
        self._stack, self._hosts, self._frames_each = stack, hosts, frames_each

    def run(self) -> None:
        producer, topic = self._stack.kafka.producer(), self._stack.kafka.topic(EVENTS)
        for seq in range(self._frames_each):
            for host in self._hosts:
                time.sleep(max(host.start + (seq + 1) * CUT - time.time_ns(), 0) / SECOND)
                producer.produce(topic, frame := host.frame(seq), host.id)
                producer.poll(0)
                self.frames, self.bytes = self.frames + 1, self.bytes + len(frame)
        producer.flush()


class Watcher:
    def __init__(self, stack: Stack, hosts: list[ReplayedHost], per_frame: int) -> None:
        self._store, self._per_frame = stack.store, per_frame
        self._hosts = {host.id.hex(): host for host in hosts[::10]}
        self._seen = dict.fromkeys(self._hosts, 0)

    def delays_until(self, end: int) -> list[float]:
        delays: list[float] = []
        while time.time_ns() < end:
            time.sleep(0.1)
            runs, now = self._store.runs(self._hosts), time.time_ns()
            for run in runs:
                host, count = run.writer.host, run.spans[0].high + 1
                places = range(self._seen[host] * self._per_frame, count * self._per_frame)
                delays += ((now - self._hosts[host].start - it * CUT / self._per_frame) / SECOND for it in places)
                self._seen[host] = count
        return delays


def summary(delays: list[float]) -> str:
    cuts, in_time = statistics.quantiles(delays, n=100), sum(delay <= _PROMPT_SECONDS for delay in delays) / len(delays)
    return f"{cuts[49]:.2f} | {cuts[94]:.2f} | {in_time:.1%}"


def replay(stack: Stack, pids: dict[str, list[int]], tape: Tape, count: int, seconds: int) -> None:
    start = time.time_ns() + SECOND
    hosts = [ReplayedHost(number, tape, start + number * CUT // count) for number in range(count)]
    sender, watcher = Sender(stack, hosts, (_WARM_UP + seconds) * SECOND // CUT), Watcher(stack, hosts, tape.per_frame)
    sender.start()
    watcher.delays_until(start + _WARM_UP * SECOND)
    cpu_before = {name: cpu_seconds(own) for name, own in pids.items()}

    print("| Second | Frames waiting | Median delay, s | 95th percentile, s | Within 2 s | Ingest, MiB | Neo4j, MiB |")
    delays, step = [], max(seconds // 10, 1)
    for second in range(step, seconds + 1, step):
        delays += (latest := watcher.delays_until(start + (_WARM_UP + second) * SECOND))
        memory = f"{resident_mib(pids['ingest'])} | {resident_mib(pids['Neo4j'])}"
        print(f"| {second} | {sender.frames - stack.frames_stored()} | {summary(latest)} | {memory} |", flush=True)
    print(f"| All | | {summary(delays)} | | |")
    print("Cores:", *(f"{name} {(cpu_seconds(own) - cpu_before[name]) / seconds:.2f}" for name, own in pids.items()))

    sender.join()
    while stack.frames_stored() < sender.frames:
        time.sleep(1)
    print(f"{sender.bytes / (sender.frames * tape.per_frame):.0f} bytes were sent for each event")


def weigh(stack: Stack, tape: Tape) -> None:
    events, edges = stack.frames_stored() * tape.per_frame, sum(run.flows for run in stack.store.runs())
    stack.neo4j.stop(signal.SIGTERM)  # this flushes everything to its files
    graph, log = bytes_in(stack.neo4j.folder / "data/databases"), bytes_in(stack.broker.folder / "data")
    print(f"{events:,} events take {log / events:.0f} bytes each in Kafka and {graph / events:.0f} in Neo4j")
    print(f"{edges:,} of them are edges, which makes {graph / edges:.0f} bytes of Neo4j for each edge")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("hosts", 200), ("rate", 50), ("seconds", 600), ("workers", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("recordings", type=Path, nargs="*", default=[DEMO])
    given = parser.parse_args()
    tape = Tape(given.recordings, given.rate)
    with running_stack() as stack:
        with stack.workers(given.workers) as workers:
            replay(stack, stack.server_pids() | {"ingest": workers}, tape, given.hosts, given.seconds)
        print("| Workers | Events/s from a backlog | Ingest, cores | Neo4j, cores |")
        for count in (1, 2):
            print(drain(stack, tape, given.hosts, count), flush=True)
        weigh(stack, tape)


if __name__ == "__main__":
    main()
