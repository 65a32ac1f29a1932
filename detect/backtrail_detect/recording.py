"""Turns one host's matches into stored detections. A flood is counted, and only its first detections are kept."""

import time
from collections import Counter
from collections.abc import Callable

from backtrail_detect import storage
from backtrail_detect.model import DAY, Detection, RuleSummary, Series, short_id
from backtrail_detect.storage import HostDay
from backtrail_graph.integrity.metadata_store import MetadataStore

MOST_IN_A_SERIES = 40
MOST_FROM_ONE_TREE = 10
MOST_SERIES_OF_A_RULE = 500

_ANY_OTHER = "anything beyond a flood of different matches"


class _Day:
    def __init__(self, stored: list[Series], *, replace: bool) -> None:
        found_by_rules = [series for series in stored if not series.alert]
        self.replaced = found_by_rules if replace else []
        self.series = {} if replace else {series.key: series for series in found_by_rules}
        self.sizes = Counter(series.rule.name for series in self.series.values())
        self.counted_until = {key: max(it.last for it in series.detections) for key, series in self.series.items()}
        self.changed: dict[str, Series] = {}


class Recorder:
    """Adds to the host's stored series. With `replace_from`, a day, it replaces those of that day and later."""

    def __init__(self, metadata: MetadataStore, host: str, replace_from: int | None = None) -> None:
        self._metadata, self._host, self._noted = metadata, host, time.time_ns()
        self._days: dict[int, _Day] = {}
        if replace_from is not None:
            stale = (it for it in storage.revisions(metadata) if it.host == host and it.day >= replace_from)
            self._days = {where.day: _Day(storage.load_series(metadata, where), replace=True) for where in stale}
        # Earlier evidence can change a detection's nodes, but not its time. Its incident keeps its id either way.
        self._former = {
            key: detection
            for day in self._days.values()
            for series in day.replaced
            for detection in series.detections
            for key in (detection.ties.root, f"{series.rule.name}/{detection.at}")
        }

    @property
    def found(self) -> list[Series]:
        """Returns the series that have changed."""
        return [series for day in self._days.values() for series in day.changed.values()]

    def add(self, rule: RuleSummary, description: str, at: int, root: str, make: Callable[[], Detection]) -> None:
        """Notes a match. `make` is called only if the match is kept as a detection, and not merely counted."""
        day = self._day(at // DAY)
        series = self._series(day, rule, description)
        own = [it for it in series.detections if it.ties.root == root]
        if len(own) < MOST_FROM_ONE_TREE and len(series.detections) < MOST_IN_A_SERIES:
            detection = make()
            if all((it.node, it.target) != (detection.node, detection.target) for it in own):
                series.detections.append(self._with_identity(rule, detection))
                day.changed[series.key] = series
        elif at > day.counted_until.get(series.key, -1):  # a batch that is delivered again counts once
            holder = (own or series.detections)[-1]
            holder.count, holder.last = holder.count + 1, max(holder.last, at)
            day.changed[series.key] = series

    def save(self) -> None:
        for number, day in self._days.items():
            gone = [series for series in day.replaced if series.key not in day.changed]
            storage.save_series(self._metadata, HostDay(self._host, number), day.changed.values(), gone)

    def _day(self, number: int) -> _Day:
        if number not in self._days:
            self._days[number] = _Day(storage.load_series(self._metadata, HostDay(self._host, number)), replace=False)
        return self._days[number]

    def _series(self, day: _Day, rule: RuleSummary, description: str) -> Series:
        likeness = short_id(self._host, rule.name, rule.severity, description)
        if likeness not in day.series:
            if day.sizes[rule.name] >= MOST_SERIES_OF_A_RULE and description != _ANY_OTHER:
                return self._series(day, rule, _ANY_OTHER)
            day.sizes[rule.name] += 1
            day.series[likeness] = Series(likeness, self._host, rule, description)
        return day.series[likeness]

    def _with_identity(self, rule: RuleSummary, detection: Detection) -> Detection:
        root = detection.ties.root
        former = self._former.get(root) or self._former.get(f"{rule.name}/{detection.at}")
        detection.seed, detection.noted = (former.seed, former.noted) if former else (short_id(root), self._noted)
        return detection
