"""The server's settings. Each is an environment variable, such as BACKTRAIL_TOKEN; docs/access.md lists them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from backtrail_api.auth.schemas import Role
from backtrail_graph.errors import BadInputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BACKTRAIL_", env_ignore_empty=True, str_strip_whitespace=True)

    data: Path
    database: SecretStr | None = None
    token: SecretStr | None = None
    public_url: HttpUrl | None = None
    query_seconds: float = 10

    session_hours: PositiveFloat = 12
    requests_per_minute: PositiveInt = 20_000
    alert_posts_per_minute: PositiveInt = 120_000
    sign_ins_per_minute: PositiveInt = 10

    oidc_issuer: HttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_roles: dict[str, Role] = {}

    host_aliases: dict[str, str] = {}
    pending_seconds: PositiveFloat = 600

    kafka: str | None = None
    control_key: SecretStr | None = None
    escalate_from: Literal["info", "low", "medium", "high", "critical", "never"] = "high"
    escalate_seconds: Annotated[int, Field(ge=1, le=86_400)] = 300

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
        """What links begin with."""
        return str(self.public_url or "").rstrip("/")

    @property
    def behind_tls(self) -> bool:
        return self.origin.startswith("https:")
