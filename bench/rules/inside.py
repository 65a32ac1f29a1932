"""Runs in the guest: the parts that its arguments name. Each leaves its figures in PART.json."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

from bench.collector.inside import SHARED, WORK, await_page, prepare, run, running
from bench.rules.harness import RECORDING, SOCKET, Collector, Figures, collector, cost, enact, metric

LMBENCH = ["null", "stat", "open", "io", "create", "signal", "pipe", "mmap", "fork", "exec", "tcp"]
RINGS, CREATIONS = ["64KiB", "256KiB", "1MiB", "8MiB", "64MiB"], 20_000
BLOCKING = """
rules:
  - {name: unsafe-modes, who: {uid: 1000}, what: {set_mode: [setuid, world_writable]}, then: deny}
  - {name: setuid-programs, who: {not: {uid: 0}}, what: {exec_setuid: {except: [/usr/bin/passwd]}}, then: deny}
  - {name: ssh-tunnels, who: {all: [{exe: /usr/bin/ssh}, {not: {uid: 0}}]}, what: {listen: any}, then: deny}
  - {name: pivots, who: {uid: 1000}, what: {connect: [192.0.2.0/24]}, then: deny}
  - {name: keep-collector, what: {signal: {to: collector, signals: [KILL, TERM, STOP]}}, then: deny}
"""
PRECURSOR = "level: vital\nrules: [{name: web-shell, who: {uid: 33, exe: /usr/bin/dash}, then: escalate}]\n"
STRAYS = f"""level: vital
rules: [{{name: strays, who: {{exe: /usr/sbin/nginx}}, what: {{file: {{under: /, except: {WORK}}}}}, then: escalate}}]
"""


@contextmanager
def monitor(**request: Any) -> Iterator[None]:
    """Opens a monitor and drains its events without decoding them. This process is not among those watched."""

    def drain() -> None:
        room = bytearray(1 << 18)
        while client.recv_into(room):
            pass

    with socket.socket(socket.AF_UNIX) as client:
        client.connect(SOCKET)
        client.send(json.dumps({"events": "open"} | request).encode() + b"\n")
        assert b"ready" in (answer := client.recv(4096)), answer
        draining = Thread(target=drain)
        draining.start()
        yield
        client.shutdown(socket.SHUT_WR)
        draining.join()


def under(path: Path) -> list[Figures]:
    return [{"name": "here", "what": {"file": {"under": str(path)}}, "then": "record"}]


def monitors(process: Collector) -> Figures:
    requests: dict[str, Figures] = {
        "a process that no rule selects": {"pid": process.pid, "rules": under(WORK)},
        "a miss on a folder rule": {"rules": under(WORK / "site")},
        "a hit on one file": {"rules": under(WORK / "worker-0"), "fields": ["pid", "rule"]},
        "a hit, with time and path": {"rules": under(WORK / "worker-0")},
    }
    figures = {"none": cost("open")}
    for name, request in requests.items():
        with monitor(**request):
            figures[name] = cost("open")
    # The end of the collector's start can fall into the first measurement, and make the others look cheap.
    return figures | {"none": min(figures["none"], cost("open"))}


def blocking(process: Collector) -> Figures:
    """Runs the workloads under deny rules. Their decisions are counted later, from the recording."""
    figures: Figures = {}
    for enforce, name, rate in ("false", "unsafe", 10_000), ("true", "unsafe", 10_000), ("true", "pivot", 10_500):
        enact(process, f"enforce: {enforce}{BLOCKING}")
        subprocess.run(["./operations", name, str(2 * rate), str(rate)], check=True)
        refusals, took = map(int, Path("paced").read_text().split())
        figures[f"{name} {enforce}"] = {"tried": 2 * rate, "refused": refusals, "rate": 2e9 * rate / took}
    return figures | {"compute": cost("compute"), "lost": metric("lost_total")}


def adaptive(process: Collector) -> Figures:
    figures = {}
    for name, rules in {"full": "", "vital, escalating at a shell": PRECURSOR, "vital, with `strays`": STRAYS}.items():
        enact(process, rules)
        figures[name] = cost("nginx")
    return figures


def each_operation() -> Figures:
    figures = {name: cost(name) for name in LMBENCH}
    print(json.dumps(figures), file=sys.stderr, flush=True)
    return figures


def profiles(process: Collector) -> Figures:
    figures = {"no rules": each_operation()}
    for profile in sorted((SHARED / "profiles").glob("*.yaml")):
        enact(process, profile.read_text())
        figures[profile.stem] = each_operation()
    return figures


def warm_up() -> None:
    """Runs the programs once, so that the work of a first run, such as hashing, is not counted."""
    run("nginx", 10, 1)
    run("exec", 1, 1)
    subprocess.run(["./operations", "null", "1"], check=True)


def with_one_collector(parts: list[str]) -> dict[str, Figures]:
    known = {part.__name__: part for part in (monitors, blocking, adaptive, profiles)}
    baselines: dict[str, Callable[[], object]] = {
        "blocking": lambda: cost("compute"),
        "adaptive": lambda: cost("nginx"),
        "profiles": each_operation,
    }
    with running("nginx", "-c", f"{WORK}/nginx.conf", "-e", "stderr", "-g", "daemon off;"):
        await_page("http://127.0.0.1:8080/")
        warm_up()
        results = {part: {"none": baselines[part]()} if part in baselines else {} for part in parts}
        with collector() as process:
            warm_up()
            for part in parts:
                enact(process, "")
                results[part] |= known[part](process)
    shutil.copy(RECORDING, SHARED)
    return results


def time_run_by(process: Collector) -> int:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))


def outputs(broker: str) -> Figures:
    """Measures each output. With a broker it uses wall time, since the broker does not share the guest's clock."""
    figures: Figures = {}
    setups = [("8MiB", ()), ("8MiB", ("--kafka", broker))] * 3 if broker else [(ring, ()) for ring in RINGS]
    for ring, options in setups:
        with collector(*options, settings=f"ring_size: {ring}\n") as process:
            run("create", 1, 1)
            spent, produced = time_run_by(process), metric("records_produced_total")
            _, busy = run("create", CREATIONS, 1)
            while metric("spool_bytes") > 1 << 12:
                time.sleep(0.5)
            figures.setdefault(f"{ring}, {'Kafka' if options else 'disk'}", []).append(
                {
                    "system": busy / CREATIONS,
                    "daemon": (time_run_by(process) - spent) / CREATIONS,
                    "produced": metric("records_produced_total") - produced,
                    "lost": metric("lost_total"),
                }
            )
    return figures


def main() -> None:
    prepare()
    shutil.copy(SHARED / "operations", WORK)
    os.umask(0o022)
    match sys.argv[1:]:
        case ["outputs", broker]:
            results = {"outputs": outputs(broker)}
        case ["rings"]:
            results = {"rings": outputs("")}
        case parts:
            results = with_one_collector(parts)
    for part, figures in results.items():
        (SHARED / f"{part}.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
