"""Joins the services' logs that came through Kafka to the graph. Their senders have no store to look in.

Such a log arrives as lines, which are imported again as they grow, each file as a dataset of its own.
"""

import logging
import threading
import time
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

from backtrail_graph.errors import ServiceError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.model.imports import UNFINISHED
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.logs.datasets import delete_dataset
from backtrail_ingest.logs.evidence.catalog import SourceFile, imported_files, source_files, stored_text
from backtrail_ingest.logs.followed_services import pause_after
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.run import Detector, ImportJob
from backtrail_ingest.logs.sources import Source

_PREFIX = "followed through Kafka: "
_LONGEST_GAP = 10**7  # lines; the sender chooses their numbers

log = logging.getLogger(__name__)


class SentServices:
    """Imports in a thread of its own, so that no frame waits for it. Any number of workers may each have one."""

    def __init__(self, store: Store, detect: Detector | None) -> None:
        self._store, self._detect = store, detect
        self._woken, self._closed = threading.Event(), threading.Event()
        self._imported: dict[str, int] = {}  # how many lines of each file this worker has imported, or has refused
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._woken.set()
        self._thread.start()

    def wake(self) -> None:
        """Says that lines of a service's log have been stored."""
        self._woken.set()

    def close(self) -> None:
        """Stops. An import that is under way is cut off, and the next start finishes it."""
        self._closed.set()
        self._woken.set()
        self._thread.join()

    def _run(self) -> None:
        while self._woken.wait() and not self._closed.is_set():
            self._woken.clear()
            began = time.monotonic()
            try:
                self._import_grown()
            except _ClosedError:
                return
            except ServiceError as error:
                log.warning("the logs of services wait: %s", error)
                self._woken.set()
            self._closed.wait(pause_after(time.monotonic() - began))

    def _import_grown(self) -> None:
        metadata = self._store.metadata
        files, unfinished = source_files(metadata), metadata.namespace(UNFINISHED)
        copies = {file.dataset: file for file in files if file.built and file.dataset not in unfinished}
        for file in filter(_is_of_services, files):
            copy = copies.get(_dataset_of(file))
            if file.lines > max(copy.lines if copy else 0, self._imported.get(file.text, 0)):
                self._import(file)
                self._imported[file.text] = file.lines

    def _import(self, file: SourceFile) -> None:
        with TemporaryFile() as copy:
            _write_lines(self._store.metadata, file, copy)
            copy.seek(0)
            source = Source(file.path, stream=copy, modified=file.modified)
            options = replace(file.options, services_only=True, unsealed=True, strict=False)
            job = ImportJob([source], options, Progress(self._check), self._detect, replaces=True)
            try:
                job.into_store(self._store, _dataset_of(file))
            except (ServiceError, _ClosedError):
                raise
            except Exception as error:  # these lines are untrusted, and no error in them may stop other files
                log.warning("cannot import %s: %s", ascii(file.label), ascii(str(error)))

    def _check(self, _: Progress) -> None:
        if self._closed.is_set():
            raise _ClosedError


class _ClosedError(Exception):
    pass


def expire_sent_services(store: Store) -> None:
    """Deletes the datasets whose lines retention has removed."""
    kept = {_dataset_of(file) for file in source_files(store.metadata) if _is_of_services(file)}
    for name in {file.dataset for file in imported_files(store.metadata) if file.options.unsealed} - kept:
        delete_dataset(store, name)


def _is_of_services(file: SourceFile) -> bool:
    return file.sent and file.dataset == LIVE and file.options.services_only


def _dataset_of(file: SourceFile) -> str:
    return _PREFIX + file.label


def _write_lines(metadata: MetadataStore, file: SourceFile, copy: IO[bytes]) -> None:
    """Writes each line once and at its own number. A file that was followed twice has chunks that overlap."""
    written = 0
    for last, text in stored_text(metadata, file.text):
        lines = text.removesuffix(b"\n").split(b"\n")
        missing = last - len(lines) - written
        copy.write(b"\n" * min(missing, _LONGEST_GAP) + b"\n".join([*lines[max(-missing, 0) :], b""]))
        written = last
