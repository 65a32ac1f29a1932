"""Repeats background jobs, each on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from backtrail_graph.errors import ServiceError

STOP_SECONDS = 5.0
"""How long the jobs get to finish their steps. Work that is cut off comes due again when its lease ends."""

_RETRY_SECONDS = 3.0

_log = logging.getLogger(__name__)


class Job(NamedTuple):
    name: str
    step: Callable[[], bool]  # returns whether more work may be waiting
    idle_seconds: float


@contextmanager
def running(jobs: Iterable[Job], on_error: Callable[[str], None]) -> Iterator[None]:
    """Repeats the jobs until the block ends. `on_error` gets a job's name each time that its step fails."""
    stop = threading.Event()
    threads = [threading.Thread(target=_repeat, args=(job, stop, on_error), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


def _repeat(job: Job, stop: threading.Event, on_error: Callable[[str], None]) -> None:
    pause = 0.0
    while not stop.wait(pause):
        try:
            pause = 0 if job.step() else job.idle_seconds
        except Exception as error:
            on_error(job.name)
            _log.error("%s: %s", job.name, error, exc_info=not isinstance(error, ServiceError))
            pause = _RETRY_SECONDS
