"""Scores a group of detections from 0 to 1, by their severity, their rarity, and the number and order of tactics."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from backtrail_detect.model import TACTICS, Detection, OriginKind, Series, Severity, short_id

WEIGHTS: dict[Severity, float] = {"info": 0.02, "low": 0.12, "medium": 0.35, "high": 0.7, "critical": 0.9}
"""What one detection of a severity is worth when its like is rare."""

THRESHOLDS: dict[Severity, float] = {"critical": 0.9, "high": 0.6, "medium": 0.3, "low": 0.08, "info": 0}
"""The least score of an incident of each severity."""

ROUTINE_RUNS = 6
"""A detection is routine once its like has occurred in this many separate process trees on its host."""

_KEPT_WHEN_ROUTINE: dict[Severity, float] = {"high": 0.6, "critical": 0.8}  # a beacon repeats too
_LESSER_KEPT_WHEN_ROUTINE = 0.15
_REPEATS_TO_HALVE: dict[Severity, float] = {"high": 6, "critical": 6}
_LESSER_REPEATS_TO_HALVE = 2.5
_KEPT_WHEN_MANAGED = 0.3  # package managers and configuration management add jobs, users and keys all day
_FURTHER_RULE = 0.35  # the share that a second rule of the same tactic adds
_STEP_IN_ORDER = 0.06
# Administrators do most of what intruders do. So detections below high make a high incident only by spanning this many
# tactics, which takes fewer where no person should be at work.
_TACTICS_FOR_HIGH = {OriginKind.SERVER: 3, OriginKind.LOGIN: 6}
_TACTICS_FOR_HIGH_ELSEWHERE = 4
_CEILING_BELOW_HIGH = 0.59


@dataclass(eq=False)
class Sighting:
    """A detection, with what all the stored detections say of it."""

    series: Series
    detection: Detection
    count: int  # how many matches it stands for
    runs: int  # in how many process trees its like has occurred
    first_seen: int  # when its like first occurred
    suppressed: bool = False
    guess: str = ""  # why it is in its group, if no record connects it to the group's gravest part

    @property
    def key(self) -> str:
        return short_id(self.series.rule.name, self.detection.node, self.detection.target)

    @property
    def routine(self) -> bool:
        return self.runs >= ROUTINE_RUNS

    @cached_property
    def weight(self) -> float:
        severity = self.series.rule.severity
        kept = _KEPT_WHEN_ROUTINE.get(severity, _LESSER_KEPT_WHEN_ROUTINE)
        rarity = 1 / (1 + ((self.runs - 1) / _REPEATS_TO_HALVE.get(severity, _LESSER_REPEATS_TO_HALVE)) ** 2)
        managed = _KEPT_WHEN_MANAGED if self.detection.ties.managed and severity not in _KEPT_WHEN_ROUTINE else 1
        return 0 if self.suppressed else WEIGHTS[severity] * (kept + (1 - kept) * rarity) * managed


def score(sightings: Sequence[Sighting]) -> float:
    """Returns the score of a group whose sightings are in order of time. Each rule counts once."""
    best: dict[str, Sighting] = {}
    for sighting in sightings:
        if sighting.weight > best.setdefault(sighting.series.rule.name, sighting).weight:
            best[sighting.series.rule.name] = sighting
    by_tactic: defaultdict[str, list[float]] = defaultdict(list)
    for sighting in sorted(best.values(), key=lambda it: -it.weight):
        weights = by_tactic[sighting.series.rule.tactic]
        weights.append(sighting.weight * (_FURTHER_RULE if weights else 1))
    notable = sorted((it for it in best.values() if it.weight >= THRESHOLDS["medium"]), key=lambda it: it.detection.at)
    order = _STEP_IN_ORDER * max(_steps_in_order(notable) - 1, 0)
    total = _either([order, *(weight for weights in by_tactic.values() for weight in weights)])
    return round(total if _may_be_high(notable) else _kept_below_high(total), 3)


def opening(sightings: Sequence[Sighting]) -> Sighting:
    """Returns the detection that shows best how a group began: the first that is not routine or slight.

    A hop is slight, but one from another host shows where the intruder was before.
    """
    least = min(max(it.weight for it in sightings), THRESHOLDS["medium"])
    first = next(it for it in sightings if it.weight >= least)
    hops = (it for it in sightings[: sightings.index(first)] if it.series.rule.tactic == "lateral-movement")
    return next((it for it in hops if it.series.host != first.series.host and not it.routine), first)


def severity_of(total: float) -> Severity:
    return next(severity for severity, least in THRESHOLDS.items() if total >= least)


def _either(chances: Iterable[float]) -> float:
    return 1 - prod(1 - chance for chance in chances)


def _steps_in_order(sightings: Iterable[Sighting]) -> int:
    """Returns the length of the longest run of tactics that follow each other as an intrusion's do."""
    ends: list[int] = []
    for stage in (TACTICS.index(tactic) for it in sightings if (tactic := it.series.rule.tactic)):
        place = bisect_left(ends, stage)
        ends[place : place + 1] = [stage]
    return len(ends)


def _may_be_high(notable: Sequence[Sighting]) -> bool:
    # One act that fits several rules is still one step.
    steps = min(len({it.series.rule.tactic for it in notable}), len({it.detection.node for it in notable}))
    return any(
        it.weight >= THRESHOLDS["high"] - _STEP_IN_ORDER
        or steps >= _TACTICS_FOR_HIGH.get(it.detection.ties.origin, _TACTICS_FOR_HIGH_ELSEWHERE)
        for it in notable
    )


def _kept_below_high(total: float) -> float:
    """Squeezes the scores above one medium detection's under the ceiling, and keeps their order."""
    medium = WEIGHTS["medium"]
    return min(total, medium + (total - medium) * (_CEILING_BELOW_HIGH - medium) / (1 - medium))
