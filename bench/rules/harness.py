"""Runs in the guest: a collector whose rules can be changed, and the cost of a workload under it."""

import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from bench.collector.inside import COUNTS, await_detached, await_page, run

CONFIG, RECORDING, SOCKET = Path("/etc/collector.yaml"), Path("/var/log/rules.btr"), "/run/monitor.sock"
SETTINGS = f"listen: 127.0.0.1:8751\nmonitors: {{socket: {SOCKET}}}\n"
SETTLING_SECONDS = 3  # after which the work of loading rules is over
OPERATIONS = {
    "null": 400_000,
    "stat": 30_000,
    "signal": 10_000,
    "pipe": 30_000,
    "mmap": 5_000,
    "fork": 400,
    "tcp": 1_500,
    "compute": 20_000,
}

Figures = dict[str, Any]
Collector = subprocess.Popen[str]


def cost(name: str) -> float:
    """Returns the whole system's nanoseconds of work for one operation, which in counting mode are instructions."""
    if name in COUNTS:
        run(name, COUNTS[name] // 100, 1)
        return run(name, COUNTS[name], 1)[1] / COUNTS[name]
    command = ["./workloads", "1", "1", "command", "/operations", name, str(OPERATIONS[name])]
    return int(subprocess.check_output(command).split()[1]) / OPERATIONS[name]


def metric(name: str) -> int:
    page = urlopen("http://127.0.0.1:8751/metrics").read().decode()
    return sum(map(int, re.findall(rf"(?m)^\w+_{name}\S* (\d+)", page)))


@contextmanager
def collector(*options: str, settings: str = "") -> Iterator[Collector]:
    CONFIG.write_text(SETTINGS + settings)
    command = ["./backtrail-collector", "--config", str(CONFIG), *(options or ("--output", str(RECORDING)))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            await_page("http://127.0.0.1:8751/readyz")
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    await_detached()


def enact(process: Collector, rules: str) -> None:
    CONFIG.write_text(rules)
    process.send_signal(signal.SIGHUP)
    assert process.stderr
    said = process.stderr.readline()
    assert "are in force" in said, said
    time.sleep(SETTLING_SECONDS)
