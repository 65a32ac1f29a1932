"""Measures what the collector costs beside auditd, and prints the results as tables.

Usage: python -m bench.collector.overhead [--setups NAME...] [--workloads NAME...] [--recorders NAME...]

Each setup is one boot of the guest. Results are kept in build/overhead/; the tables and the plot show all of them.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from bench.collector.report import plot, tables

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RESULTS = ROOT / "build/overhead"
LOADER = "/lib64/ld-linux-x86-64.so.2"
WITHOUT_LSM = "-a", "lsm=lockdown,capability,landlock,yama,apparmor,tomoyo"
SETUPS = {
    "6.1-instructions": ["-k", "6.1", "-i"],
    "6.12-instructions": ["-k", "6.12", "-i"],
    "newest-instructions": ["-k", "newest", "-i"],
    "6.1-without-lsm-instructions": ["-k", "6.1", "-i", *WITHOUT_LSM],
    "6.12-without-lsm-instructions": ["-k", "6.12", "-i", *WITHOUT_LSM],
    "newest-without-lsm-instructions": ["-k", "newest", "-i", *WITHOUT_LSM],
    "6.1-1cpu": ["-k", "6.1", "-c", "1"],
    "6.1-2cpus": ["-k", "6.1", "-c", "2", "-p"],
}
# The C project is part of the collector itself.
PROJECT = """
CC = gcc
CFLAGS = -O2 -I. -D_GNU_SOURCE -fPIC
part.so: events/actions.o core/buffer.o events/dns.o core/support.o events/text.o events/users.o
\t$(CC) -shared $^ -o $@
"""


def lay_out(folder: Path) -> None:
    subprocess.run(["make", "--silent", "-C", ROOT, "collector"], check=True)
    subprocess.run(["gcc", "-O2", HERE / "workloads.c", "-o", folder / "workloads"], check=True)
    shutil.copy(ROOT / "build/backtrail-collector", folder)
    shutil.copy(HERE / "inside.py", folder)
    shutil.copytree(ROOT / "collector/src", folder / "project")
    shutil.copy(ROOT / "collector/include/records.h", folder / "project")
    (folder / "project/Makefile").write_text(PROJECT)
    pack_toolchain(folder / "project", folder / "toolchain.tar")


def pack_toolchain(project: Path, archive: Path) -> None:
    """Packs the files that a build and nginx's client use, since waiting for the host's would skew the clock."""
    with tempfile.TemporaryDirectory() as name:
        copy, calls = shutil.copytree(project, Path(name, "project")), Path(name, "calls")
        trace = ["strace", "--follow-forks", "--successful-only", "--trace=%file", f"--output={calls}"]
        both = ["/usr/bin/sh", "-c", "make --silent && ab -V >/dev/null"]
        subprocess.run([*trace, *both], check=True, cwd=copy, env={"PATH": "/usr/bin"})
        paths = {LOADER, *map(os.path.normpath, re.findall(r'"(/(?:usr|lib|bin)[^"]*)"', calls.read_text()))}
    with tarfile.open(archive, "w", dereference=True) as tar:
        for path in sorted(paths):
            tar.add(path, recursive=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setups", nargs="*", choices=SETUPS, default=list(SETUPS))
    options, passed_on = parser.parse_known_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lay_out(folder)
        for setup in options.setups:
            inside = ["/usr/bin/python3", "inside.py", *passed_on]
            subprocess.run([ROOT / "tools/guest", *SETUPS[setup], "-t", "1200", folder, *inside], check=True)
            shutil.copy(folder / "result.json", RESULTS / f"{setup}.json")
    results = {setup: json.loads(path.read_text()) for setup in SETUPS if (path := RESULTS / f"{setup}.json").exists()}
    print(tables(results))
    plot(results, RESULTS / "overhead.svg")


if __name__ == "__main__":
    main()
