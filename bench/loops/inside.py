"""Runs in the guest: the control loop under each recorder. Arguments: period in us, iterations, logging, recorders."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SHARED, WORK = Path.cwd(), Path("/srv/loop")
PERIOD, ITERATIONS, LOG_EVERY, *RECORDERS = sys.argv[1:]
DEVIATE_EVERY = 100
TEMPLATES = {"loops_file": str(SHARED / "loops.yaml")}
SETTINGS = {
    "learning": {"loops_learn": str(WORK / "control")},
    "plain": {},
    "templates": TEMPLATES,
    "undisturbed": TEMPLATES,
    "real-time": TEMPLATES | {"reader_priority": "50"},
    "unsealed": TEMPLATES | {"seal": "false"},
    "pinned": TEMPLATES | {"reader_priority": "50", "reader_cpu": "1"},
}


def await_detached() -> None:
    """Waits until the kernel has removed a stopped collector's hooks, which would add to the next figure."""
    while "direct-->" in Path("/sys/kernel/tracing/enabled_functions").read_text():
        time.sleep(0.5)


@contextmanager
def collector(name: str, result: dict[str, Any]) -> Iterator[Path]:
    log = WORK / f"{name}.btr"
    env = {f"BACKTRAIL_COLLECTOR_{key.upper()}": value for key, value in SETTINGS[name].items()}
    command = ["./backtrail-collector", "--output", str(log), "--", "/bin/sh", "-c", "echo; read -r end; exit 0"]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        assert process.stdout.readline(), "the collector did not start"
        time.sleep(1)
        result["reader"] = os.sched_getparam(process.pid).sched_priority, sorted(os.sched_getaffinity(process.pid))
        yield log
    shutil.copy(log, SHARED)
    await_detached()


@contextmanager
def auditd(result: dict[str, Any]) -> Iterator[Path]:
    """Runs auditd so that it is quick and loses nothing: raw format, no syncing, and only the loop's four calls."""
    log = Path("/var/log/audit/audit.log")
    log.parent.mkdir()
    Path("/etc/audit/auditd.conf").write_text(
        f"log_file = {log}\nlog_format = RAW\nflush = NONE\nmax_log_file_action = IGNORE\n"
        "space_left = 2\nadmin_space_left = 1\n"
    )
    rule = f"-a always,exit -F arch=b64 -S pread,pwrite,sendto,recvfrom -F exe={WORK}/control"
    with subprocess.Popen(["auditd", "-n"]) as process:
        while not log.exists():
            time.sleep(0.5)
        subprocess.run(f"auditctl -b 8192; auditctl {rule}", shell=True, check=True, capture_output=True)
        yield log
        status = subprocess.check_output("auditctl -s; auditctl -D", shell=True, text=True)
        process.terminate()
    result["lost"] = int(re.findall(r"lost (\d+)", status)[0])
    result["ends"] = [found.end() for found in re.finditer(rb" a2=21 .*\n", log.read_bytes())]


@contextmanager
def nothing() -> Iterator[Path]:
    yield Path(os.devnull)


def measure(name: str) -> dict[str, Any]:
    result: dict[str, Any] = {}
    plan = ["200" if name == "learning" else ITERATIONS, str(0 if name == "undisturbed" else DEVIATE_EVERY), LOG_EVERY]
    with nothing() if name == "none" else auditd(result) if name == "auditd" else collector(name, result) as log:
        subprocess.run(["cp", "calibration", "sensor"], check=True)
        with subprocess.Popen(["./observer", str(int(PERIOD) // 40), log], stdout=subprocess.PIPE) as observer:
            time.sleep(0.6)
            before = log.stat().st_size
            *result["injected"], result["misses"], result["slowest"] = numbers(["./control", PERIOD, *plan])
            time.sleep(0.7)
            result["bytes"] = log.stat().st_size - before
            observer.terminate()
            *growth, result["ring"] = map(int, observer.communicate()[0].split())
        subprocess.run(["cp", "actuator", "report"], check=True)
    return result | {"times": growth[::2], "sizes": growth[1::2]}


def numbers(command: list[str]) -> list[int]:
    return list(map(int, subprocess.check_output(command).split()))


def main() -> None:
    WORK.mkdir()
    os.chdir(WORK)
    for program in "control", "observer", "backtrail-collector":
        shutil.copy(SHARED / program, WORK)
    for file in "calibration", "actuator", "secret", "log":
        Path(file).write_text("x" * 64)
    measure("learning")
    (SHARED / "recorded").touch()
    while not (SHARED / "loops.yaml").exists():
        time.sleep(0.01)
    (SHARED / "result.json").write_text(json.dumps({name: measure(name) for name in RECORDERS}))


if __name__ == "__main__":
    main()
