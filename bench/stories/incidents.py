"""Holds the incidents that an import finds, with no indicator given, against the truth."""

import json
from dataclasses import dataclass
from pathlib import Path

from backtrail_query.incidents.schemas import IncidentList, IncidentSummary
from bench.stories.evidence import Evidence
from bench.stories.product import Product
from bench.stories.runs import Run, Source

LOUD = ("high", "critical")


@dataclass(frozen=True)
class Finding:
    run: Run
    source: Source
    incidents: list[IncidentSummary]  # best first
    ranks: list[int]  # of those that hold a part of the intrusion, from 1

    @property
    def is_loud(self) -> bool:
        return any(self.incidents[rank - 1].severity in LOUD for rank in self.ranks)

    @property
    def false_alarms(self) -> list[IncidentSummary]:
        return [it for rank, it in enumerate(self.incidents, 1) if rank not in self.ranks and it.severity in LOUD]


def finding(run: Run, source: Source, evidence: Evidence, product: Product) -> Finding:
    """An incident holds a part of the intrusion if a detection is about the intruder's process, file or address."""
    incidents = IncidentList.model_validate_json(product.run("incidents", "--json")).incidents
    addresses = {run.truth.roles[role].remote_ip for trace in run.truth.traces for role in trace.entry}

    def is_intrusion(incident: IncidentSummary) -> bool:
        targets = product.nodes({detection.target for detection in incident.detections if detection.target})
        return any(evidence.is_intruders(detection.node) for detection in incident.detections) or any(
            target.remote.ip in addresses if target.remote else evidence.is_leftover(target) for target in targets
        )

    return Finding(run, source, incidents, [rank for rank, it in enumerate(incidents, 1) if is_intrusion(it)])


def add_sigma(product: Product, rules: Path, *, alone: bool) -> None:
    if alone:
        for rule in json.loads(product.run("detections", "list", "--json"))["rules"]:
            product.run("detections", "remove", rule["name"])
    product.run("detections", "add", rules)
