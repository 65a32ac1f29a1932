"""Counts the instructions that sealing and hashing add, in one boot, and prints them as tables.

Usage: python -m bench.integrity.cost
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def measure(folder: Path) -> Any:
    subprocess.run(["make", "--silent", "-C", ROOT, "collector"], check=True)
    subprocess.run(["gcc", "-O2", ROOT / "bench/collector/workloads.c", "-o", folder / "workloads"], check=True)
    shutil.copy(ROOT / "build/backtrail-collector", folder)
    shutil.copy(HERE / "inside.py", folder)
    subprocess.run([ROOT / "tools/guest", "-i", "-t", "900", folder, "/usr/bin/python3", "inside.py"], check=True)
    return json.loads((folder / "result.json").read_text())


def tables(result: Any) -> Iterator[str]:
    yield "| File | Clean | First | Dirty | `sha256sum` | First ÷ `sha256sum` |\n|---|---|---|---|---|---|"
    for size, plain in result["sha256sum"].items():
        with_it, without = result["default hashing"][size], result["unmeasured hashing"][size]
        clean, first, dirty = (with_it[case] - without[case] for case in ("clean", "first", "dirty"))
        yield f"| {int(size) // 1024:,} KiB | {clean:,} | {first:,} | {dirty:,} | {plain:,} | {first / plain:.2f} |"
    yield "\n| Workload | Hashing, whole system | Sealing, whole system | Sealing, the daemon |\n|---|---|---|---|"
    for name, default in result["default"].items():
        pairs = ("unmeasured", "system"), ("unsealed", "system"), ("unsealed", "daemon")
        added = (f"{default[part] / result[setup][name][part] - 1:+.1%}" for setup, part in pairs)
        yield f"| {name} | {' | '.join(added)} |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as shared:
        print("\n".join(tables(measure(Path(shared)))))
