"""Kafka brokers that are their own controllers: one alone, or a cluster."""

import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tools.services.server import Server, class_path, free_port


def _new_cluster_id() -> str:
    return uuid.uuid4().hex[:22]


class Kafka(Server):
    def __init__(self, folder: Path, extra: Mapping[str, str] | None = None, cluster_id: str = "") -> None:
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
        storage = ["kafka.tools.StorageTool", "format", "-t", cluster_id or _new_cluster_id(), "-c", str(self._config)]
        subprocess.run([*self._java, *storage], check=True, capture_output=True)

    def command(self) -> Sequence[str]:
        return [*self._java, "kafka.Kafka", str(self._config)]

    def answers(self) -> bool:
        try:
            return bool(AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=1).brokers)
        except KafkaException:
            return False


@contextmanager
def kafka_cluster(folder: Path, size: int = 3) -> Iterator[dict[int, Kafka]]:
    """Runs brokers with Kafka's own defaults for replicas, and yields them by id."""
    controllers = {number: f"127.0.0.1:{free_port()}" for number in range(1, size + 1)}
    shared = {
        "controller.quorum.voters": ",".join(f"{number}@{address}" for number, address in controllers.items()),
        "offsets.topic.replication.factor": str(min(size, 3)),
    }
    cluster_id, brokers = _new_cluster_id(), {}
    for number, address in controllers.items():
        own = {"node.id": str(number), "listeners": f"{{plain}},CONTROLLER://{address}"}
        brokers[number] = Kafka(folder / str(number), shared | own, cluster_id)
    with ExitStack() as stack:
        for broker in brokers.values():
            stack.callback(broker.stop)
        with ThreadPoolExecutor(size) as pool:  # none answers until most are there
            list(pool.map(Kafka.start, brokers.values()))
        yield brokers
