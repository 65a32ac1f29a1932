"""Tracks a worker's health, and serves it to an orchestrator's probes and to Prometheus."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from backtrail_ingest.kafka.metrics import READY

_STUCK_SECONDS = 600

log = logging.getLogger(__name__)


class Status:
    """A worker's health. One that waits for Kafka or the store is alive but not ready; one whose loop hangs is dead."""

    def __init__(self) -> None:
        self.problem: str | None = "starting"
        self._last_report = time.monotonic()

    def report(self, problem: str | None) -> None:
        """Records the current problem, if any. The worker calls this on every pass of its loop."""
        if problem != self.problem:
            log.log(logging.WARNING if problem else logging.INFO, "%s", problem or "ready")
        self.problem, self._last_report = problem, time.monotonic()
        READY.set(not problem)

    def page(self, path: str) -> tuple[HTTPStatus, bytes]:
        stuck = time.monotonic() - self._last_report > _STUCK_SECONDS
        problems = {"/healthz": "the worker is stuck" if stuck else None, "/readyz": self.problem}
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest()
        if path not in problems:
            return HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n"
        if problem := problems[path]:
            return HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode()
        return HTTPStatus.OK, b"ok\n"


@contextmanager
def publishing(status: Status, listener: socket.socket) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, body = status.page(self.path)
            self.send_response(code)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Logs nothing, since a line for every probe would flood the log."""

    with ThreadingHTTPServer(listener.getsockname()[:2], Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
