"""Prints the costs of recording a control loop as tables. Usage: python -m bench.loops [SETUP...]"""

import math
import sys
import tempfile
from pathlib import Path

from bench.loops.running import Result, run

_REAL_TIME = ["-a", "transparent_hugepage=never"]
SETUPS = {
    "counted": (
        ["-i", *_REAL_TIME],
        1_000,
        10_000,
        ["none", "plain", "undisturbed", "templates", "unsealed", "auditd"],
    ),
    "two-cpus": (["-c", "2", "-p", *_REAL_TIME], 10_000, 2_000, ["none", "real-time", "pinned", "auditd"]),
}
COLUMNS = "Recorder", "Bytes", "Lost", "Missed deadlines", "Slowest iteration", "Fullest ring", "Deviations written"


def row(name: str, result: Result) -> list[str]:
    delays = sorted(result["delays"])
    spread = [delays[math.ceil(share * len(delays)) - 1] / 1e6 for share in (0.5, 0.99, 1) if delays]
    counts = (f"{result.get(key, 0):,}" for key in ("bytes", "lost", "misses"))
    written = f"{len(delays)}" + (f", and {result['others']} more" if result.get("others") else "")
    slowest, ring = f"{result['slowest'] / 1000:,.0f} µs", f"{result['ring']:,} B"
    return [name, *counts, slowest, ring, written, " / ".join(f"{it:.2f}" for it in spread)]


def main() -> None:
    for setup in sys.argv[1:] or SETUPS:
        with tempfile.TemporaryDirectory() as folder:
            results = run(Path(folder), *SETUPS[setup])
        print(f"\n{setup}: {len(results['none']['injected'])} deviations were injected\n")
        header = [*COLUMNS, "Delay in ms: median / 99th / most"]
        for cells in header, ["---"] * len(header), *(row(name, result) for name, result in results.items()):
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
