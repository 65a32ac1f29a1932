"""The detection rules in force, and a trial of others, as public JSON."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from backtrail_detect.incidents.scoring import Sighting
from backtrail_detect.model import Severity
from backtrail_detect.review import try_rules
from backtrail_detect.rules import catalog
from backtrail_detect.rules.conditions import Rule
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents.schemas import DetectionView
from backtrail_query.incidents.service import detection_view
from backtrail_query.schemas import absent


class RuleView(BaseModel):
    name: str
    title: str
    severity: Severity
    tactic: str | None = absent()
    techniques: list[str]
    author: str | None = absent()
    source: str = Field(description="built-in, or the file from which it was added")
    sigma_id: str | None = absent()


class RuleList(BaseModel):
    rules: list[RuleView]


class Trial(BaseModel):
    detections: list[DetectionView]


def rule_list(store: Store) -> RuleList:
    return RuleList(
        rules=[
            RuleView(
                name=name,
                title=entry.rule.summary.title,
                severity=entry.rule.summary.severity,
                tactic=entry.rule.summary.tactic or None,
                techniques=list(entry.rule.summary.techniques),
                author=entry.rule.summary.author or None,
                source=entry.source,
                sigma_id=entry.sigma_id or None,
            )
            for name, entry in catalog.entries(store.metadata).items()
        ]
    )


def trial(reader: Reader, rules: Iterable[Rule]) -> Trial:
    found = [
        Sighting(series, it, it.count, 1, it.at)
        for series in try_rules(reader.store, rules)
        for it in series.detections
    ]
    reader.load(it.detection.node for it in found)
    return Trial(detections=[detection_view(reader, it) for it in sorted(found, key=lambda it: it.detection.at)])
