"""The JSON of alerts and webhooks."""

from typing import Literal

from pydantic import BaseModel, Field, HttpUrl

from backtrail_api.fields import Body, Line
from backtrail_query.alerts.model import Severity
from backtrail_query.alerts.schemas import MatchView
from backtrail_query.schemas import EntryPointView, ImpactView, NodeView, OmittedView, absent

Status = Literal["new", "investigating", "closed"]


class Explanation(BaseModel):
    entry_points: list[EntryPointView] = []
    impact: list[ImpactView] = []
    nodes: list[NodeView] = Field(default=[], description="The nodes that entry_points and impact name")
    omitted: list[OmittedView] = Field(default=[], description="What the two traces could not see")


class AlertSummary(BaseModel):
    id: str
    sensor: str = Field(description="falco, suricata, zeek, wazuh, backtrail, or the name that the sender gave")
    rule: str
    message: str
    severity: Severity
    time: str
    received: str
    host: str | None = Field(description="The matched node's host, or else the one that the sensor named")
    techniques: list[str] = Field(description="ATT&CK ids")
    status: Status
    owner: str | None
    case: int | None
    storm: str = Field(description="The id of the first alert of its storm")
    count: int = Field(description="On a storm's first alert, how many the storm holds; else 1")
    last_time: str = Field(description="On a storm's first alert, the time of the latest")
    match: MatchView
    link: str = Field(description="Its page in the UI")


class AlertView(Explanation, AlertSummary):
    raw: str = Field(description="The record as the sensor sent it")


class AlertList(BaseModel):
    alerts: list[AlertSummary]
    total: int = Field(description="How many rows the filters leave")
    next_cursor: str | None = absent()


class Receipt(BaseModel):
    id: str
    repeat: bool = Field(description="It was already stored")
    result: AlertView | None = absent("With `wait`, for as many alerts as the time allows")


class Rejection(BaseModel):
    line: int
    detail: str


class Intake(BaseModel):
    alerts: list[Receipt]
    skipped: int = Field(description="Records that are not alerts")
    rejected: list[Rejection]


class Triage(Body):
    """A field that is left out stays as it is. On a storm's first alert, it applies to the whole storm."""

    status: Status | None = None
    owner: Line | None = Field(default=None, description="Null for nobody")


class NewWebhook(Body):
    url: HttpUrl


class WebhookView(BaseModel):
    id: str
    url: str
    created: str
    waiting: int = Field(description="Deliveries that are still to be made or retried")
    failed: int = Field(description="Deliveries that were given up")
    last_error: str | None


class IssuedWebhook(WebhookView):
    secret: str = Field(description="The signing key; shown only this once")


class WebhookList(BaseModel):
    webhooks: list[WebhookView]
