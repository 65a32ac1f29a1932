"""The report of an import: what was read, what was skipped and why, and what the logs cannot show."""

from dataclasses import dataclass, field

import msgspec

from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.model.blind_spots import with_sources
from backtrail_graph.model.types import TIME_MAX

REPORTS = "import reports"
"""The namespace that holds the report of each dataset's latest import."""

_EXAMPLES = 5
_MOST_REASONS = 50
_MOST_WARNINGS = 200


@dataclass
class Skipped:
    reason: str
    count: int = 0
    examples: list[str] = field(default_factory=list)  # as FILE:LINE


@dataclass
class Report:
    files: int = 0
    earlier_files: int = 0  # of the same hosts, which were replayed with these
    lines: int = 0
    events: int = 0
    flows: int = 0
    alerts: int = 0  # that were passed on as if a sensor had posted them
    lost: int = 0  # events that the source says, or its serials show, are missing
    batches: int = 0
    new_batches: int = 0
    rejected: int = 0  # batches that failed the check of their seals
    first: int = TIME_MAX
    last: int = 0
    formats: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    blind: dict[str, list[str]] = field(default_factory=dict)  # the kinds of log that have each blind spot
    warnings: list[str] = field(default_factory=list)

    @property
    def blind_spots(self) -> list[str]:
        return [with_sources(note, sources) for note, sources in self.blind.items()]

    def skip(self, reason: str, where: str) -> None:
        skipped = self.skipped.get(reason) or self._skipped(reason)
        skipped.count += 1
        if len(skipped.examples) < _EXAMPLES:
            skipped.examples.append(where)

    def absorb(self, other: "Report") -> None:
        """Adds what the reading of one file reported."""
        self.files += 1
        self.lines += other.lines
        self.add_skipped(other)
        for title in other.formats:
            add_once(self.formats, title)
        for message in other.warnings:
            self.warn(message)

    def add_skipped(self, other: "Report") -> None:
        for theirs in other.skipped.values():
            skipped = self._skipped(theirs.reason)
            skipped.count += theirs.count
            skipped.examples = (skipped.examples + theirs.examples)[:_EXAMPLES]

    def _skipped(self, reason: str) -> Skipped:
        if reason not in self.skipped and len(self.skipped) >= _MOST_REASONS:
            reason = "other faults"
        return self.skipped.setdefault(reason, Skipped(reason))

    def warn(self, message: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            add_once(self.warnings, message)


def add_once(items: list[str], item: str) -> None:
    if item not in items:
        items.append(item)


def save_report(metadata: MetadataStore, dataset: str, report: Report) -> None:
    metadata.put(REPORTS, {dataset: msgspec.json.encode(report).decode()})


def load_report(metadata: MetadataStore, dataset: str) -> Report | None:
    body = metadata.get(REPORTS, dataset)
    return msgspec.json.decode(body, type=Report) if body else None
