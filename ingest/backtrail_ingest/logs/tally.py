"""Counts what the batches of an import hold, on their way to the store or to Kafka."""

from collections import Counter

from backtrail_ingest.logs.report import Report, add_once
from backtrail_ingest.stream.events import Batch, Flow

Spans = dict[str, tuple[int, int]]
"""The first and last time that changed, by the id of the host."""


class Tally:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.spans: Spans = {}
        self.flows_by_label: Counter[str] = Counter()
        self.host_ids: dict[str, str] = {}  # by the name in lower case

    def add(self, batch: Batch) -> None:
        report, envelope = self.report, batch.envelope
        origins = [event.origin or "" for event in batch.events if type(event) is Flow]
        report.flows += len(origins)
        self.flows_by_label.update([origin.rpartition(":")[0] for origin in origins])
        if envelope.until:  # a shell's history may have no times
            report.first = min(report.first, (envelope.base or envelope.until) + envelope.utc_offset)
            report.last = max(report.last, envelope.until + envelope.utc_offset)
        name = envelope.name.decode(errors="replace")
        if name.lower() not in self.host_ids:
            self.host_ids[name.lower()] = envelope.host.hex()
            report.hosts.append(name)
        self.widen(envelope.host.hex(), envelope.base, envelope.until)
        for note in envelope.blind:
            add_once(report.blind.setdefault(note, []), envelope.source)
        report.lost += sum(loss.count for loss in envelope.lost)

    def widen(self, host: str, first: int, last: int) -> None:
        known_first, known_last = self.spans.get(host, (first, last))
        self.spans[host] = min(first, known_first), max(last, known_last)
