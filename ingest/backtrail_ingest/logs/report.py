"""The report of an import: what was read, what was skipped and why, and what the logs cannot show."""

from dataclasses import dataclass, field

from backtrail_graph.model.types import TIME_MAX

_EXAMPLES = 5
_MOST_REASONS = 50


@dataclass
class Skipped:
    reason: str
    count: int = 0
    examples: list[str] = field(default_factory=list)  # as FILE:LINE


@dataclass
class Report:
    files: int = 0
    lines: int = 0
    events: int = 0
    flows: int = 0
    lost: int = 0  # events that the source says, or its serials show, are missing
    batches: int = 0
    new_batches: int = 0
    rejected: int = 0  # batches that failed the check of their seals
    first: int = TIME_MAX
    last: int = 0
    formats: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    blind: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, where: str) -> None:
        if reason not in self.skipped and len(self.skipped) >= _MOST_REASONS:
            reason = "other faults"
        skipped = self.skipped.setdefault(reason, Skipped(reason))
        skipped.count += 1
        if len(skipped.examples) < _EXAMPLES:
            skipped.examples.append(where)

    def warn(self, message: str) -> None:
        add_once(self.warnings, message)


def add_once(items: list[str], item: str) -> None:
    if item not in items:
        items.append(item)
