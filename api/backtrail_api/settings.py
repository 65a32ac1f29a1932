"""The server's settings. Each is an environment variable, such as BACKTRAIL_TOKEN."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from backtrail_api.auth.schemas import Role
from backtrail_graph.errors import BadInputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BACKTRAIL_", env_ignore_empty=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    data: Path
    database: SecretStr | None = None
    """PostgreSQL for alerts, cases and accounts, as `postgresql://USER:PASSWORD@HOST/NAME` with any of libpq's
    parameters, such as `?sslmode=verify-full`. Without it they are in SQLite, in the data folder."""
    token: SecretStr | None = None
    """An admin's token, of at least 16 characters that repeat no pattern. Changing it ends its sessions."""
    public_url: HttpUrl | None = None
    """What links begin with, in place of the listening address. With `https`, cookies are `Secure`."""
    query_seconds: float = 10
    """After this long, a question answers with what it has found."""
    archive: str | None = None
    """The folder or `s3://BUCKET/PREFIX` in which traces may go on past the end of retention. It is only read."""

    session_hours: PositiveFloat = 12
    """How long a sign-in lasts."""
    requests_per_minute: PositiveInt = 20_000
    """The limit for each caller."""
    alert_posts_per_minute: PositiveInt = 120_000
    """The limit for each caller."""
    sign_ins_per_minute: PositiveInt = 10
    """The limit of failed attempts for one account, and of wrong tokens from one address. One address may try five
    times as many passwords."""

    oidc_issuer: HttpUrl | None = None
    """The OpenID Connect provider, for single sign-on."""
    oidc_client_id: str | None = None
    """The id of the client that is registered at the provider."""
    oidc_client_secret: SecretStr | None = None
    """That client's secret."""
    oidc_scopes: str = "openid profile email"
    """The scopes to ask for. Add `groups` if the provider wants it."""
    oidc_groups_claim: str = "groups"
    """The claim, in the ID token or the user info, that lists a person's groups."""
    oidc_roles: dict[str, Role] = {}
    """The role of each group, as JSON such as `{"soc": "analyst"}`. The group `*` is everyone."""

    host_aliases: dict[str, str] = {}
    """The hosts behind the names that sensors use, as JSON such as `{"sensor-name": "host-name"}`."""
    pending_seconds: PositiveFloat = 600
    """How long an alert waits for its events before it becomes `unmatched`."""

    kafka: str | None = None
    """The brokers through which rules and escalations reach collectors."""
    control_key: SecretStr | None = None
    """The secret half of the key that signs rules and escalations."""
    escalate_from: Literal["info", "low", "medium", "high", "critical", "never"] = "high"
    """The least severity at which a sensor's alert has its process recorded in full, or `never`."""
    escalate_seconds: Annotated[int, Field(ge=1, le=86_400)] = 300
    """How long such an escalation lasts."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            where = f"BACKTRAIL_{str(fault['loc'][0]).upper()}: " if fault["loc"] else ""
            raise BadInputError(where + fault["msg"].removeprefix("Value error, ")) from None
        except SettingsError as error:
            raise BadInputError(f'{error}; write it as JSON, like {{"name": "value"}}') from None

    @model_validator(mode="after")
    def _oidc_is_complete(self) -> Self:
        needed = ("oidc_client_id", "oidc_client_secret", "oidc_roles")
        if self.oidc_issuer and (missing := [name for name in needed if not getattr(self, name)]):
            raise ValueError(f"BACKTRAIL_OIDC_ISSUER also needs BACKTRAIL_{missing[0].upper()}")
        return self

    @property
    def origin(self) -> str:
        """Returns the text with which links to this server begin."""
        return str(self.public_url or "").rstrip("/")

    @property
    def behind_tls(self) -> bool:
        return self.origin.startswith("https:")
