"""The JSON of cases and their evidence."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from backtrail_api.alerts.schemas import AlertSummary
from backtrail_api.fields import LOCAL_LINK, Body, Line, Moment, Prose, Serial
from backtrail_graph.model.types import Direction
from backtrail_query.aftermath import Aftermath
from backtrail_query.alerts.model import Severity
from backtrail_query.schemas import NodeView, TraceView, absent
from backtrail_query.sources import SourceFileView, SourceView

CaseStatus = Literal["open", "contained", "closed"]
Verdict = Literal["undecided", "malicious", "benign", "false_positive", "inconclusive"]
Mark = Literal["malicious", "benign"]
Ids = Annotated[list[Line], Field(max_length=5000)]


class CaseChange(Body):
    """A field that is left out stays as it is. Answers 409 only if someone else has changed one of these fields."""

    version: Serial = Field(description="The version on which the change is based")
    title: Line | None = None
    owner: Line | None = Field(None, description="Null for nobody")
    status: CaseStatus | None = None
    verdict: Verdict | None = None
    severity: Severity | None = None
    summary: Prose | None = None
    root_cause: Prose | None = None
    impact: Prose | None = None
    actions: Prose | None = None
    questions: Prose | None = None


class AlertIds(Body):
    alerts: Ids


class NewNote(Body):
    text: Prose = Field(min_length=1)
    at: Moment | None = Field(None, description="With a time, the note is a manual entry in the timeline")
    host: Line | None = None


class NoteChange(NewNote):
    version: Serial


class NoteView(BaseModel):
    id: int
    version: int
    author: str
    created: str
    text: str
    at: str | None
    host: str | None


class TraceQuery(Body):
    """The parameters of GET /trace."""

    select: Prose
    direction: Direction = Direction.BACKWARD
    at: Line | None = None
    host: Line | None = None
    all: bool = False
    since: Line | None = None
    until: Line | None = None
    depth: int | None = Field(None, ge=0, le=1_000_000)
    exclude: Ids = Field(default=[])
    entries: int = Field(1, ge=0, le=20)
    every: bool | None = None


class Snapshot(Body):
    """A trace, and what the analyst did to it."""

    query: TraceQuery
    title: Line | None = None
    added: Ids = Field([], description="Ids of nodes on screen; those that the trace lacks are added with their flows")
    hidden: Ids = Field(default=[])
    marks: dict[Line, Mark] = Field({}, max_length=5000)
    link: Prose | None = Field(None, pattern=LOCAL_LINK, description="The UI's path and query for this view")


class NewCase(Body):
    title: Line | None = Field(None, description="The first alert's rule, if left out")
    alerts: Ids = Field(default=[])
    evidence: Snapshot | None = Field(default=None, description="A trace to freeze; if that fails, no case is opened")


class EvidenceSummary(BaseModel):
    id: int
    title: str
    author: str
    frozen: str
    link: str | None
    node_count: int
    sha256: str = Field(description="Of the file that GET …/evidence/{id}/file serves")


class Frozen(BaseModel):
    """The stored and hashed content of a piece of evidence."""

    snapshot: Snapshot
    trace: TraceView
    sources: list[SourceView] = Field(default=[], description="The original lines of the flows that came from logs")
    source_files: list[SourceFileView] = []
    aftermath: Aftermath | None = absent("What the report lists; older evidence has none")


class EvidenceView(Frozen, EvidenceSummary):
    pass


class Comparison(BaseModel):
    """The same question, asked of today's graph."""

    trace: TraceView
    appeared: list[NodeView]
    disappeared: list[NodeView] = Field(description="No longer in the answer")
    cleaned: list[NodeView] = Field(description="Files that have since been deleted and processes that have ended")
    remaining: list[NodeView] = Field(description="Files left behind and processes alive, by today's impact")


class CaseSummary(BaseModel):
    id: int
    version: int
    title: str
    owner: str | None
    status: CaseStatus
    verdict: Verdict
    severity: Severity
    techniques: list[str]
    created: str
    created_by: str
    updated: str


class CaseView(CaseSummary):
    summary: str
    root_cause: str
    impact: str
    actions: str
    questions: str
    alerts: list[AlertSummary] = Field(description="Of a storm, the first alert stands for the rest")
    notes: list[NoteView]
    evidence: list[EvidenceSummary]


class CaseList(BaseModel):
    cases: list[CaseSummary]
    next_cursor: str | None = absent()
