"""Plays stories in the guest, as many in one boot as its turn allows."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_ingest.stream.frames import encode_frame
from bench.stories.runs import read_batches, read_truth
from bench.stories.splitting import host_batches

_ROOT = Path(__file__).parents[2]
_IN_GUEST = 'cp -r opt / && cd /opt && exec /usr/bin/python3 -m bench.stories.guest "$OLDPWD" "$@"'


def record(folder: Path, runs: list[str]) -> None:
    """Records those of the runs that the folder lacks."""
    subprocess.run(["make", "--silent", "-C", _ROOT, "collector"], check=True)
    with TemporaryDirectory() as name:
        shared = Path(name)
        # The guest runs copies, so that no path of this checkout is recorded.
        ignored = shutil.ignore_patterns("recordings", "__pycache__")
        shutil.copytree(Path(__file__).parent, shared / "opt/bench/stories", ignore=ignored)
        shutil.copy(_ROOT / "build/backtrail-collector", shared / "opt")
        while missing := [run for run in runs if not (folder / run).exists()]:
            # With -i the guest keeps time by instructions, so the load on this machine does not change a story's pace.
            command = [_ROOT / "tools/guest", "-i", "-t", "400", shared, "sh", "-c", _IN_GUEST, "sh", *missing]
            guest = subprocess.run(list(map(str, command)), check=False)
            for truth in shared.glob("*.json"):
                _file_away(truth, truth.with_suffix(".btr"), folder / truth.stem)
            guest.check_returncode()


def _file_away(truth: Path, recording: Path, run: Path) -> None:
    batches, clock_errors = read_batches(recording), read_truth(truth).clock_errors
    if any(batch.envelope.lost for batch in batches) or not batches[-1].envelope.final:
        print(f"{run.name}: the collector lost events, or was cut short")
    run.mkdir(parents=True)
    for host, error in clock_errors.items():
        (run / f"{host}.btr").write_bytes(b"".join(map(encode_frame, host_batches(batches, host, error))))
    if not clock_errors:
        shutil.copyfile(recording, run / f"{batches[0].envelope.name.decode()}.btr")
    shutil.move(truth, run / "truth.json")
