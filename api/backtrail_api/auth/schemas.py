"""The JSON of sign-in, accounts, tokens and the audit trail."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from backtrail_api.fields import NAME, Body, Line
from backtrail_query.schemas import absent

Role = Literal["viewer", "analyst", "admin"]
Scope = Literal["sensor", "viewer", "analyst", "admin"]
Name = Annotated[str, Field(pattern=NAME, max_length=100)]
Password = Annotated[str, Field(min_length=12, max_length=1000)]


class PasswordSignIn(Body):
    username: Line
    password: str = Field(max_length=1000)


class TokenSignIn(Body):
    token: str = Field(min_length=1)


class SessionView(BaseModel):
    name: str
    role: Scope
    has_password: bool = Field(description="A local account, whose password its owner can change")
    token: str | None = absent("The id of the API token that opened the session")


class SignInMethods(BaseModel):
    password: bool = Field(description="There is at least one local account")
    oidc: str | None = Field(description="Where single sign-on starts; add ?next=PATH")


class PasswordChange(Body):
    current: str = Field(max_length=1000)
    new: Password


class People(BaseModel):
    names: list[str]


class NewAccount(Body):
    name: Name
    role: Role
    password: Password


class AccountChange(Body):
    role: Role | None = None
    password: Password | None = None
    disabled: bool | None = None


class AccountView(BaseModel):
    name: str
    role: Role
    source: Literal["local", "oidc"]
    disabled: bool
    created: str
    last_sign_in: str | None


class AccountList(BaseModel):
    accounts: list[AccountView]


class NewToken(Body):
    name: Name
    scope: Scope = Field(description="A role, or `sensor`, which can only post alerts and read their results")
    days: int | None = Field(None, ge=1, le=3650, description="Until it expires; never, if left out")


class TokenView(BaseModel):
    id: str
    name: str
    scope: Scope
    created: str
    created_by: str
    expires: str | None
    last_used: str | None = Field(description="To within a minute")
    revoked: bool


class IssuedToken(TokenView):
    token: str = Field(description="Shown only this once")


class TokenList(BaseModel):
    tokens: list[TokenView]


class AuditEntry(BaseModel):
    id: int
    time: str
    actor: str
    address: str
    action: str = Field(description="The route's operation id")
    target: str = Field(description="The path and query, or what a change was about")
    allowed: bool
    failure: int | None = absent("The HTTP status of a request that was allowed and then failed")


class AuditFilters(BaseModel):
    """The values that the audit trail's filters can take."""

    actors: list[str]
    actions: list[str]


class AuditList(BaseModel):
    entries: list[AuditEntry]
    next_cursor: str | None = absent()
