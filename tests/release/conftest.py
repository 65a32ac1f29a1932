"""Opens what release 4aa0595 stored. `make.py` says how the files were made."""

import gzip
import json
from base64 import b64decode
from pathlib import Path

import pytest

from backtrail_graph.stores import open_store

RELEASE = Path(__file__).parent / "4aa0595"


def unpacked(name):
    return gzip.decompress((RELEASE / f"{name}.gz").read_bytes())


@pytest.fixture(scope="session")
def known():
    """The release's node ids, host key, credentials, alert and case."""
    return json.loads((RELEASE / "known.json").read_text())


@pytest.fixture
def old_data(tmp_path):
    """The release's data folder, where the `backtrail` fixture looks for it."""
    (tmp_path / "data").mkdir()
    for name in ("graph.db", "cases.db"):
        (tmp_path / "data" / name).write_bytes(unpacked(f"data/{name}"))
    return tmp_path / "data"


@pytest.fixture
def old_neo4j(neo4j_server, neo4j_url):
    """The URL of a server that holds the release's graph, with the release's indexes and no others."""

    def restored(properties):
        return {name: b64decode(it["base64"]) if isinstance(it, dict) else it for name, it in properties.items()}

    dump = json.loads(unpacked("neo4j.json"))
    with neo4j_server.driver() as driver, driver.session() as session:
        session.run("MATCH (n:Schema) DELETE n").consume()
        for name in session.run("SHOW CONSTRAINTS YIELD name").value():
            session.run(f"DROP CONSTRAINT `{name}`").consume()
        for name in session.run("SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name").value():
            session.run(f"DROP INDEX `{name}`").consume()
        for statement in (*dump["schema"], "CALL db.awaitIndexes()"):
            session.run(statement).consume()
        elements = [
            session.run(f"CREATE (n:{label} $it) RETURN elementId(n)", it=restored(properties)).single()[0]
            for label, properties in dump["nodes"]
        ]
        for source, kind, target, properties in dump["relationships"]:
            query = f"MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b CREATE (a)-[:{kind} $it]->(b)"
            session.run(query, a=elements[source], b=elements[target], it=restored(properties)).consume()
    return neo4j_url


@pytest.fixture(params=["sqlite", pytest.param("neo4j", marks=pytest.mark.services)])
def old_store(request, backtrail, old_data):
    """The release's graph in either store. The `backtrail` fixture then uses the same one."""
    url = request.getfixturevalue("old_neo4j") if request.param == "neo4j" else None
    backtrail.env = {"BACKTRAIL_NEO4J": url} if url else {}
    with open_store(old_data, url) as store:
        yield store
