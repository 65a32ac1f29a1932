"""Holds the settings for Kafka. Each is an environment variable, such as BACKTRAIL_KAFKA_SASL_USERNAME."""

from typing import Any, Literal, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from pydantic import FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from backtrail_graph.errors import BadInputError, UnreachableError

MAX_MESSAGE = 2**21
"""Room for the largest message that a broker takes by default, with a dead letter's headers."""

_ADVICE = {
    KafkaError._AUTHENTICATION: "check BACKTRAIL_KAFKA_SASL_MECHANISM, _USERNAME and _PASSWORD",
    KafkaError._SSL: "check BACKTRAIL_KAFKA_TLS_CA_FILE, and that the broker's certificate holds this name",
}


class KafkaSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BACKTRAIL_KAFKA_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    brokers: str
    prefix: str = "backtrail"
    """What the names of topics and consumer groups begin with."""
    tls_enabled: bool = False
    """Whether to use TLS."""
    tls_ca_file: FilePath | None = None
    """The authorities to trust, in place of the system's."""
    tls_certificate_file: FilePath | None = None
    """A client certificate."""
    tls_key_file: FilePath | None = None
    """That certificate's key."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    """`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."""
    sasl_username: str | None = None
    """The SASL user."""
    sasl_password: SecretStr | None = None
    """That user's password."""

    def __init__(self, brokers: str, **values: Any) -> None:
        try:
            super().__init__(brokers=brokers, **values)
        except ValidationError as error:
            fault = error.errors()[0]
            where = f"BACKTRAIL_KAFKA_{str(fault['loc'][0]).upper()}: " if fault["loc"] else ""
            raise BadInputError(where + fault["msg"].removeprefix("Value error, ")) from None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({bool(self.sasl_mechanism), bool(self.sasl_username), bool(self.sasl_password)}) > 1:
            raise ValueError("set all of BACKTRAIL_KAFKA_SASL_MECHANISM, _USERNAME and _PASSWORD, or none")
        if bool(self.tls_certificate_file) != bool(self.tls_key_file):
            raise ValueError("set both BACKTRAIL_KAFKA_TLS_CERTIFICATE_FILE and _KEY_FILE, or neither")
        if not self.tls_enabled and (self.tls_ca_file or self.tls_certificate_file):
            raise ValueError("TLS files are named, but BACKTRAIL_KAFKA_TLS_ENABLED is not true")
        return self

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def group(self, name: str) -> str:
        return f"{self.prefix}-{name}"

    def client(self) -> dict[str, Any]:
        """Returns the properties that every librdkafka client needs."""
        transport = "ssl" if self.tls_enabled else "plaintext"
        properties = {
            "bootstrap.servers": self.brokers,
            "client.id": "backtrail",
            "log_level": 0,
            "reconnect.backoff.max.ms": 2000,
            "socket.keepalive.enable": True,
            "allow.auto.create.topics": False,
            "security.protocol": f"sasl_{transport}" if self.sasl_mechanism else transport,
            "ssl.ca.location": self.tls_ca_file,
            "ssl.certificate.location": self.tls_certificate_file,
            "ssl.key.location": self.tls_key_file,
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.sasl_username,
            "sasl.password": self.sasl_password and self.sasl_password.get_secret_value(),
        }
        return {name: value for name, value in properties.items() if value is not None}

    def producer(self) -> Producer:
        return Producer(self.client() | {"acks": "all", "message.max.bytes": MAX_MESSAGE, "message.timeout.ms": 10_000})

    def consumer(self, group: str, extra: dict[str, Any] | None = None) -> Consumer:
        """Returns a consumer that commits only the offsets passed to its `store_offsets`."""
        properties = {
            "group.id": self.group(group),
            "auto.offset.reset": "earliest",
            "enable.auto.offset.store": False,
            "auto.commit.interval.ms": 1000,
            "partition.assignment.strategy": "cooperative-sticky",
            # A thread of librdkafka's sends the heartbeats, so a slow store does not look like a dead worker.
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 1000,
        }
        return Consumer(self.client() | properties | (extra or {}))

    def failure(self, error: KafkaException | KafkaError) -> UnreachableError:
        cause: KafkaError = error.args[0] if isinstance(error, KafkaException) else error
        advice = f"; {_ADVICE[cause.code()]}" if cause.code() in _ADVICE else ""
        return UnreachableError(f"cannot use Kafka at {self.brokers}: {cause.str()}{advice}")
