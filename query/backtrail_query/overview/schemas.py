"""The public JSON of the overview."""

from pydantic import BaseModel, Field

from backtrail_graph.model.types import Direction
from backtrail_query.incidents.schemas import IncidentSummary
from backtrail_query.schemas import NodeView, absent


class OverviewQuery(BaseModel):
    host: str | None = Field(default=None, description="A host's name or id")
    user: str | None = Field(default=None, description="A name or uid: what ran as this user, or under their login")
    session: str | None = Field(default=None, description="A session's number, or a selector for one of its processes")
    since: str | None = Field(default=None, description="An RFC 3339 time")
    until: str | None = Field(default=None, description="An RFC 3339 time")
    limit: int = Field(default=10, ge=1, le=1000, description="The most rows in each list")


class OverviewRow(BaseModel):
    title: str
    detail: str | None = absent()
    count: int = Field(description="How often it happened. An hour that `since` or `until` cuts may count whole")
    host: str = Field(description="The host on which it last happened")
    hosts: int = Field(description="On how many hosts it happened")
    first: str
    last: str
    selector: str = Field(description="Where its trace starts")
    direction: Direction = Field(description="The more telling way to trace from there")


class ActivityBucket(BaseModel):
    at: str
    programs: int = Field(default=0, description="Programs started")
    connections: int = Field(default=0, description="Connections opened or accepted")
    changes: int = Field(default=0, description="Changes to files")


class ActivityView(BaseModel):
    step_seconds: int
    buckets: list[ActivityBucket]


class Overview(BaseModel):
    first: str | None = absent("When the first activity was; absent if there is none")
    last: str | None = absent()
    incidents: list[IncidentSummary]
    activity: ActivityView
    logins: list[OverviewRow]
    failures: list[OverviewRow] = Field(description="Failed sign-ins, by peer")
    refusals: list[OverviewRow] = Field(description="Opens, execs and changes that a collector's kernel refused")
    privilege_changes: list[OverviewRow] = Field(description="Processes of users other than root that changed user")
    peers: list[OverviewRow] = Field(description="Addresses that are no monitored host's")
    rare_programs: list[OverviewRow]
    rare_pairs: list[OverviewRow] = Field(description="Programs, each with the program that started it")
    new_executables: list[OverviewRow]
    startup_files: list[OverviewRow] = Field(description="Changed files that start programs or let someone in")
    hosts: list[OverviewRow] = Field(description="The title is a value for `host`; the count is of programs started")
    users: list[OverviewRow] = Field(description="The title is a value for `user`")
    sessions: list[OverviewRow] = Field(description="The selector is a value for `session`")
    more: list[str] = Field(description="The lists that `limit` cut short")
    commands: list[NodeView] | None = absent("With `session`: its commands in order, across sudo and SSH hops")
