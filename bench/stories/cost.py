"""Measures the CPU time that detections add to one `backtrail import` of many runs, each audit log as its own host."""

import lzma
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.stories.incidents import add_sigma
from bench.stories.product import Product
from bench.stories.runs import Run, Source

COST_COLUMNS = ("Source", "Without detections", "Built-in pack", "With Sigma too")


def cost_row(runs: list[Run], source: Source, sigma: Path | None) -> list[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (evidence := folder / "evidence").mkdir()
        for run in runs:
            for path in run.files(source):
                _copy(path, evidence / f"{run.folder.name}-{path.name.removesuffix('.xz')}", run.story)
        if sigma:
            add_sigma(Product(folder / "sigma"), sigma, alone=False)
        plain = _seconds(evidence, folder / "plain", "--no-detect")
        added = [_seconds(evidence, folder / data) / plain - 1 for data in ("built-in", *["sigma"] * bool(sigma))]
    return [source, f"{plain:.1f} s", *(f"{part:+.0%}" for part in added), *["-"] * (not sigma)]


def _copy(path: Path, copy: Path, story: str) -> None:
    if path.suffix == ".xz":
        lines = lzma.decompress(path.read_bytes()).split(b"\n")
        copy.write_bytes(b"\n".join(line.replace(b"node=", f"node={story}-".encode(), 1) for line in lines))
    else:
        shutil.copyfile(path, copy)


def _seconds(evidence: Path, data: Path, *options: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [str(Path(sys.executable).with_name("backtrail")), "import", str(evidence), "--data", str(data), *options]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
