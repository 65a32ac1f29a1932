"""What the server tells collectors: rules for groups of hosts, and orders to look closer at a process."""

from backtrail_api.settings import Settings
from backtrail_graph.errors import ConflictError
from backtrail_ingest.kafka.control import Control, signing_key
from backtrail_ingest.kafka.settings import KafkaSettings


def control_of(settings: Settings) -> Control:
    if not (settings.kafka and settings.control_key):
        raise ConflictError("commands reach collectors only once BACKTRAIL_KAFKA and BACKTRAIL_CONTROL_KEY are set")
    return Control(KafkaSettings(settings.kafka), signing_key(settings.control_key.get_secret_value()))
