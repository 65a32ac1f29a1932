"""Imports a live log as it grows."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from backtrail_ingest.logs.file_parser import FileParser
from backtrail_ingest.logs.importer import Importer
from backtrail_ingest.logs.lines import BLOCK, LineSplitter
from backtrail_ingest.logs.tail import tail

_BUSY_SECONDS = 2.0  # the longest that calls are held back while more keep coming
_HELD_EVENTS = 16  # held back even then, since more of their records may follow
_HEARTBEAT_SECONDS = 5.0
_COVERAGE_SECONDS = 600.0  # a kind of call that has not appeared by then is probably not logged


def follow_log(path: Path, importer: Importer, flush: Callable[[], None], stop: threading.Event) -> None:
    """Imports the file from its start, and then what is added to it or to its successors, until `stop` is set."""
    parser, splitter = FileParser(str(path), importer.options, importer.report), LineSplitter(str(path))
    started = settled = time.monotonic()
    fresh, importer.report.files = False, 1
    for data, start, at_end in tail(path, BLOCK, stop):
        groups = []
        if not start.offset:
            if last := splitter.rest():
                groups += parser.read([last], cut_short=True)
            parser.restart()
            splitter = LineSplitter(str(path))
        for group in groups + parser.read(splitter.lines(data)):
            importer.take(group)
            fresh = True
        now = time.monotonic()
        if at_end and ((fresh and not data) or now - settled > (_BUSY_SECONDS if fresh else _HEARTBEAT_SECONDS)):
            importer.settle(time.time_ns(), keep=_HELD_EVENTS if data else 0, blind=now - started > _COVERAGE_SECONDS)
            flush()
            settled, fresh = now, bool(data)
