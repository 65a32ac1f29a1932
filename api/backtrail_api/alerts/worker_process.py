"""Runs the alert worker in a process of its own, so that a storm of alerts cannot slow the server's answers.

The server writes the settings to the worker's standard input and keeps that pipe open, so the worker ends when the
server does, however it ends. The worker writes the name of each job that fails to its standard output, which the
server counts in its metrics.
"""

import logging
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from backtrail_api.alerts import search
from backtrail_api.alerts.enrichment import Results
from backtrail_api.alerts.findings_poller import Watch
from backtrail_api.alerts.worker import Worker
from backtrail_api.control.escalations import Escalator
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_api.incidents.alerts import join_incidents
from backtrail_api.incidents.announcer import announce_incidents
from backtrail_api.jobs import STOP_SECONDS, Job, running
from backtrail_api.settings import Settings
from backtrail_graph.stores import open_store

_RESTART_SECONDS = 1.0

_log = logging.getLogger(__name__)


class WorkerSupervisor:
    """Starts the worker, starts it again whenever it dies, and stops it."""

    def __init__(self, settings: Settings, neo4j_url: str | None, on_error: Callable[[str], None]) -> None:
        self._configuration = pickle.dumps((settings, neo4j_url))
        self._on_error = on_error
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._supervise, daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._starting:
                self._stopping.set()
            if self._process:
                self._process.terminate()
                thread.join(STOP_SECONDS + 1)
                self._process.kill()
            thread.join()

    def _supervise(self) -> None:
        while not self._stopping.is_set():
            try:
                cause = f"ended with status {self._run_worker()}"
            except OSError as error:
                cause = f"could not start ({error})"
            if not self._stopping.wait(_RESTART_SECONDS):
                _log.error("the alert worker %s; starting it again", cause)
                self._on_error("worker")

    def _run_worker(self) -> int:
        """Runs one worker until it ends, and returns its exit status."""
        with self._starting:
            if self._stopping.is_set():
                return 0
            # -P keeps the working folder off the import path. A new session keeps Ctrl+C from reaching the worker.
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        with process:
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(self._configuration)
            for job in process.stdout:
                self._on_error(job.decode().strip())
        return process.returncode


def _exit_once(*_: object) -> None:
    """The service manager and the server may both ask for a stop, and the second must not interrupt it."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


def _work_until_the_server_ends() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s alert worker: %(message)s")
    settings, neo4j_url = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGTERM, _exit_once)
    with Database(settings) as database, open_store(settings.data, neo4j_url) as store:
        escalator = Escalator(database, store)

        def on_resolved(rows: list[StoredAlert]) -> None:
            escalator.consider(rows)
            join_incidents(store, rows)

        jobs = [
            Job("watch", Watch(database, store).look, 1.0),
            Job("resolve", Worker(Results(database, store), on_resolved).work, 0.25),
            Job("announce", partial(announce_incidents, database, store), 1.0),
            Job("index", partial(search.index_some, database), 1.0),
        ]
        if settings.control_key:
            jobs.append(Job("escalate", escalator.work, 0.1))
        with running(jobs, on_error=lambda job: print(job, flush=True)):
            sys.stdin.buffer.read()


if __name__ == "__main__":
    _work_until_the_server_ends()
