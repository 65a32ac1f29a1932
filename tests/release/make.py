"""Writes the files in 4aa0595/ with the code of that release. They are made once, and never edited.

To run it, install a checkout of 4aa0595, and from the root of that checkout give:

    PYTHONPATH=. python PATH/TO/tests/release/make.py
"""

import gzip
import json
import shutil
import sqlite3
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from interface import public_interface

from backtrail_graph.model import Direction
from backtrail_graph.store import Window
from backtrail_graph.stores import open_store
from tests.api.support import PASSWORD, Intrusion
from tests.ingest.logs.examples import audit
from tests.integrity.sealing import Sealer, build_library
from tests.support.commands import Backtrail
from tools.services.neo4j import Neo4j

OUTPUT = Path(__file__).parent / "4aa0595"


def write(name, content):
    (OUTPUT / name).write_bytes(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)


def write_sources(folder):
    """Writes a sealed recording, an audit log and two hash lists, and returns the scene and its host's key."""
    scene = Intrusion()
    scene.cut()
    scene.wait(5)
    scene.file("/usr/bin/dash", sha256="cd" * 32)
    scene.rename(scene.shell, scene.create(scene.shell, b"/tmp/caf\xe9"), b"/tmp/caf\xe9", "/tmp/.hidden")
    scene.cut(final=True)
    sealer = Sealer(build_library(folder), folder / "host")
    write("sealed.btr", b"".join(sealer.seal(scene.batches)))
    (folder / "audit.log").write_text(audit())
    (folder / "good.txt").write_text(f"{'cd' * 32}  /usr/bin/dash\n")
    (folder / "bad.txt").write_text(f"{'ab' * 32}  dropper\n")
    return scene, sealer.key


def fill_graph(backtrail, folder, key):
    backtrail("import", OUTPUT / "sealed.btr", "--dataset", "recording")
    backtrail("import", "audit.log", "--dataset", "log", "--host", "db1", cwd=folder)
    backtrail("keys", "enrol", "web1", key)
    backtrail("hashes", "add", "base", folder / "good.txt")
    backtrail("hashes", "add", "feed", folder / "bad.txt", "--bad")


def fill_cases(backtrail, scene):
    """Adds an account, a token, an alert and a case, and returns what the server then says about them."""
    backtrail("accounts", "add", "analyst", "--role", "analyst", input=PASSWORD)
    token = backtrail("tokens", "create", "reader", "--scope", "viewer").stdout.strip()
    with backtrail.serving() as api:
        alert = api.post("alerts?wait=30", json=scene.alert).json()["alerts"][0]["id"]
        case = f"cases/{api.post('cases', json={'title': 'A web shell', 'alerts': [alert]}).json()['id']}"
        api.post(f"{case}/notes", json={"text": "The key was sent away."}).raise_for_status()
        for direction, select in (("backward", "file:/tmp/run.sh"), ("forward", f"id:{scene.id(scene.shell)}")):
            api.post(f"{case}/evidence", json={"query": {"select": select, "direction": direction}}).raise_for_status()
        write("case.btr", api.get(f"{case}/frames").raise_for_status().content)
        return {"token": token, "password": PASSWORD, "alert": alert, "case": api.get(case).json()}


def graph_contents(store):
    """Returns every node and edge, as the release reads them."""
    ids, edges = set(), set()
    fresh = {match.id for match in store.search("", 10**6)}
    while fresh:
        ids |= fresh
        windows = [Window(node) for node in fresh]
        edges |= {edge for way in Direction for page in store.edges(way, windows, 10**6) for edge in page}
        fresh = {end for edge in edges for end in (edge.source, edge.target)} - ids
    return {"nodes": store.nodes(sorted(ids)), "edges": sorted(edges)}


def neo4j_dump(server):
    """Returns the statements that define the schema, and every node and relationship with its properties."""

    def portable(properties):
        return {k: {"base64": b64encode(v).decode()} if isinstance(v, bytes) else v for k, v in properties.items()}

    with server.driver() as driver, driver.session() as session:
        schema = session.run("SHOW CONSTRAINTS YIELD createStatement").value()
        schema += session.run(
            "SHOW INDEXES YIELD * WHERE owningConstraint IS NULL AND type <> 'LOOKUP' RETURN createStatement"
        ).value()
        nodes = session.run("MATCH (n) RETURN elementId(n), labels(n)[0], properties(n)").values()
        links = session.run("MATCH (a)-[r]->(b) RETURN elementId(a), type(r), elementId(b), properties(r)").values()
    number = {element: index for index, (element, *_) in enumerate(nodes)}
    return {
        "schema": schema,
        "nodes": [[label, portable(properties)] for _, label, properties in nodes],
        "relationships": [[number[a], kind, number[b], portable(properties)] for a, kind, b, properties in links],
    }


def main(folder):
    shutil.rmtree(OUTPUT, ignore_errors=True)
    (OUTPUT / "data").mkdir(parents=True)
    write("interface.txt.gz", "\n".join(sorted(public_interface())).encode())
    scene, key = write_sources(folder)
    backtrail = Backtrail(folder / "data")
    fill_graph(backtrail, folder, key)
    known = fill_cases(backtrail, scene) | {"key": key}
    known["ids"] = {name: scene.id(getattr(scene, name)) for name in ("entry", "shell", "curl", "upload", "dropped")}
    write("known.json", json.dumps(known, indent=1).encode() + b"\n")
    backtrail("backup", folder / "backup")
    write("cases.backup.gz", (folder / "backup").read_bytes())
    with open_store(backtrail.data) as store:
        write("graph.json.gz", msgspec.json.encode(graph_contents(store)))
    for database in backtrail.data.glob("*.db"):
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        write(f"data/{database.name}.gz", database.read_bytes())
    (folder / "neo4j").mkdir()
    with Neo4j(folder / "neo4j") as server:
        fill_graph(Backtrail(folder / "unused", {"BACKTRAIL_NEO4J": server.url}), folder, key)
        write("neo4j.json.gz", json.dumps(neo4j_dump(server)).encode())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
