"""Runs in the guest: each workload with no recorder, with the collector and with auditd. Writes result.json."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

SHARED, WORK = Path.cwd(), Path("/srv/bench")
CGROUPS = Path("/sys/fs/cgroup")
COUNTS = {"open": 30_000, "io": 60_000, "byte": 200_000, "create": 20_000, "exec": 600, "compile": 1, "nginx": 2_500}
# These workloads are so slow under auditd that they get fewer repetitions.
AUDITD_SHARE = {"open": 20, "io": 40, "byte": 100, "create": 20, "exec": 2, "nginx": 8}
AUDITED_CALLS = """
    open openat openat2 creat read readv pread preadv write writev pwrite pwritev sendfile splice tee vmsplice
    copy_file_range mmap clone clone3 fork vfork execve execveat exit_group connect accept accept4 sendto sendmsg
    sendmmsg recvfrom recvmsg recvmmsg rename renameat renameat2 link linkat symlink symlinkat unlink unlinkat mkdir
    mkdirat rmdir truncate ftruncate chmod fchmod fchmodat chown fchown fchownat kill ptrace setuid setresuid mount
""".split()  # noqa: SIM905
NGINX_CONFIG = f"""
worker_processes auto;
pid {WORK}/nginx.pid;
events {{}}
http {{
    sendfile on;
    access_log {WORK}/access.log;
    server {{ listen 127.0.0.1:8080; root {WORK}/site; }}
}}
"""

Facts = dict[str, Any]


def prepare() -> None:
    shutil.copytree(SHARED / "project", WORK)
    for program in SHARED / "workloads", SHARED / "backtrail-collector", Path("/usr/bin/true"):
        shutil.copy(program, WORK)
    os.chdir(WORK)
    subprocess.run(["tar", "--extract", "--file", SHARED / "toolchain.tar"], check=True)
    Path("tmp").mkdir()
    Path("site").mkdir()
    Path("site/index.html").write_text("x" * 612)
    Path("nginx.conf").write_text(NGINX_CONFIG)
    Path("/var/lib/nginx").mkdir()
    # Services run two levels down, and the collector spells out each process's group.
    (CGROUPS / "cgroup.subtree_control").write_text("+memory")
    (CGROUPS / "system.slice/bench.service").mkdir(parents=True)
    (CGROUPS / "system.slice/bench.service/cgroup.procs").write_text("0")


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()


def await_page(url: str) -> None:
    for _ in range(600):
        try:
            urlopen(url).close()
        except OSError:
            time.sleep(0.5)
        else:
            return
    raise TimeoutError(url)


def await_detached() -> None:
    """Waits until the kernel has removed a stopped collector's hooks, which would add to the next figure."""
    while "direct-->" in Path("/sys/kernel/tracing/enabled_functions").read_text():
        time.sleep(0.5)


def run(name: str, count: int, workers: int) -> tuple[int, int]:
    """Runs a workload, and returns the nanoseconds that elapsed and that the whole system worked."""
    commands = {
        "compile": ["/usr/bin/make", "--always-make", f"--jobs={workers}"],
        "nginx": ["/usr/bin/ab", "-q", f"-n{count * workers}", f"-c{workers}", "http://127.0.0.1:8080/index.html"],
    }
    arguments = ["1", "1", "command", *commands[name]] if name in commands else [str(workers), str(count), name]
    elapsed, busy = subprocess.check_output(["./workloads", *arguments]).split()
    return int(elapsed), int(busy)


@contextmanager
def nothing(facts: Facts) -> Iterator[Path]:
    yield Path(os.devnull)


def memory_of(process: int, cgroup: Path) -> int:
    """Returns the memory charged to the cgroup, with rings and maps, plus the pages of programs and libraries."""
    charged = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
    areas = re.findall(r" /\S+\n(?:.*\n)*?Rss: +(\d+)", Path(f"/proc/{process}/smaps").read_text())
    return int(charged["anon"]) + int(charged["kernel"]) + 1024 * sum(map(int, areas))


@contextmanager
def collector(facts: Facts) -> Iterator[Path]:
    cgroup, recording = CGROUPS / "collector", Path("/var/log/bench.btr")
    cgroup.mkdir()
    start = f"echo 0 >{cgroup}/cgroup.procs; exec env BACKTRAIL_COLLECTOR_LISTEN=127.0.0.1:8751"
    with running("sh", "-c", f"{start} ./backtrail-collector --output {recording}") as process:
        await_page("http://127.0.0.1:8751/readyz")
        yield recording
        facts["memory"] = memory_of(process.pid, cgroup)
        metrics = urlopen("http://127.0.0.1:8751/metrics").read().decode()
        facts["lost"] = sum(map(int, re.findall(r"lost_total\{.*\} (\d+)", metrics)))
        stopping = time.monotonic()
    facts["stop_seconds"] = time.monotonic() - stopping
    await_detached()


@contextmanager
def auditd(facts: Facts) -> Iterator[Path]:
    """Runs auditd so that it costs least and loses nothing: raw format, no flushing, and a long backlog."""
    log = Path("/var/log/audit/audit.log")
    log.parent.mkdir()
    Path("/etc/audit/auditd.conf").write_text(
        f"log_file = {log}\nlog_format = RAW\nflush = NONE\nmax_log_file_action = IGNORE\n"
        "space_left = 2\nadmin_space_left = 1\n"
    )
    with running("auditd", "-n"):
        while not log.exists():
            time.sleep(0.5)
        subprocess.run(["auditctl", "-b", "8192"], check=True, capture_output=True)
        subprocess.run(["auditctl", "-a", "always,exit", "-F", "arch=b64", "-S", ",".join(AUDITED_CALLS)], check=True)
        yield log
        status = subprocess.check_output(["auditctl", "-s"], text=True)
        facts["lost"] = int(dict(line.split(maxsplit=1) for line in status.splitlines())["lost"])
        subprocess.run(["auditctl", "-D"], check=True, capture_output=True)


RECORDERS: dict[str, Callable[[Facts], AbstractContextManager[Path]]] = {
    "none": nothing,
    "collector": collector,
    "auditd": auditd,
}


def measure(recorder: str, workloads: list[str], workers: int) -> Facts:
    facts: Facts = {}
    # nginx starts after auditd, which does not audit processes older than itself.
    with (
        RECORDERS[recorder](facts) as log,
        running("nginx", "-c", f"{WORK}/nginx.conf", "-e", "stderr", "-g", "daemon off;"),
    ):
        await_page("http://127.0.0.1:8080/")
        for name in workloads:
            count = COUNTS[name] // (AUDITD_SHARE.get(name, 1) if recorder == "auditd" else 1)
            # A warm-up run keeps the work of a program's first start out of the count.
            run(name, count // 100, workers)
            size = log.stat().st_size
            elapsed, busy = run(name, count, workers)
            units = count * (1 if name == "compile" else workers)
            facts[name] = {
                "elapsed": elapsed / units,
                "busy": busy / units,
                "bytes": (log.stat().st_size - size) / units,
            }
    return facts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=COUNTS, default=list(COUNTS))
    parser.add_argument("--recorders", nargs="+", choices=RECORDERS, default=list(RECORDERS))
    options = parser.parse_args()
    prepare()
    workers = os.cpu_count() or 1
    result = {}
    for recorder in options.recorders:
        result[recorder] = measure(recorder, options.workloads, workers)
        print(recorder, json.dumps(result[recorder]), file=sys.stderr, flush=True)
    (SHARED / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
