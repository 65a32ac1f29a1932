"""Times `backtrail import` against `ausearch -i` on the same raw audit logs.

Usage: python -m bench.logs [--megabytes 60] [--runs 3] [--rules NAME] [--bundle | --pieces] [LOG...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.logs.services import write_services
from bench.logs.workload import RULES, write_log

_PIECES = 8
_SERVICES = "services"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    own_cpu: float  # without its children's
    megabytes: float  # the most that the process and its children held together


def _watch_memory(pid: int, totals: list[int]) -> None:
    """Adds up the kernel's high-water marks of the processes that live at one time, so that no peak is missed."""
    while Path(f"/proc/{pid}").exists():
        with suppress(OSError, IndexError):
            members = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
            marks = (Path(f"/proc/{member}/status").read_text().split("VmHWM:")[1].split()[0] for member in members)
            totals.append(sum(map(int, marks)))
        time.sleep(0.1)


def cost_of(*command: str | Path) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    totals: list[int] = []
    threading.Thread(target=_watch_memory, args=(process.pid, totals), daemon=True).start()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, own, max(totals, default=0) * 1024 / 1e6
    )


def compare(title: str, log: Path, data: Path, runs: int) -> None:
    """Runs the two programs in turns, and reports the best run of each."""
    theirs, ours = [], []
    for _ in range(runs):
        shutil.rmtree(data, ignore_errors=True)
        theirs.append(cost_of("ausearch", "-i", "-if", log))
        ours.append(cost_of(sys.executable, "-m", "backtrail_cli", "import", "--no-detect", log, "--data", data))
    baseline, best = min(theirs), min(ours)
    print(
        f"{title}, {log.stat().st_size / 1e6:.0f} MB: ausearch -i {baseline.seconds:.2f} s (CPU {baseline.cpu:.2f}), "
        f"import {best.seconds:.2f} s (CPU {best.own_cpu:.2f} to read and {best.cpu - best.own_cpu:.2f} to write), "
        f"ratio {best.seconds / baseline.seconds:.2f}, memory {best.megabytes:.0f} MB",
        flush=True,
    )


def bundle(rules: str, megabytes: float, scratch: Path) -> None:
    """Reports the memory that a tarball of one large audit log, or of services' logs, takes with detections."""
    packed = scratch / "var-log.tar.gz"
    with TemporaryDirectory(dir=scratch) as folder, tarfile.open(packed, "w:gz", compresslevel=1) as archive:
        if rules == _SERVICES:
            write_services(Path(folder), megabytes)
        else:
            write_log(Path(folder, "audit.log"), RULES[rules], megabytes)
        archive.add(folder, "var/log")
    cost = cost_of(sys.executable, "-m", "backtrail_cli", "import", packed, "--data", scratch / rules)
    print(f"{rules}, {megabytes:.0f} MB: {cost.seconds:.0f} s (CPU {cost.cpu:.0f}), memory {cost.megabytes:.0f} MB")


def pieces(rules: str, megabytes: float, scratch: Path) -> None:
    """Reports what each file of a log costs, when they are imported one by one from the oldest."""
    write_log(log := scratch / "whole", RULES[rules], megabytes)
    subprocess.run(["split", "--number", f"l/{_PIECES}", log, scratch / f"{rules} "], check=True)
    command = sys.executable, "-m", "backtrail_cli", "import", "--no-detect", "--host", "web1"
    costs = [cost_of(*command, piece, "--data", scratch / rules).cpu for piece in sorted(scratch.glob(f"{rules} *"))]
    whole = cost_of(*command, log, "--data", scratch / f"{rules}, whole").cpu
    print(f"{rules}, seconds of CPU: {', '.join(f'{it:.1f}' for it in costs)}; the whole log at once {whole:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="real logs, in place of generated ones")
    parser.add_argument("--megabytes", type=float, default=60)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--rules", choices=[*RULES, _SERVICES], action="append")
    parser.add_argument("--bundle", action="store_true", help="import one tarball of that size, for its memory")
    parser.add_argument("--pieces", action="store_true", help=f"import {_PIECES} files of that size in all, one by one")
    arguments = parser.parse_args()
    if _SERVICES in (arguments.rules or ()) and not arguments.bundle:
        parser.error("services need --bundle")
    with TemporaryDirectory() as scratch:
        if arguments.bundle or arguments.pieces:
            for rules in arguments.rules or RULES:
                (bundle if arguments.bundle else pieces)(rules, arguments.megabytes, Path(scratch))
            return
        data, generated = Path(scratch, "data"), Path(scratch, "audit.log")
        for log in arguments.logs:
            compare(log.name, log, data, arguments.runs)
        for rules in [] if arguments.logs else arguments.rules or RULES:
            write_log(generated, RULES[rules], arguments.megabytes)
            compare(rules, generated, data, arguments.runs)


if __name__ == "__main__":
    main()
