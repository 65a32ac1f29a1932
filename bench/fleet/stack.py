"""Runs Kafka, Neo4j and ingest workers on this machine, and measures the resources that they use."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.store import Store
from backtrail_graph.stores import open_store
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import administering, busy_workers, create_topics
from tools.services.kafka import Kafka
from tools.services.neo4j import Neo4j


@dataclass
class Stack:
    broker: Kafka
    neo4j: Neo4j
    kafka: KafkaSettings
    store: Store

    @contextmanager
    def workers(self, count: int) -> Iterator[list[int]]:
        """Starts the workers, and yields their process ids once all have their partitions."""
        command = [sys.executable, "-m", "backtrail_cli", "ingest", "--kafka", self.broker.address]
        with ExitStack() as stack, administering(self.kafka) as admin:
            processes = [
                stack.enter_context(subprocess.Popen([*command, "--neo4j", self.neo4j.url])) for _ in range(count)
            ]
            for process in processes:
                stack.callback(process.terminate)
            while busy_workers(self.kafka, admin) < count:
                time.sleep(0.5)
            yield [process.pid for process in processes]

    def frames_stored(self) -> int:
        return sum(span.high - span.low + 1 for run in self.store.runs() for span in run.spans)

    def server_pids(self) -> dict[str, list[int]]:
        """Returns the servers' process ids, found among this process's children by their working folders."""
        children = map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())
        by_folder = {Path(f"/proc/{pid}/cwd").resolve(): pid for pid in children}
        return {"Neo4j": [by_folder[self.neo4j.folder]], "Kafka": [by_folder[self.broker.folder]]}


@contextmanager
def running_stack() -> Iterator[Stack]:
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        with (
            Kafka(folder / "kafka") as broker,
            Neo4j(folder / "neo4j", heap="2g", page_cache="2g") as neo4j,
            open_store(folder, neo4j.url) as store,
        ):
            create_topics(kafka := KafkaSettings(broker.address))
            yield Stack(broker, neo4j, kafka, store)


def cpu_seconds(pids: list[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(it[11]) + int(it[12]) for it in fields) / os.sysconf("SC_CLK_TCK")


def resident_mib(pids: list[int]) -> int:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE") >> 20


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if path.is_file())
