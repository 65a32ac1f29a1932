"""Plays stories in the guest, as many in one boot as its turn allows, and files what each source recorded."""

import lzma
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_ingest.stream.frames import encode_frame
from bench.stories.rule_sets import SHIPPED_RULES, audit_events, derived_log
from bench.stories.runs import Run, Source, read_batches
from bench.stories.splitting import host_batches, host_pids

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
        (shared / "opt/audit.rules").write_text(SHIPPED_RULES.read_text())
        while missing := [run for run in runs if not (folder / run).exists()]:
            # With -i the guest keeps time by instructions, so the load on this machine does not change a story's pace.
            command = [_ROOT / "tools/guest", "-i", "-t", "900", shared, "sh", "-c", _IN_GUEST, "sh", *missing]
            guest = subprocess.run(list(map(str, command)), check=False)
            for run in missing:
                if (shared / run / "truth.json").exists():
                    file_away(shared / run, folder / run)
            guest.check_returncode()


def file_away(played: Path, run: Path) -> None:
    """Makes a run's folder from what the guest wrote."""
    batches, clock_errors = read_batches(played / "recording.btr"), Run(played).truth.clock_errors
    if any(batch.envelope.lost for batch in batches) or not batches[-1].envelope.final:
        print(f"{run.name}: the collector lost events, or was cut short")
    with (played / "audit.log").open() as log:
        events = [event for event in audit_events(log) if not event.is_outside]
    run.mkdir(parents=True)
    for host, error in (clock_errors or {batches[0].envelope.name.decode(): 0}).items():
        (run / f"{host}.btr").write_bytes(b"".join(map(encode_frame, host_batches(batches, host, error))))
        pids = set(map(str, host_pids(batches, host)))
        own = [event for event in events if not clock_errors or event.value("pid") in pids]
        for rule_set in Source.FULL, Source.WATCHES, Source.EXECVE:
            _write_compressed(run / rule_set / f"{host}.log", "".join(derived_log(own, rule_set, host, error)).encode())
    if not clock_errors:  # the hosts of one guest share these logs
        for other in (played / "logs").iterdir():
            _write_compressed(run / "logs" / other.name, other.read_bytes())
    shutil.copyfile(played / "truth.json", run / "truth.json")


def _write_compressed(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(content))
