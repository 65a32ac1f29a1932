"""The JSON of alerts and webhooks."""

from typing import Literal, Self

from pydantic import BaseModel, Field, HttpUrl, model_validator

from backtrail_api.fields import Body, Line
from backtrail_query.alerts.model import Severity
from backtrail_query.alerts.schemas import MatchView
from backtrail_query.schemas import EntryPointView, ImpactView, NodeView, OmittedView, absent

Status = Literal["new", "investigating", "closed"]
CloseReason = Literal["resolved", "false_positive", "benign", "duplicate"]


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
    close_reason: CloseReason | None = absent()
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
    total_is_partial: bool | None = absent("Only with `count_all=false`: there may be more than `total`")
    next_cursor: str | None = absent()


class AlertFilters(BaseModel):
    """The values that the queue's filters can take."""

    sensors: list[str]
    hosts: list[str]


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
    close_reason: CloseReason | None = Field(default=None, description="Only together with the status `closed`")
    owner: Line | None = Field(default=None, description="Null for nobody")

    @model_validator(mode="after")
    def _reason_is_for_closing(self) -> Self:
        if self.close_reason and self.status != "closed":
            raise ValueError("a close_reason needs the status closed")
        return self


class BulkTriage(Triage):
    newest: Line = Field(description="The id of the newest alert that was seen. Storms that began later are left alone")


class Triaged(BaseModel):
    count: int = Field(description="How many rows of the queue were changed")


class Choice(Body):
    node: Line = Field(description="The id of one of the match's candidates")


class NewWebhook(Body):
    url: HttpUrl


class AttemptView(BaseModel):
    time: str
    delivery: str = Field(description="The `webhook-id` header, which retries share")
    event: str
    error: str | None = Field(description="Null if the receiver took it")


class WebhookView(BaseModel):
    id: str
    url: str
    created: str
    waiting: int = Field(description="Deliveries that are still to be made or retried")
    failed: int = Field(description="Deliveries that were given up")
    last_error: str | None
    attempts: list[AttemptView] = Field(description="The last few, newest first")


class IssuedWebhook(WebhookView):
    secret: str = Field(description="The signing key; shown only this once")


class WebhookList(BaseModel):
    webhooks: list[WebhookView]
