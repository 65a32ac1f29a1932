"""Breaks each part in turn while hosts send, then compares the graph with that of an undisturbed run.

FAULT_ROUNDS and FAULT_SEED make the run longer and different; bench/fleet/faults sets them.
"""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
from confluent_kafka import Producer

from backtrail_graph.stores import open_store
from backtrail_ingest.builder import build
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.topics import EVENTS, administering, busy_workers
from backtrail_ingest.stream.frames import encode_frame
from bench.workload import BusyHost
from tests.deploy.containers import Machine
from tests.support.commands import eventually
from tests.support.fleet import Stream, content, flows

ROUNDS, SEED = int(os.environ.get("FAULT_ROUNDS", 1)), int(os.environ.get("FAULT_SEED", 7))
SESSION_SECONDS = 7  # after which Kafka has given a silent worker's partitions away


class Hosts(threading.Thread):
    """Six hosts that, like collectors, keep each frame until Kafka has it."""

    def __init__(self, stream, chance):
        super().__init__(daemon=True)
        self.sent, self.done = [], threading.Event()
        self._chance = chance
        self._topic = stream.kafka.topic(EVENTS)
        patient = {"message.timeout.ms": 0, "max.in.flight.requests.per.connection": 1}
        self._producer = Producer(stream.kafka.client() | patient)

    def run(self):
        sources = [BusyHost(f"host {number}").batches(2**60) for number in range(6)]
        while not self.done.wait(0.1 if len(self.sent) < 6 else 1.5):
            self.burst(sources[len(self.sent) % 6])
        assert self._producer.flush(120) == 0

    def burst(self, source):
        batch = next(source)
        for _ in range(self._chance.choice([1, 1, 2])):
            self._producer.produce(self._topic, encode_frame(batch), batch.envelope.host)
        self.sent.append(batch)


class Workers(ExitStack):
    """Three; the first is on a network of its own, which can be cut."""

    def __init__(self, environment, folder, ports):
        super().__init__()
        self._environment = os.environ | environment
        self._machine = self.enter_context(Machine(folder))
        for port in ports:
            self._machine.admit(port)
        self.processes = {}
        for number in range(3):
            self.start(number)

    def start(self, number):
        command = [*(self._machine.inside if number == 0 else ()), sys.executable, "-m", "backtrail_cli", "ingest"]
        self.processes[number] = self.enter_context(subprocess.Popen(command, env=self._environment))
        self.callback(self.processes[number].kill)

    def restart(self, number, how):
        self.processes[number].send_signal(how)
        assert self.processes[number].wait() in (0, -how)
        self.start(number)

    def freeze(self, number):
        """It wakes with frames in hand that are now another's."""
        self.processes[number].send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS)
        self.processes[number].send_signal(signal.SIGCONT)

    @contextmanager
    def cut_off(self):
        link = [*self._machine.inside, "ip", "link", "set", "lo"]
        subprocess.run([*link, "down"], check=True)
        yield
        subprocess.run([*link, "up"], check=True)


def crash(server):
    server.stop(signal.SIGKILL)
    server.start()


def await_workers(kafka, count):
    with administering(kafka) as admin:
        eventually(lambda: busy_workers(kafka, admin) == count)


def await_a_transaction(server):
    """So that the next fault strikes in the middle of a batch."""
    query = "SHOW TRANSACTIONS YIELD currentQuery AS it WHERE it CONTAINS 'row' AND NOT it STARTS WITH 'SHOW'"
    with server.driver() as driver:
        eventually(lambda: driver.execute_query(query).records)


