"""The public JSON of incidents and suppressions."""

from pydantic import BaseModel, Field

from backtrail_detect.incidents.triage import Status, Verdict
from backtrail_detect.model import Severity
from backtrail_query.schemas import ClockOffsetView, EntryPointView, ImpactView, NodeView, Subgraph, absent


class IncidentQuery(BaseModel):
    host: str | None = Field(default=None, description="A host's name or id")
    since: str | None = Field(default=None, description="Leave out those that ended before this RFC 3339 time")
    until: str | None = Field(default=None, description="Leave out those that began after this time")
    status: list[Status] = Field(default=[], description="By default, all but the closed")
    limit: int = Field(default=100, ge=1, le=1000)


class DetectionView(BaseModel):
    rule: str
    title: str
    author: str | None = absent("Only for a rule that names one")
    severity: Severity
    at: str
    tactic: str | None = absent("An ATT&CK tactic, such as privilege-escalation")
    techniques: list[str] = Field(description="ATT&CK ids")
    reason: str
    node: NodeView = Field(description="The process that acted, or the child where one was started")
    target: str | None = absent("The id of the file, socket or process that it acted on")
    count: int = Field(description="How many matches it stands for")
    routine: bool | None = absent("Its like is usual on this host")
    suppressed: bool | None = absent("A suppression makes it count for nothing")
    from_command: bool | None = absent("Its event is inferred from a command line")
    attempted: bool | None = absent("No record confirms that the inferred event took effect")
    guess: str | None = absent("Why it is in the incident, if no record connects it to the gravest part")


class IncidentSummary(BaseModel):
    id: str
    title: str
    score: float = Field(description="From 0 to 1")
    severity: Severity
    hosts: list[str]
    first: str
    last: str
    tactics: list[str]
    entry_points: list[EntryPointView] = Field(description="Best first")
    detections: list[DetectionView] = Field(description="In order of time; of very many, the weightiest")
    count: int = Field(description="How many matches it holds in all")
    status: Status
    owner: str | None
    case: int | None
    verdict: Verdict | None = absent()
    closing_reason: str | None = absent()
    reopened: bool | None = absent("It was closed, and has gained a detection since")


class SentenceView(BaseModel):
    text: str
    at: str
    nodes: list[str] = Field(description="The ids of the graph's nodes that the sentence rests on")


class IncidentView(IncidentSummary):
    account: list[SentenceView]
    impact: list[ImpactView]
    graph: Subgraph = Field(description="The causes and the effects of its detections")
    clock_offsets: list[ClockOffsetView] = Field(default=[], description="As a trace gives them")


class IncidentList(BaseModel):
    incidents: list[IncidentSummary] = Field(description="Best first")
    total: int = Field(description="How many incidents the filters leave")


class SuppressionView(BaseModel):
    id: str
    rule: str
    host: str
    description: str = Field(description="What a detection must have in common with the closed incident's")
    incident: str
    reason: str
    author: str
    created: str


class SuppressionList(BaseModel):
    suppressions: list[SuppressionView]
