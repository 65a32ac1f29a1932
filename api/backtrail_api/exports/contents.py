"""Collects the case and evidence from which every export format is written."""

import hashlib
import shlex
import time

from pydantic import BaseModel
from sqlalchemy import select

from backtrail_api.cases import records
from backtrail_api.cases.evidence import freeze, load, view
from backtrail_api.cases.schemas import CaseView, EvidenceView, Mark, Snapshot
from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_detect.incidents import narrative
from backtrail_detect.incidents.incident import find_incident
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import Direction
from backtrail_graph.tracking.reader import Reader
from backtrail_query.params import Subject
from backtrail_query.schemas import ClockOffsetView, EdgeView, NodeView


class ManifestEntry(BaseModel):
    item: str
    sha256: str


class ExportContents(BaseModel):
    title: str
    made: str
    case: CaseView | None
    evidence: list[EvidenceView]
    manifest: list[ManifestEntry]
    severity: str | None = None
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


def contents_of_selector(database: Database, reader: Reader, subject: Subject, author: str) -> ExportContents:
    """Traces what the selector names. An incident is traced both ways; for all else, the aftermath goes forward."""
    query = {"select": subject.select, "at": subject.at, "host": subject.host}
    kind, _, incident_id = subject.select.partition(":")
    directions = list(Direction) if kind == "incident" else [Direction.BACKWARD]
    snapshots = (Snapshot.model_validate({"query": query | {"direction": it}}) for it in directions)
    evidence = [view(freeze(database, reader, snapshot, author)) for snapshot in snapshots]
    contents = ExportContents(title="", made=evidence[0].frozen, case=None, evidence=evidence, manifest=[])
    if kind == "incident":
        incident = find_incident(reader.store, incident_id.strip())
        contents.title, contents.severity = narrative.title(incident), incident.severity
    else:
        start = contents.nodes()[evidence[0].trace.start]
        contents.title = f"What led to {start.path or start.name} on {start.host}, and what followed"
    return contents


def description(node: NodeView) -> str:
    """Returns a process's command line, a file's path or a socket's peer."""
    if node.kind == "process":
        return shlex.join(node.argv) if node.argv else node.exe or node.name
    return node.path or (f"{node.name} ({node.dns})" if node.dns else node.name)