def test_the_graph_is_that_of_an_undisturbed_run(kafka_server, neo4j_server, neo4j_url, store, tmp_path):
    chance, stream = random.Random(SEED), Stream(kafka_server.address, partitions=6)
    hosts = Hosts(stream, random.Random(SEED))
    ports = kafka_server.port, neo4j_server.port
    with Workers(stream.env | {"BACKTRAIL_NEO4J": neo4j_url}, tmp_path, ports) as workers:

        def cut_and_freeze():
            with workers.cut_off():
                workers.freeze(1)

        faults = [
            lambda: workers.restart(chance.choice([1, 2]), signal.SIGKILL),
            lambda: workers.restart(2, signal.SIGTERM),
            lambda: crash(kafka_server),
            lambda: crash(neo4j_server),
            lambda: stream.send_raw(hosts.sent[0].envelope.host, chance.randbytes(1000)),
            cut_and_freeze,
        ]
        await_workers(stream.kafka, 3)
        hosts.start()
        workers.callback(hosts.done.set)
        for _ in range(ROUNDS):
            for fault in chance.sample(faults, len(faults)):
                await_a_transaction(neo4j_server)
                fault()
                # A worker that starts while a server is down gives up, and its supervisor starts it again.
                for number in [number for number, it in workers.processes.items() if it.poll() == 3]:
                    workers.start(number)
        hosts.done.set()
        hosts.join()

        updates = [build(batch) for batch in hosts.sent]
        store.apply(updates)
        graph = workers.enter_context(open_store(tmp_path, neo4j_url))
        eventually(lambda: flows(graph) == flows(store), 600)
        assert all(process.poll() in (None, 3) for process in workers.processes.values())
        ids = {node.id for update in updates for node in update.nodes}
        # While Neo4j commits, a run can be read before the indexes have the same transaction's nodes and edges.
        undisturbed = content(store, ids)
        eventually(lambda: content(graph, ids) == undisturbed)
        assert {len(run.spans) for run in graph.runs()} == {1}
        eventually(lambda: len({letter.origin for letter in DeadLetters(stream.kafka).waiting()}) == ROUNDS)
    print(f"{len(updates):,} batches and {flows(store):,} flows survived {ROUNDS * len(faults)} faults")


def test_a_full_volume_holds_ingest_up_and_loses_nothing(kafka, tmp_path):
    stream, host = Stream(kafka), BusyHost("web")
    batches = list(host.batches(8_000))
    stream.send(*batches)
    (tmp_path / "volume").mkdir()
    script = 'mount -t tmpfs -o size=24m none volume && head -c 23M /dev/zero >volume/ballast && exec "$@"'
    ingest = [sys.executable, "-m", "backtrail_cli", "ingest", "--data=volume"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *ingest]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | stream.env, stderr=subprocess.PIPE, text=True
    ) as worker:
        inside = ["nsenter", f"--target={worker.pid}", "--user", "--mount", "--preserve-credentials", "--wd"]
        try:
            assert any("disk is full" in line for line in worker.stderr)
            subprocess.run([*inside, "rm", "volume/ballast"], check=True)

            def copied():
                copy = "import sqlite3 as s; s.connect('volume/graph.db').backup(s.connect('graph.db'))"
                subprocess.run([*inside, sys.executable, "-c", copy], check=True)
                with open_store(tmp_path) as store:
                    return flows(store)

            eventually(lambda: copied() == host.flows)
        finally:
            worker.terminate()
    assert not list(DeadLetters(stream.kafka).waiting())


def test_alerts_outlast_postgresql_and_a_silent_host_raises_one(kafka, postgres_server, postgres_url, backtrail):
    stream, accepted = Stream(kafka), set()
    backtrail.env |= stream.env | {"BACKTRAIL_DATABASE": postgres_url}
    stream.send(*BusyHost("web").batches(1))
    with backtrail.serving() as api, backtrail.running("ingest", "--silent-after=2"):
        statuses = set()

        def outage():
            postgres_server.stop(signal.SIGKILL)
            try:
                eventually(lambda: httpx.codes.SERVICE_UNAVAILABLE in statuses)
            finally:
                postgres_server.start()

        crashing = threading.Thread(target=outage)
        while len(accepted) < 10 or crashing.is_alive():
            alert = {"rule": f"rule {len(accepted)}", "output": "", "priority": "Notice", "output_fields": {}}
            response = api.post("alerts", json=alert | {"time": "2026-01-21T10:34:00Z"})
            statuses.add(response.status_code)
            if response.status_code == httpx.codes.ACCEPTED:
                accepted.add(response.json()["alerts"][0]["id"])
            if len(accepted) == 5 and not crashing.ident:
                crashing.start()
            assert statuses <= {202, 503}
        assert statuses == {202, 503}
        assert {api.get(f"alerts/{alert}").status_code for alert in accepted} == {200}

        (silence,) = eventually(lambda: api.get("alerts", params={"sensor": "backtrail"}).json().get("alerts"))
        assert (silence["rule"], silence["host"]) == ("host_silent", "web")
