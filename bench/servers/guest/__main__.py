"""Usage: python3 -m bench.servers.guest FOLDER SEED TRIES SCENARIO...

Starts the servers, then the collector, and plays the scenarios. Writes recording.btr and truth.json into FOLDER.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bench.servers.guest import services, traffic
from bench.servers.guest.clients import Postgres, Redis, Web
from bench.servers.guest.services import FRONT, PROXIED, WEB
from bench.servers.guest.traffic import Target
from bench.stories.guest.machine import sh

_RECORDING = Path("/var/log/recording.btr")
_LOAD_SECONDS, _IDLE_SECONDS = 15, 150
_SETTLING_SECONDS = 13  # until the collector has closed its intervals

Start = Callable[[], None]


def _web(app: str, path: str, command: str = "echo x >{}", ordinary: str = "/", address: str = WEB) -> Target:
    return Target(Web, address, PROXIED[app][0], ordinary, lambda file: f"{path}?{quote(command.format(file))}")


def _save_as(file: str) -> str:
    folder, name = os.path.split(file)
    return f"CONFIG SET dir {folder}\nCONFIG SET dbfilename {name}\nSET job x\nSAVE"


_GUNICORN, _NODE, _JAVA = ([services.nginx, app] for app in (services.gunicorn, services.node, services.java))
_SCHEDULED = [*_GUNICORN, services.schedulers]

STORIES: dict[str, tuple[list[Start], Target]] = {
    "redis": ([services.redis], Target(Redis, WEB, 6379, "INCR visits", _save_as)),
    "postgres": (
        [services.postgres],
        Target(Postgres, WEB, 5432, "UPDATE visits SET n = n + 1", "COPY (SELECT 1) TO PROGRAM 'cat >{}'".format),
    ),
    "gunicorn": (_GUNICORN, _web("gunicorn", "/run")),
    "gunicorn-two-hosts": (_GUNICORN, _web("gunicorn", "/run", address=FRONT)),
    "node": (_NODE, _web("node", "/run")),
    "node-two-hosts": (_NODE, _web("node", "/run", address=FRONT)),
    "node-write": (_NODE, _web("node", "/write", "{}")),
    "java": (_JAVA, _web("java", "/run")),
    "java-two-hosts": (_JAVA, _web("java", "/run", address=FRONT)),
    "java-handed": (_JAVA, _web("java", "/hand")),
    "queue": ([*_GUNICORN, services.redis], _web("gunicorn", "/enqueue", ordinary="/count")),
    "at": (_SCHEDULED, _web("gunicorn", "/run", "echo 'echo x >{}' | at -M now 2>/dev/null")),
    "systemd-run": (_SCHEDULED, _web("gunicorn", "/run", "systemd-run -qp DefaultDependencies=no touch {}")),
    "tmux": (_SCHEDULED, _web("gunicorn", "/run", "LANG=C.UTF-8 tmux new-window -d 'echo x >{}'")),
}


def _requests(port: int, rate: int, connections: int, fresh_share: float) -> int:
    end = time.monotonic() + _LOAD_SECONDS
    target = Target(Web, WEB, port, "/index.html", str)
    return asyncio.run(traffic.load(target, rate, connections, fresh_share, lambda: time.monotonic() > end))


def _pgbench(*options: str) -> str:
    command = [f"{services.POSTGRES_PROGRAMS}/pgbench", "--host", WEB, "--username=postgres", *options, "postgres"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _transactions() -> int:
    report = _pgbench("--no-vacuum", "--client=10", "--rate=400", f"--time={_LOAD_SECONDS}")
    return int(report.partition("actually processed: ")[2].split()[0])


def _idle() -> int:
    time.sleep(_IDLE_SECONDS - _SETTLING_SECONDS)
    return _IDLE_SECONDS


LOADS: dict[str, tuple[list[Start], Callable[[], int]]] = {
    "kept-alive": ([services.nginx], lambda: _requests(services.STATIC_PORT, 1000, 200, 0)),
    "new-connection": ([services.nginx], lambda: _requests(services.STATIC_PORT, 200, 200, 1)),
    "proxied": (_GUNICORN, lambda: _requests(PROXIED["gunicorn"][0], 150, 30, 0)),
    "pgbench": ([services.postgres], _transactions),
    "idle": ([*_GUNICORN, services.node, services.redis, services.postgres], _idle),
}


@contextmanager
def _recording() -> Iterator[None]:
    settings = {"HOST_NAME": "web1", "MUTE_CGROUP": "/outside", "STATE_DIR": "/var/lib/collector"}
    settings["MEASURE_ENABLED"] = "false"  # hashing every program is slow under emulation
    environment = os.environ | {f"BACKTRAIL_COLLECTOR_{key}": value for key, value in settings.items()}
    # The collector starts cat once every hook is attached, and stops when cat's input is closed.
    command = ["/opt/backtrail-collector", "--output", str(_RECORDING), "--", "cat"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        assert cat.stdin
        assert cat.stdout
        cat.stdin.write(b"\n")
        if not cat.stdout.readline():
            raise RuntimeError("the collector did not start")
        yield


def main(folder: Path, seed: int, tries: int, names: list[str]) -> None:
    if not Path("/run/guest").is_dir():
        sys.exit("this rearranges the machine that it runs on, so it runs only in tools/guest")
    services.set_up()
    needed = dict.fromkeys(start for name in names for start in (STORIES.get(name) or LOADS[name])[0])
    for start in needed:
        start()
    if "pgbench" in names:
        _pgbench("--initialize", "--quiet")
    if "postgres" in names:
        sh(f"{services.POSTGRES_PROGRAMS}/psql -qh {WEB} -U postgres -c 'CREATE TABLE visits AS SELECT 0 AS n'")
    os.nice(-10)
    intruders = traffic.Intruders(seed)
    truth: dict[str, dict[str, Any]] = {"stories": {}, "loads": {}}
    with _recording():
        for name in names:
            if name in STORIES:
                truth["stories"][name] = [it._asdict() for it in asyncio.run(intruders.play(STORIES[name][1], tries))]
            else:
                time.sleep(_SETTLING_SECONDS)
                began, units = time.time_ns(), LOADS[name][1]()
                stopped = time.time_ns()
                time.sleep(_SETTLING_SECONDS)
                truth["loads"][name] = {"began": began, "stopped": stopped, "ended": time.time_ns(), "units": units}
            print(f"played {name}", flush=True)
            (folder / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")
        time.sleep(1)
    shutil.copy(_RECORDING, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
