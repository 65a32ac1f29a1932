"""Signal handling and health probes for the commands that run until they are stopped."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.output.terminal import log_to_stderr

if TYPE_CHECKING:
    from backtrail_ingest.kafka.status import Status

Brokers = Annotated[
    str,
    typer.Option("--kafka", envvar="BACKTRAIL_KAFKA", metavar="BROKERS", help="The brokers, as HOST:PORT with commas."),
]
StatusListen = Annotated[
    str | None, typer.Option("--listen", metavar="ADDRESS:PORT", help="Serve /healthz, /readyz and /metrics here.")
]


@contextmanager
def until_stopped(listen: str | None) -> Iterator[tuple[threading.Event, "Status"]]:
    """Yields an event that SIGINT and SIGTERM set, and the status that the probes show."""
    from backtrail_ingest.kafka.status import Status, publishing

    log_to_stderr()
    stop, status = threading.Event(), Status()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        if listen:
            from backtrail_cli.server import bind

            stack.enter_context(publishing(status, bind(listen)))
        yield stop, status
