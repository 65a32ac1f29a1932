"""Follows a live log across its rotations."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.file_parser import FileParser
from backtrail_ingest.logs.importer import Importer
from backtrail_ingest.logs.lines import BLOCK, LineSplitter

_POLL_SECONDS = 0.2
_BUSY_SECONDS = 2.0  # the longest that calls are held back while more keep coming
_UNSETTLED = 16  # events, held back even then
_HEARTBEAT_SECONDS = 5.0
_SURVEY_SECONDS = 600.0  # by then, a kind of call that has not come is hardly being logged


def follow_log(path: Path, importer: Importer, flush: Callable[[], None], stop: threading.Event) -> None:
    """Reads the file from its start, and then what is added to it or to its successors, until `stop` is set."""
    reader, splitter = FileParser(str(path), importer.options, importer.report), LineSplitter(str(path))
    started = settled = time.monotonic()
    fresh, importer.report.files = False, 1
    for block in _blocks(path, stop):
        if block is None:
            reader.restart()
            splitter = LineSplitter(str(path))
            continue
        for stretch in reader.read(splitter.lines(block)):
            importer.take(stretch)
            fresh = True
        now = time.monotonic()
        caught_up = len(block) < BLOCK
        if caught_up and ((fresh and not block) or now - settled > (_BUSY_SECONDS if fresh else _HEARTBEAT_SECONDS)):
            importer.settle(time.time_ns(), keep=_UNSETTLED if block else 0, blind=now - started > _SURVEY_SECONDS)
            flush()
            settled, fresh = now, bool(block)


def _blocks(path: Path, stop: threading.Event) -> Iterator[bytes | None]:
    """An empty block after each wait in vain, and None where a new file begins."""
    try:
        while not stop.is_set():
            with path.open("rb") as file:
                while not _is_replaced(file, path) and not stop.wait(0 if file.peek(1) else _POLL_SECONDS):
                    yield file.read(BLOCK)
                # The writer may go on with the old file until it has opened the new one.
                stop.wait(_POLL_SECONDS)
                yield from iter(lambda: file.read(BLOCK), b"")
            yield None
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error


def _is_replaced(file: BufferedReader, path: Path) -> bool:
    """By a rename or by truncation. Between the rename and the new file, there is nothing to go on with."""
    try:
        named = path.stat()
    except FileNotFoundError:
        return False
    return not os.path.samestat(named, os.fstat(file.fileno())) or named.st_size < file.tell()
