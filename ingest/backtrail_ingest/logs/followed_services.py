"""Stores the records of services in a followed log. They are joined as a whole, so the log is imported repeatedly."""

import time
from dataclasses import replace
from hashlib import file_digest

from backtrail_graph.store import Store
from backtrail_ingest.logs.followed_file import FollowedFile
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.run import Detector, ImportJob

_IMPORT_SECONDS = 5.0  # between two imports of a service's log, at least
_IMPORT_SHARE = 0.1  # of the time, at most


def pause_after(seconds: float) -> float:
    """Returns how long to wait after an import that took this long."""
    return max(_IMPORT_SECONDS, seconds / _IMPORT_SHARE)


class ServiceImports:
    """Imports a followed file's records of services again as it grows, each time in place of the last."""

    def __init__(self, store: Store, dataset: str, options: Options, detect: Detector | None) -> None:
        self._store, self._dataset, self._detect = store, dataset, detect
        self._options = replace(options, services_only=True, strict=False)
        self._due = 0.0
        self._again = False

    def when_due(self, file: FollowedFile, report: Report) -> None:
        """Imports new records, and then once more, for the events of a sensor that were still on their way."""
        if (file.has_new_records or self._again) and time.monotonic() >= self._due:
            self._again = file.has_new_records
            self.now(file, report)

    def now(self, file: FollowedFile, report: Report) -> None:
        source, began = file.copy(), time.monotonic()
        if not source or not source.stream:
            return
        sha256 = file_digest(source.stream, "sha256").hexdigest()  # type: ignore[call-overload]
        source.stream.seek(0)
        job = ImportJob([source], self._options, detect=self._detect, supersedes=file.imported)
        for message in job.into_store(self._store, self._dataset).warnings:
            report.warn(message)
        file.imported, file.has_new_records, ended = sha256, False, time.monotonic()
        self._due = ended + pause_after(ended - began)
