"""Runs in the guest, where a nanosecond is an instruction. Writes result.json."""

import json
import mmap
import os
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

SHARED, WORK = Path.cwd(), Path("/srv")
SIZES = 4 * 2**10, 256 * 2**10, 16 * 2**20
WORKLOADS = {"exec": 300, "create": 30_000, "open": 60_000}
SETTLE_SECONDS = 1


def await_detached() -> None:
    """Waits until the kernel has removed a stopped collector's hooks, which would add to the next figure."""
    while "direct-->" in Path("/sys/kernel/tracing/enabled_functions").read_text():
        time.sleep(0.5)


@contextmanager
def collector(**settings: str) -> Iterator[int]:
    recording = WORK / "bench.btr"
    recording.unlink(missing_ok=True)
    environment = os.environ | {f"BACKTRAIL_COLLECTOR_{key.upper()}": value for key, value in settings.items()}
    with subprocess.Popen(["./backtrail-collector", "--output", recording], env=environment) as process:
        try:
            while not (recording.exists() and recording.stat().st_size):
                time.sleep(0.2)
            yield process.pid
        finally:
            process.terminate()
    await_detached()


def cost(work: Callable[[], object]) -> int:
    began = time.thread_time_ns()
    work()
    return time.thread_time_ns() - began


def sha256sum(path: Path) -> int:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["./sha256sum", path], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round((after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9)


def hashing(size: int) -> dict[str, int]:
    """Measures the cost of mapping a file as code, which makes the collector hash it."""
    path = WORK / f"code{size}"
    path.write_bytes(bytes(size))
    with path.open("rb") as file:

        def load() -> None:
            mmap.mmap(file.fileno(), 1, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()

        first, clean = cost(load), min(cost(load) for _ in range(5))
        with path.open("r+b") as changed:
            changed.write(b"x")
        dirty = cost(load)
    path.unlink()
    return {"first": first, "clean": clean, "dirty": dirty}


def baseline(size: int) -> int:
    """Measures how much more sha256sum takes for the file than for an empty one."""
    path = WORK / "data"
    costs = []
    for content in b"", bytes(size):
        path.write_bytes(content)
        costs.append(min(sha256sum(path) for _ in range(3)))
    return costs[1] - costs[0]


def daemon_work(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def workload(name: str, pid: int) -> dict[str, float]:
    subprocess.run(["./workloads", "1", "3", name], check=True, capture_output=True)
    time.sleep(SETTLE_SECONDS)
    before, size = daemon_work(pid), (WORK / "bench.btr").stat().st_size
    busy = int(subprocess.check_output(["./workloads", "1", str(WORKLOADS[name]), name]).split()[1])
    time.sleep(SETTLE_SECONDS)
    totals = {"system": busy, "daemon": daemon_work(pid) - before, "bytes": (WORK / "bench.btr").stat().st_size - size}
    return {part: total / WORKLOADS[name] for part, total in totals.items()}


def main() -> None:
    for program in SHARED / "workloads", SHARED / "backtrail-collector", "/usr/bin/true", "/usr/bin/sha256sum":
        shutil.copy(program, WORK)
    os.chdir(WORK)
    subprocess.run(
        ["cp", "--parents", "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6", "."], check=True
    )
    result: dict[str, object] = {"sha256sum": {size: baseline(size) for size in SIZES}}
    for setup, settings in (
        ("default", {}),
        ("unsealed", {"seal": "false"}),
        ("unmeasured", {"measure_enabled": "false"}),
    ):
        with collector(**settings) as pid:
            result[setup] = {name: workload(name, pid) for name in WORKLOADS}
            result[f"{setup} hashing"] = {size: hashing(size) for size in SIZES} if setup != "unsealed" else {}
    (SHARED / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
