"""Imports an upload. Its state is kept in the graph's store, so that any replica can report it or cancel it."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import IO

from pydantic import BaseModel

from backtrail_api.alerts.imported import store_imported
from backtrail_api.database import Database
from backtrail_detect.review import review_spans
from backtrail_graph.errors import BacktrailError, BadInputError, ConflictError, NoMatchError, ServiceError
from backtrail_graph.model.imports import UNFINISHED
from backtrail_graph.store import Store
from backtrail_ingest.logs.datasets import datasets, delete_dataset
from backtrail_ingest.logs.evidence.catalog import source_files
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.report import load_report
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import Source
from backtrail_query.import_schemas import ImportStatus, ImportView, import_view

_STATES = "uploads"
_CANCELLED = "cancelled uploads"
_BEAT_SECONDS = 0.5
_SILENT_SECONDS = 150  # longer than a write may wait for SQLite


class CancelledError(ConflictError):
    """The user has stopped the import."""


class _State(BaseModel):
    token: str
    written: float
    status: ImportStatus

    @property
    def is_running(self) -> bool:
        return self.status.state == "running" and time.time() - self.written < _SILENT_SECONDS


class Upload:
    """One uploaded file, under a dataset's name that no other file has. It closes the file when it has run."""

    def __init__(self, store: Store, database: Database, name: str, content: IO[bytes], options: Options) -> None:
        self.cancelled = threading.Event()
        self._store, self._content, self._token = store, content, os.urandom(8).hex()
        size = content.tell()
        content.seek(0)
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        content.seek(0)
        self._job = ImportJob([Source(name, stream=content, size=size)], options, Progress(self._check), review_spans)
        self._job.take_alerts = partial(store_imported, database)
        self._is_new = True
        self.dataset = next(candidate for candidate in self._free_names(name, sha256) if self._reserve(candidate))

    def _free_names(self, name: str, sha256: str) -> Iterator[str]:
        """Yields names that are unused, or whose dataset is of this very file or was cut off before it had any."""
        listed = {dataset.name: dataset for dataset in datasets(self._store)}
        files = source_files(self._store.metadata)
        for candidate in (name if number == 1 else f"{name} ({number})" for number in count(1)):
            own = [file for file in files if file.dataset == candidate]
            hashes = {file.archive[1] if file.archive else file.sha256 for file in own}
            same = hashes == {sha256} and all(
                file.options.default_host == self._job.options.default_host for file in own
            )
            self._is_new = candidate not in listed or not listed[candidate].hosts
            if self._is_new or same:
                yield candidate

    def _reserve(self, dataset: str) -> bool:
        metadata = self._store.metadata
        if (state := _state(self._store, dataset)) and state.is_running:
            return False
        self._write(ImportStatus(dataset=dataset, state="running"), replace=state is not None)
        metadata.remove(_CANCELLED, dataset)
        return (state := _state(self._store, dataset)) is not None and state.token == self._token

    def _write(self, status: ImportStatus, *, replace: bool = True) -> None:
        state = _State(token=self._token, written=time.time(), status=status)
        self._store.metadata.put(_STATES, {status.dataset: state.model_dump_json()}, replace=replace)

    def _check(self, _: Progress) -> None:
        if self.cancelled.is_set():
            raise CancelledError(f"the import of {self.dataset} was cancelled")

    def _beat(self, ended: threading.Event) -> None:
        progress = self._job.progress
        while not ended.wait(_BEAT_SECONDS):
            with suppress(ServiceError):
                if self._store.metadata.get(_CANCELLED, self.dataset):
                    self.cancelled.set()
                phase, fraction = progress.phase, progress.fraction
                self._write(ImportStatus(dataset=self.dataset, state="running", phase=phase, fraction=fraction))

    def run(self) -> ImportView:
        """Imports the file. If that is cancelled, what it has added is removed."""
        ended = threading.Event()
        heart = threading.Thread(target=self._beat, args=(ended,), daemon=True)
        heart.start()
        failure: BaseException | None = None
        try:
            return self._import()
        except BaseException as error:
            failure = error
            raise
        finally:
            ended.set()
            heart.join()
            self._content.close()
            self._end(failure)

    def _import(self) -> ImportView:
        try:
            report = self._job.into_store(self._store, self.dataset)
        except CancelledError:
            if self._is_new:
                with suppress(NoMatchError):
                    delete_dataset(self._store, self.dataset, review_spans)
            raise
        if report.rejected and not report.batches:
            raise BadInputError(report.warnings[-1])
        return import_view(self.dataset, report)

    def _end(self, failure: BaseException | None) -> None:
        if failure is None:
            self._store.metadata.remove(_STATES, self.dataset)
        elif isinstance(failure, CancelledError):
            self._write(ImportStatus(dataset=self.dataset, state="cancelled"))
        else:
            cause = str(failure) if isinstance(failure, BacktrailError) else "the server failed; its log says why"
            self._write(ImportStatus(dataset=self.dataset, state="failed", error=cause))
        self._store.metadata.remove(_CANCELLED, self.dataset)

    def start(self) -> None:
        """Runs the import in a thread of its own. Its status has the outcome."""

        def run_quietly() -> None:
            with suppress(BacktrailError):
                self.run()

        threading.Thread(target=run_quietly, daemon=True).start()


def _state(store: Store, dataset: str) -> _State | None:
    body = store.metadata.get(_STATES, dataset)
    return _State.model_validate_json(body) if body else None


def import_status(store: Store, dataset: str) -> ImportStatus:
    """Returns how far a dataset's latest import has come, or how it ended."""
    state = _state(store, dataset)
    if state and state.is_running:
        return state.status
    if store.metadata.get(UNFINISHED, dataset) is not None:
        return ImportStatus(dataset=dataset, state="incomplete", error=state.status.error if state else None)
    if report := load_report(store.metadata, dataset):
        return ImportStatus(dataset=dataset, state="done", report=import_view(dataset, report))
    if state and state.status.state != "running":
        return state.status
    raise NoMatchError(f"no import of {dataset!r} has left a report")


def cancel_upload(store: Store, dataset: str) -> None:
    if import_status(store, dataset).state != "running":
        raise ConflictError(f"no upload of {dataset!r} is being imported")
    store.metadata.put(_CANCELLED, {dataset: "cancelled"})
