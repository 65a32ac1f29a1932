"""One Kafka broker that is its own controller."""

import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tools.services.server import Server, class_path, free_port


class Kafka(Server):
    def __init__(self, folder: Path, extra: Mapping[str, str] | None = None) -> None:
        """Configures the broker. `extra` overrides settings, and may name the listeners {plain} and {controller}."""
        super().__init__(folder)
        self.address = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": "{plain},{controller}",
            "advertised.listeners": "{plain}",
            "log.dirs": str(folder / "data"),
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            **(extra or {}),
        }
        text = "".join(f"{key}={value}\n" for key, value in settings.items())
        text = text.replace("{plain}", f"PLAINTEXT://{self.address}").replace(
            "{controller}", f"CONTROLLER://{controller}"
        )
        self._config = folder / "server.properties"
        self._config.write_text(text)
        self._java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", class_path("kafka")]
        storage = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:22], "-c", str(self._config)]
        subprocess.run([*self._java, *storage], check=True, capture_output=True)

    def command(self) -> Sequence[str]:
        return [*self._java, "kafka.Kafka", str(self._config)]

    def answers(self) -> bool:
        try:
            return bool(AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=1).brokers)
        except KafkaException:
            return False
