"""A worker's health, and the pages at which an orchestrator and Prometheus read it."""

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
    """A worker that waits for Kafka or a store is alive and unready; only one that stops turning is dead."""

    def __init__(self) -> None:
        self.trouble: str | None = "starting"
        self._turned = time.monotonic()

    def report(self, trouble: str | None) -> None:
        """To be called on every turn of the worker's loop."""
        if trouble != self.trouble:
            log.log(logging.WARNING if trouble else logging.INFO, "%s", trouble or "ready")
        self.trouble, self._turned = trouble, time.monotonic()
        READY.set(not trouble)

    def page(self, path: str) -> tuple[HTTPStatus, bytes]:
        stuck = time.monotonic() - self._turned > _STUCK_SECONDS
        troubles = {"/healthz": "the worker is stuck" if stuck else None, "/readyz": self.trouble}
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest()
        if path not in troubles:
            return HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n"
        return HTTPStatus.SERVICE_UNAVAILABLE if troubles[
            path
        ] else HTTPStatus.OK, f"{troubles[path] or 'ok'}\n".encode()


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
            """A line for every probe would drown the log."""

    with ThreadingHTTPServer(listener.getsockname()[:2], Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
