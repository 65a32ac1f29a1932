"""The JSON of imports and datasets."""

from typing import Literal

from pydantic import BaseModel, Field

from backtrail_graph.model.times import format_time
from backtrail_graph.store import Store
from backtrail_ingest.logs.datasets import datasets
from backtrail_ingest.logs.progress import Phase
from backtrail_ingest.logs.report import Report


class SkippedView(BaseModel):
    reason: str
    count: int
    examples: list[str]


class ImportView(BaseModel):
    dataset: str
    formats: list[str]
    hosts: list[str]
    files: int
    earlier_files: int
    lines: int
    events: int
    flows: int
    alerts: int
    lost: int
    rejected: int
    first: str | None
    last: str | None
    skipped: list[SkippedView]
    blind: list[str]
    warnings: list[str]


class ImportStatus(BaseModel):
    dataset: str
    state: Literal["running", "done", "failed", "cancelled", "incomplete"]
    phase: Phase | None = None
    fraction: float | None = Field(default=None, description="How much of the phase is done, from 0 to 1")
    report: ImportView | None = None
    error: str | None = None


class DatasetView(BaseModel):
    name: str
    hosts: list[str]
    formats: list[str]
    flows: int
    first: str
    last: str
    imported: str
    complete: bool


class DatasetList(BaseModel):
    datasets: list[DatasetView]


def import_view(dataset: str, report: Report) -> ImportView:
    first, last = (format_time(time) if report.last else None for time in (report.first, report.last))
    skipped = [vars(entry) for entry in report.skipped.values()]
    own = {"dataset": dataset, "first": first, "last": last, "skipped": skipped, "blind": report.blind_spots}
    return ImportView.model_validate(vars(report) | own)


def dataset_list(store: Store) -> DatasetList:
    return DatasetList(
        datasets=[
            DatasetView.model_validate(
                vars(dataset) | {key: format_time(getattr(dataset, key)) for key in ("first", "last", "imported")}
            )
            for dataset in datasets(store)
        ]
    )
