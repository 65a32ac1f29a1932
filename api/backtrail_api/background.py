"""The threads that work on alerts and commands for as long as the server runs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from backtrail_api import metrics
from backtrail_api.alerts.enrichment import Results
from backtrail_api.alerts.findings_poller import Watch
from backtrail_api.alerts.webhooks import Courier
from backtrail_api.alerts.worker import Worker
from backtrail_api.control.escalations import Escalator
from backtrail_api.control.rule_sets import renew
from backtrail_api.pacing import Pacer
from backtrail_graph.errors import ServiceError

_log = logging.getLogger(__name__)


@contextmanager
def working(results: Results, pacer: Pacer) -> Iterator[None]:
    stop = threading.Event()
    escalator = Escalator(results.database, results.store)
    jobs: dict[str, tuple[Callable[[], bool], float]] = {
        "watch": (Watch(results.database, results.store).look, 1.0),
        "resolve": (Worker(results, pacer, escalator.consider).work, 0.25),
        "deliver": (Courier(results.database).deliver_one, 0.25),
    }
    if results.settings.control_key:
        jobs |= {"escalate": (escalator.work, 0.1), "publish": (partial(renew, results.database), 10.0)}
    threads = [threading.Thread(target=_repeat, args=(name, *job, stop), daemon=True) for name, job in jobs.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(5)  # what one of them still holds comes due again when its lease ends


def _repeat(name: str, step: Callable[[], bool], idle_seconds: float, stop: threading.Event) -> None:
    """`step` says whether there may be more to do."""
    pause = 0.0
    while not stop.wait(pause):
        try:
            pause = 0 if step() else idle_seconds
        except Exception as error:
            metrics.BACKGROUND_ERRORS.labels(name).inc()
            _log.error("%s: %s", name, error, exc_info=not isinstance(error, ServiceError))
            pause = 3
