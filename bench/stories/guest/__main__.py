"""Usage: python3 -m bench.stories.guest FOLDER STORY-SEED...

Plays and records runs until they are done, or it is time to let another guest have its turn.
"""

import json
import shutil
import sys
import traceback
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile

from bench.stories.guest import auditing, machine
from bench.stories.guest.stage import RECORDING, Stage
from bench.stories.guest.world import World

TURN_SECONDS = 240

_KEPT_LOGS = ("auth.log", "wtmp", "btmp", "shop/access.log", "nginx/access.log")


def main(folder: Path, runs: list[str]) -> None:
    if not Path("/run/guest").is_dir():
        sys.exit("this rearranges the machine that it runs on, so it runs only in tools/guest")
    booted = _real_time(folder)
    machine.set_up()
    auditing.start_auditd()
    world = World()
    print(f"set-up: {_real_time(folder) - booted:.0f} s", flush=True)
    failed = []
    for run in runs:
        began = _real_time(folder)
        if began - booted > TURN_SECONDS:
            break
        try:
            _record(world, run, folder / run)
        except Exception:  # the turn is too dear to give up
            traceback.print_exc()
            failed.append(run)
        print(f"{run}: {_real_time(folder) - began:.0f} s", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


def _record(world: World, run: str, folder: Path) -> None:
    RECORDING.unlink(missing_ok=True)
    with Stage(world, run) as stage:
        truth = import_module(f"bench.stories.scripts.{run.partition('-')[0]}").play(stage)
        logs = {name: log.read_bytes() for name in _KEPT_LOGS if (log := Path("/var/log", name)).exists()}
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for name in filter(logs.get, logs):
        (folder / "logs" / name.replace("/", "-")).write_bytes(logs[name])
    shutil.copyfile(RECORDING, folder / "recording.btr")
    shutil.copyfile(auditing.LOG, folder / "audit.log")
    (folder / "truth.json").write_text(json.dumps(asdict(truth, dict_factory=_without_blanks), indent=1) + "\n")


def _real_time(folder: Path) -> float:
    """The guest's own clock counts instructions, but the machine outside stamps the shared folder's files."""
    with NamedTemporaryFile(dir=folder) as probe:
        return Path(probe.name).stat().st_mtime


def _without_blanks(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {name: value for name, value in fields if value}


main(Path(sys.argv[1]), sys.argv[2:])
