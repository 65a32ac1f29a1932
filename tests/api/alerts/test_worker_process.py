import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

from tests.api.support import Intrusion
from tests.support.commands import eventually


def workers(parent):
    """Returns the pids of the alert workers that a process has started."""
    children = [pid for task in Path(f"/proc/{parent}/task").iterdir() for pid in read(task / "children").split()]
    return [int(pid) for pid in children if "worker_process" in read(Path(f"/proc/{pid}/cmdline"))]


def read(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def background_errors(api, job):
    metrics = httpx.get(f"{api.origin}/metrics", trust_env=False).text
    found = re.search(rf'backtrail_api_background_errors_total{{job="{job}"}} (\S+)', metrics)
    return float(found[1]) if found else 0


@contextmanager
def server_process(data):
    command = [sys.executable, "-m", "backtrail_cli", "serve", "--listen", "127.0.0.1:0", "--data", data]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            yield server
        finally:
            server.kill()


def test_a_worker_that_dies_is_replaced_and_its_failures_are_counted(api, tmp_path):
    deaths, failures = background_errors(api, "worker"), background_errors(api, "resolve")
    (first,) = eventually(lambda: workers(os.getpid()))
    os.kill(first, signal.SIGKILL)
    scene = Intrusion()
    scene.into(api.store)
    api.submit(scene.alert)
    eventually(lambda: api.ok("GET", "alerts", quality="exact")["alerts"])
    assert background_errors(api, "worker") == deaths + 1

    with closing(sqlite3.connect(tmp_path / "data/cases.db", timeout=60)) as database:
        database.execute("ALTER TABLE alerts RENAME TO elsewhere")
    eventually(lambda: background_errors(api, "resolve") > failures)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_worker_ends_with_the_server(tmp_path, ending):
    with server_process(tmp_path) as server:
        (worker,) = eventually(lambda: workers(server.pid))
        eventually(lambda: len(list(Path(f"/proc/{worker}/task").iterdir())) > 1)  # its jobs have begun
        server.send_signal(ending)
        eventually(lambda: not read(Path(f"/proc/{worker}/cmdline")))
