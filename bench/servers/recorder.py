"""Plays scenarios in the guest, and keeps what the collector recorded."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

COMMITTED = Path(__file__).with_name("recording")
"""Every story, with two tries of each kind."""

_ROOT = Path(__file__).parents[2]
_IN_GUEST = 'cp -r opt / && cd /opt && exec /usr/bin/python3 -m bench.servers.guest "$OLDPWD" "$@"'


def record(folder: Path, scenarios: Sequence[str], seed: int, tries: int, kernel: str = "6.1") -> None:
    """Leaves recording.btr and truth.json in the folder."""
    subprocess.run(["make", "--silent", "-C", _ROOT, "collector"], check=True)
    with TemporaryDirectory() as name:
        shared = Path(name)
        # The guest runs copies, so that no path of this checkout is recorded.
        for part in "servers/guest", "stories/guest":
            shutil.copytree(_ROOT / "bench" / part, shared / "opt/bench" / part)
        shutil.copy(_ROOT / "build/backtrail-collector", shared / "opt")
        if any(scenario.startswith("java") for scenario in scenarios):
            subprocess.run(["javac", shared / "opt/bench/servers/guest/apps/Shop.java"], check=True)
        # With -i the guest keeps time by instructions, so the load on this machine does not change the rates.
        options = ["-k", kernel, "-i", "-t", "1800", *(["-s"] if {"at", "systemd-run", "tmux"} & {*scenarios} else [])]
        inside = ["sh", "-c", _IN_GUEST, "sh", str(seed), str(tries), *scenarios]
        subprocess.run([_ROOT / "tools/guest", *options, shared, *inside], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        for result in "recording.btr", "truth.json":
            shutil.copy(shared / result, folder)
