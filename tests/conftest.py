"""The fixtures that all tests share. A server starts when a test first needs it, and stops when the run ends."""

import os
import time

import pytest
from hypothesis import HealthCheck, settings

from backtrail_graph.stores import open_store
from tests.support.commands import Backtrail
from tools.services.kafka import Kafka
from tools.services.neo4j import Neo4j
from tools.services.postgres import Postgres

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("BACKTRAIL_")]:
    del os.environ[name]
os.environ["TZ"] = "Asia/Kathmandu"  # so that code which assumes UTC fails
time.tzset()


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(kafka_server):
    return kafka_server.address


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    """As on Aura, its database is not called neo4j."""
    with Neo4j(tmp_path_factory.mktemp("neo4j"), database="instance") as server:
        yield server


@pytest.fixture
def neo4j_url(neo4j_server):
    """An empty graph."""
    neo4j_server.empty()
    return neo4j_server.url


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    return postgres_server.new_database()


@pytest.fixture
def store(tmp_path):
    """An empty SQLite graph, in the data folder of the `backtrail` fixture."""
    with open_store(tmp_path / "data") as opened:
        yield opened


@pytest.fixture(params=["sqlite", pytest.param("neo4j", marks=pytest.mark.services)])
def any_store(request, tmp_path):
    with open_store(
        tmp_path / "data", request.getfixturevalue("neo4j_url") if request.param == "neo4j" else None
    ) as opened:
        yield opened


@pytest.fixture
def backtrail(tmp_path):
    """Runs the real command on a data folder of its own."""
    return Backtrail(tmp_path / "data")
