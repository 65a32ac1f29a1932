"""Boots the guest for one experiment, and finds each injected deviation in what was recorded."""

import json
import shutil
import subprocess
import sys
import time
from bisect import bisect_left
from pathlib import Path
from typing import Any

from backtrail_ingest.stream.events import Decision
from backtrail_ingest.stream.frames import Frame, read_frames

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

Result = dict[str, Any]


def run(
    folder: Path, options: list[str], period: int, iterations: int, recorders: list[str], *, log_every: int = 0
) -> dict[str, Result]:
    subprocess.run(["make", "--silent", "-C", ROOT, "collector"], check=True)
    for program in "control", "observer":
        build = [
            "gcc",
            "-O2",
            "-D_GNU_SOURCE",
            HERE / f"{program}.c",
            "-Wl,--as-needed",
            "-lbpf",
            "-o",
            folder / program,
        ]
        subprocess.run(list(map(str, build)), check=True)
    for file in ROOT / "build/backtrail-collector", HERE / "inside.py":
        shutil.copy(file, folder)
    inside = ["/usr/bin/python3", "-BS", "inside.py", str(period), str(iterations), str(log_every), *recorders]
    with subprocess.Popen([ROOT / "tools/guest", *options, "-t", "900", folder, *inside]) as guest:
        try:
            while guest.poll() is None and not (folder / "recorded").exists():
                time.sleep(0.1)
            learn = [sys.executable, "-m", "backtrail_cli", "learn", "--program", "/srv/loop/control", "learning.btr"]
            (folder / "learnt").write_bytes(subprocess.check_output(learn, cwd=folder))
            (folder / "learnt").rename(folder / "loops.yaml")
            guest.wait()
        finally:
            guest.terminate()
    results: dict[str, Result] = json.loads((folder / "result.json").read_text())
    for name, result in results.items():
        if (folder / f"{name}.btr").exists():
            _find_deviations(folder / f"{name}.btr", result, period * 1000)
        places = (bisect_left(result["sizes"], end) for end in result.get("ends", ()))
        written = [result["times"][min(place, len(result["times"]) - 1)] for place in places]
        result["delays"] = [at - injected for at, injected in zip(written, result["injected"], strict=False)]
    return results


def frames_of(recording: Path) -> list[Frame]:
    with recording.open("rb") as stream:
        return [frame for frame in read_frames(stream) if isinstance(frame, Frame)]


def _find_deviations(recording: Path, result: Result, period: int) -> None:
    frames = frames_of(recording)
    reported = [
        (frame.batch.envelope.base + frame.batch.envelope.utc_offset + event.at, frame.offset + len(frame.raw))
        for frame in frames
        for event in frame.batch.events
        if isinstance(event, Decision)
    ]
    found = [next((end for at, end in reported if abs(at - it) < period / 2), None) for it in result["injected"]]
    result["injected"] = [at for at, end in zip(result["injected"], found, strict=True) if end]
    result["ends"], result["unreported"] = [end for end in found if end], found.count(None)
    result["others"] = len(reported) - len(result["ends"])
    result["lost"] = sum(loss.count for frame in frames for loss in frame.batch.envelope.lost)
