"""The JSON of published rules and of escalations."""

from pydantic import BaseModel, Field

from backtrail_api.fields import Body, Prose
from backtrail_query.schemas import NodeView, absent


class NewRules(Body):
    text: str = Field(description="The YAML document", examples=["level: standard\n"])


class RuleCheck(BaseModel):
    version: str
    level: str
    rules: int = Field(description="How many rules the document holds")


class PublicationView(BaseModel):
    group: str
    version: str | None = absent("Absent if this withdrew the group's rules")
    text: str | None = absent()
    author: str
    published: str
    sent: bool = Field(description="Kafka has it; until then the server keeps trying")


class History(BaseModel):
    publications: list[PublicationView]
    next_cursor: str | None = absent()


class GroupView(BaseModel):
    name: str
    rules: PublicationView | None = absent()
    hosts: int = Field(description="How many hosts say that they are in the group")
    in_force: int = Field(description="How many of them report this version")


class GroupList(BaseModel):
    groups: list[GroupView]
    key: str | None = absent("What collectors need as control.key; absent if this server cannot publish")


class Profile(BaseModel):
    name: str
    title: str
    text: str


class ProfileList(BaseModel):
    profiles: list[Profile]


class NewEscalation(Body):
    select: Prose = Field(description="A process, or the alert, file or connection of one", examples=["pid:412"])
    host: Prose | None = None
    seconds: int = Field(default=300, ge=1, le=86_400)


class Escalation(BaseModel):
    processes: list[NodeView] = Field(description="The process or, if it has ended, what it left running")
    until: str
