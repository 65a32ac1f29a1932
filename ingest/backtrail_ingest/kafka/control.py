"""Signs and sends what collectors read on the control topic. docs/reference/rules.md has the format."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from nacl.signing import SigningKey

from backtrail_graph.errors import BadInputError
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import CONTROL, create_topics, send


class Command(NamedTuple):
    """A message to the collectors. Its times are nanoseconds since the epoch."""

    name: str
    issued: int
    expires: int
    headers: dict[str, str | int]
    body: str = ""

    def signed(self, key: SigningKey) -> bytes:
        headers = {"command": self.name, "issued": self.issued, "expires": self.expires} | self.headers
        lines = "".join(f"{name}: {value}\n" for name, value in headers.items())
        return bytes(key.sign(f"backtrail-control 1\n{lines}\n{self.body}".encode()))


def signing_key(secret: str) -> SigningKey:
    if not re.fullmatch("[0-9a-fA-F]{64}", secret):
        raise BadInputError("BACKTRAIL_CONTROL_KEY must be 64 hex digits; `backtrail rules key --new` makes one")
    return SigningKey(bytes.fromhex(secret))


def public_key(key: SigningKey) -> str:
    return key.verify_key.encode().hex()


class Control:
    def __init__(self, kafka: KafkaSettings, key: SigningKey) -> None:
        self._kafka = kafka
        self._key = key

    def reach(self) -> None:
        """Checks that Kafka answers and has the control topic, and raises an error with the cause otherwise."""
        create_topics(self._kafka)

    def send(self, commands: Iterable[Command]) -> None:
        send(self._kafka, self._kafka.producer(), CONTROL, [(None, it.signed(self._key), {}) for it in commands])
