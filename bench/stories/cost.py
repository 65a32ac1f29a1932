"""Measures the CPU time that detections add to one `backtrail import`, start-up included."""

import lzma
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_ingest.stream.frames import encode_frame
from bench.logs.workload import RULES, write_log
from bench.stories.incidents import add_sigma
from bench.stories.product import Product
from bench.stories.runs import Run, Source
from bench.workload import BusyHost

COST_COLUMNS = ("Source", "Without detections", "Built-in pack", "With Sigma too")

_FLOWS_FOR_A_MEGABYTE = 2_000  # about as many as a megabyte of an audit log with all calls has events
_EXECVE_SHARE = 1 / 4  # of the megabytes, since such a log takes four times as long for its size


def cost_rows(
    runs: list[Run], sources: list[Source], megabytes: float, sigma: Path | None, repeats: int
) -> Iterator[list[str]]:
    """Yields a row for all the runs from each source, or with `megabytes` for each kind of made-up long log."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        if sigma:
            add_sigma(Product(folder / "sigma"), sigma, alone=False)
        inputs = _made_up(folder, megabytes) if megabytes else _recorded(folder, runs, sources)
        for label, evidence in inputs:
            prepared = [None, *[folder / "sigma"] * bool(sigma)]
            times = [
                [_seconds(evidence, None, "--no-detect"), *(_seconds(evidence, data) for data in prepared)]
                for _ in range(repeats)
            ]
            plain, *others = map(min, zip(*times, strict=True))
            yield [label, f"{plain:.1f} s", *(f"{it / plain - 1:+.0%}" for it in others), *["-"] * (not sigma)]


def _recorded(folder: Path, runs: list[Run], sources: list[Source]) -> Iterator[tuple[str, Path]]:
    """Gathers the runs of each source, each audit log as a host of its own."""
    for source in sources:
        (evidence := folder / source).mkdir()
        for run in runs:
            for path in run.files(source):
                _copy(path, evidence / f"{run.folder.name}-{path.name.removesuffix('.xz')}", run.story)
        yield source, evidence


def _made_up(folder: Path, megabytes: float) -> Iterator[tuple[str, Path]]:
    batches = BusyHost("one").batches(int(megabytes * _FLOWS_FOR_A_MEGABYTE))
    (recording := folder / "one.btr").write_bytes(b"".join(map(encode_frame, batches)))
    yield "a recording", recording
    for rules, share in ("all calls", 1), ("exec only", _EXECVE_SHARE):
        write_log(log := folder / "audit.log", RULES[rules], megabytes * share)
        yield f"auditd, {rules}", log


def _copy(path: Path, copy: Path, story: str) -> None:
    if path.suffix == ".xz":
        lines = lzma.decompress(path.read_bytes()).split(b"\n")
        copy.write_bytes(b"\n".join(line.replace(b"node=", f"node={story}-".encode(), 1) for line in lines))
    else:
        shutil.copyfile(path, copy)


def _seconds(evidence: Path, prepared: Path | None, *options: str) -> float:
    """Imports into new data, or into a copy of `prepared`."""
    with TemporaryDirectory() as data:
        if prepared:
            shutil.copytree(prepared, data, dirs_exist_ok=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [str(Path(sys.executable).with_name("backtrail")), "import", str(evidence), "--data", data, *options]
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
