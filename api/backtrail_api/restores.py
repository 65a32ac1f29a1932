"""Runs restores in the background. Their state is kept in the graph's store, so any replica can report or stop one."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel

from backtrail_graph.errors import BacktrailError, ConflictError, NoMatchError, ServiceError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_query.history.restore import restore
from backtrail_query.history.schemas import RestoreStatus

_STATES = "restores"
_CANCELLED = "cancelled restores"
_MOST_AT_ONCE = 2
_BEAT_SECONDS = 0.5
_SILENT_SECONDS = 150  # longer than a write may wait for SQLite
_REMEMBERED_SECONDS = 86_400

_log = logging.getLogger(__name__)


class _CancelledError(Exception):
    pass


class _State(BaseModel):
    written: float
    status: RestoreStatus


class Restores:
    def __init__(self, metadata: MetadataStore, location: str | None) -> None:
        self._metadata = metadata
        self._location = location
        self._slots = threading.Semaphore(_MOST_AT_ONCE)

    @property
    def available(self) -> bool:
        return bool(self._location)

    def start(self, reader: Reader, question: Question, most_hours: int) -> RestoreStatus:
        if not self._location:
            raise ConflictError("this server knows no archive; set BACKTRAIL_ARCHIVE")
        storage = open_archive_storage(self._location)
        self._forget_old()
        if not self._slots.acquire(blocking=False):
            raise ConflictError(f"{_MOST_AT_ONCE} restores are running; try again when one has ended")
        try:
            job = _Job(self._metadata)
        except BaseException:
            self._slots.release()
            raise

        def run() -> None:
            with job.reporting():
                try:
                    job.tell(restore(reader, storage, question, most_hours, job.proceed))
                finally:
                    self._slots.release()

        threading.Thread(target=run, daemon=True).start()
        return RestoreStatus(id=job.id)

    def status(self, restore_id: str) -> RestoreStatus:
        if not (body := self._metadata.get(_STATES, restore_id)):
            raise NoMatchError("no restore of the last day has this id")
        state = _State.model_validate_json(body)
        if state.status.state == "running" and time.time() - state.written > _SILENT_SECONDS:
            state.status.state, state.status.error = (
                "failed",
                "its server has stopped; another restore goes on from here",
            )
        return state.status

    def cancel(self, restore_id: str) -> None:
        if self.status(restore_id).state != "running":
            raise ConflictError("this restore has ended")
        self._metadata.put(_CANCELLED, {restore_id: "cancelled"})

    def _forget_old(self) -> None:
        for restore_id, body in self._metadata.namespace(_STATES).items():
            if time.time() - _State.model_validate_json(body).written > _REMEMBERED_SECONDS:
                self._metadata.remove(_CANCELLED, restore_id)
                self._metadata.remove(_STATES, restore_id)


class _Job:
    """Publishes the status of one restore while it runs, and learns whether it is to stop."""

    def __init__(self, metadata: MetadataStore) -> None:
        self.id = secrets.token_hex(8)
        self._metadata = metadata
        self._status = RestoreStatus(id=self.id)
        self._is_cancelled = False
        self._write()

    def tell(self, status: RestoreStatus) -> None:
        self._status = status.model_copy(update={"id": self.id, "hours": list(status.hours)})

    def proceed(self, status: RestoreStatus) -> None:
        self.tell(status)
        if self._is_cancelled:
            raise _CancelledError

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Publishes the status until the block ends, and then how it ended."""
        ended, outcome = threading.Event(), dict[str, object]()
        heart = threading.Thread(target=self._beat, args=(ended,), daemon=True)
        heart.start()
        try:
            yield
        except _CancelledError:
            outcome = {"state": "cancelled"}
        except BacktrailError as error:
            outcome = {"state": "failed", "error": str(error)}
        except Exception:
            _log.exception("a restore failed")
            outcome = {"state": "failed", "error": "the server failed; its log says why"}
        ended.set()
        heart.join()
        self._status = self._status.model_copy(update=outcome | {"phase": None, "fraction": None})
        with suppress(ServiceError):  # its silence will say that it has failed
            self._write()

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(ServiceError):
                self._is_cancelled = bool(self._metadata.get(_CANCELLED, self.id))
                self._write()

    def _write(self) -> None:
        self._metadata.put(_STATES, {self.id: _State(written=time.time(), status=self._status).model_dump_json()})
