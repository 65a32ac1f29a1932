"""Collects the case and evidence from which every export format is written."""

import hashlib
import shlex
import time

from pydantic import BaseModel
from sqlalchemy import select

from backtrail_api.cases import records
from backtrail_api.cases.evidence import load, view
from backtrail_api.cases.schemas import CaseView, EvidenceView, Mark
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_graph.model.times import format_time
from backtrail_query.schemas import ClockOffsetView, EdgeView, ImpactView, NodeView


class ManifestEntry(BaseModel):
    item: str
    sha256: str


class ExportContents(BaseModel):
    title: str
    made: str
    case: CaseView | None
    evidence: list[EvidenceView]
    manifest: list[ManifestEntry]
    masked: bool = False

    def nodes(self) -> dict[str, NodeView]:
        """Returns the nodes of all the evidence by id. Where two copies differ, the later is used."""
        return {node.id: node for frozen in self.evidence for node in frozen.trace.nodes}

    def edges(self) -> list[EdgeView]:
        edges = (edge for frozen in self.evidence for edge in frozen.trace.edges)
        return list({(edge.source, edge.target, edge.op, edge.first, edge.thread): edge for edge in edges}.values())

    def clock_offsets(self) -> dict[str, ClockOffsetView]:
        """Returns the hosts' offsets by name, from the one trace that has the most, so that all have one reference."""
        offsets = max((frozen.trace.clock_offsets for frozen in self.evidence), key=len, default=[])
        return {offset.host: offset for offset in offsets}

    def marks(self) -> dict[str, Mark]:
        return {node: mark for frozen in self.evidence for node, mark in frozen.snapshot.marks.items()}

    def impact(self) -> list[ImpactView]:
        items = (item for frozen in self.evidence for item in frozen.trace.impact)
        marks = self.marks()
        return list({(item.category, item.node): item for item in items if marks.get(item.node) != "benign"}.values())


def contents_of_case(database: Database, case_id: int) -> ExportContents:
    case = records.view(database, case_id)
    evidence = [view(load(database, case_id, frozen.id)) for frozen in case.evidence]
    manifest = [ManifestEntry(item=f"case-{case_id}-evidence-{one.id}.json", sha256=one.sha256) for one in evidence]
    with database.reading() as session:
        for alert in case.alerts:
            raw = session.scalars(select(StoredAlert.raw).filter_by(id=alert.id)).one()
            manifest.append(ManifestEntry(item=f"alert {alert.id}", sha256=hashlib.sha256(raw.encode()).hexdigest()))
    return ExportContents(
        title=case.title, made=format_time(time.time_ns()), case=case, evidence=evidence, manifest=manifest
    )


def contents_of_trace(frozen: EvidenceView) -> ExportContents:
    return ExportContents(title=frozen.title, made=frozen.frozen, case=None, evidence=[frozen], manifest=[])


def description(node: NodeView) -> str:
    """Returns a process's command line, a file's path or a socket's peer."""
    if node.kind == "process":
        return shlex.join(node.argv) if node.argv else node.exe or node.name
    return node.path or (f"{node.name} ({node.dns})" if node.dns else node.name)
