"""The Neo4j schema, and the writes to it.

Neo4j chains a node's relationships by type and direction, not by time, so a time filter on a hub would walk them all.
Each FLOW therefore repeats a prefix of its two node ids, and composite indexes on (target, first) and (source, last)
serve both tracking and the upsert.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
from neo4j import ManagedTransaction

from backtrail_graph.model.index_keys import NODE_KEYS, digest, keys_of, searchable
from backtrail_graph.model.runs import Run, run_key
from backtrail_graph.model.text import shown
from backtrail_graph.model.types import OPEN, Edge, Node, Update
from backtrail_graph.stores.changes import Changes, owner_mark, record_key

RECORD_LABELS = ("Run", "Move", "Gap", "Finding", "Frame", "Measurement")

SCHEMA = (
    "CREATE CONSTRAINT node_id IF NOT EXISTS FOR (n:Node) REQUIRE n.id IS UNIQUE",
    *(f"CREATE CONSTRAINT key_of_{it} IF NOT EXISTS FOR (n:{it}) REQUIRE n.key IS UNIQUE" for it in RECORD_LABELS),
    *(f"CREATE INDEX by_{key} IF NOT EXISTS FOR (n:Node) ON (n.by_{key})" for key in NODE_KEYS),
    "CREATE INDEX by_path IF NOT EXISTS FOR (n:Name) ON (n.by_path)",
    "CREATE INDEX by_target IF NOT EXISTS FOR ()-[e:FLOW]-() ON (e.target, e.first)",
    "CREATE INDEX by_source IF NOT EXISTS FOR ()-[e:FLOW]-() ON (e.source, e.last)",
    "CREATE INDEX runs_by_host IF NOT EXISTS FOR (n:Run) ON (n.host)",
    "CREATE INDEX moves_by_old IF NOT EXISTS FOR (n:Move) ON (n.old)",
    "CREATE INDEX moves_by_new IF NOT EXISTS FOR (n:Move) ON (n.new)",
    "CREATE INDEX gaps_by_host IF NOT EXISTS FOR (n:Gap) ON (n.host, n.last)",
    "CREATE INDEX findings_by_noted IF NOT EXISTS FOR (n:Finding) ON (n.noted)",
    "CREATE CONSTRAINT one_entry IF NOT EXISTS FOR (n:Entry) REQUIRE (n.key, n.shelf) IS UNIQUE",
    *(f"CREATE INDEX entries_by_{it} IF NOT EXISTS FOR (n:Entry) ON (n.{it})" for it in ("key", "shelf")),
    "CREATE INDEX frames_by_origin IF NOT EXISTS FOR (n:Frame) ON (n.origin)",
    "CREATE INDEX frames_by_time IF NOT EXISTS FOR (n:Frame) ON (n.host, n.last)",
    *(f"CREATE INDEX measured_{it} IF NOT EXISTS FOR (n:Measurement) ON (n.{it})" for it in ("node", "digest")),
    "CALL db.awaitIndexes()",
)

# Setting a property takes the run's lock, so a consumer that has lost its partition cannot write beside the new one.
_LOCK_RUNS = "UNWIND $keys AS key MERGE (r:Run {key: key}) SET r.dataset = $dataset RETURN key, r.body"

_FIND_NODES = "UNWIND $ids AS id MATCH (n:Node {id: id}) RETURN collect([id, elementId(n)])"

_CREATE_NODES = "UNWIND $rows AS row CREATE (n:Node) SET n = row RETURN collect([n.id, elementId(n)])"

_UPDATE_NODES = """
UNWIND $rows AS row MATCH (n) WHERE elementId(n) = row[0]
SET n += row[3],
    n.first_seen = CASE WHEN row[1] < n.first_seen THEN row[1] ELSE n.first_seen END,
    n.last_seen = CASE WHEN row[2] > n.last_seen THEN row[2] ELSE n.last_seen END,
    n.owners = CASE WHEN n.owners CONTAINS $mark THEN n.owners ELSE n.owners + $mark END
"""

_UPSERT_NAMES = """
UNWIND $rows AS row MATCH (n) WHERE elementId(n) = row[0]
MERGE (n)-[:NAMED {path: row[1], namespace: row[2]}]->(m:Name)
ON CREATE SET m.by_path = row[1], m.namespace = row[2], m.raw = row[3], m.text = row[4],
    m.since = row[5], m.seen = row[6], m.gone = row[7]
ON MATCH SET m.since = CASE WHEN row[5] < m.since THEN row[5] ELSE m.since END,
    m.seen = CASE WHEN row[6] > m.seen THEN row[6] ELSE m.seen END,
    m.gone = CASE WHEN row[7] > m.gone THEN row[7] ELSE m.gone END
"""

_UPDATE_EDGES = f"""
UNWIND $rows AS row
MATCH ()-[e:FLOW]->() USING INDEX e:FLOW(target, first)
WHERE e.target = row[0] AND e.first = row[1] AND e.source = row[2] AND e.op = row[3] AND e.thread = row[4]
WITH row, e
SET e.last = CASE WHEN e.last = {OPEN} OR (row[5] <> {OPEN} AND row[5] > e.last) THEN row[5] ELSE e.last END,
    e.count = CASE WHEN row[6] > coalesce(e.count, 1) THEN row[6] ELSE e.count END,
    e.owners = CASE WHEN e.owners CONTAINS $mark THEN e.owners ELSE e.owners + $mark END
RETURN collect(row[7])
"""

# Rows as lists cost both ends less than maps do. A null sets no property.
_CREATE_EDGES = """
UNWIND $rows AS row
MATCH (s) WHERE elementId(s) = row[0]
MATCH (t) WHERE elementId(t) = row[1]
CREATE (s)-[:FLOW {source: row[2], target: row[3], op: row[4], first: row[5], last: row[6], thread: row[7],
    origin: row[8], count: row[9], inferred: row[10], detail: row[11], owners: $mark}]->(t)
"""


def prefix(node_id: str) -> int:
    """The 60 bits of an id by which the edge indexes know a node."""
    return int(node_id[:15], 16)


def apply(tx: ManagedTransaction, updates: Sequence[Update], dataset: str) -> int:
    keys = sorted({run_key(update.writer, dataset) for update in updates})
    rows = tx.run(_LOCK_RUNS, keys=keys, dataset=dataset).values()
    changes = Changes.of(updates, dataset, {key: msgspec.json.decode(body, type=Run) for key, body in rows if body})
    mark = owner_mark(dataset)
    if changes.nodes:
        known = dict(_collected(tx, _FIND_NODES, ids=list(changes.nodes)))
        elements = _write_nodes(tx, list(changes.nodes.values()), known, mark)
        _write_edges(tx, list(changes.edges.values()), known, elements, mark)
    _write_records(tx, changes, dataset)
    return changes.applied


def _collected(tx: ManagedTransaction, query: str, **parameters: Any) -> list[Any]:
    """One list in one record crosses the driver much faster than a record for each item."""
    result: list[Any] = tx.run(query, parameters).single(strict=True)[0]
    return result


def _description(node: Node) -> dict[str, Any]:
    properties: dict[str, Any] = msgspec.to_builtins(node.facts)
    if properties:
        properties |= {f"by_{key}": value for key, value in zip(NODE_KEYS, keys_of(node), strict=True) if value}
        if text := searchable(node.facts):
            properties["text"] = text
    return properties


def _write_nodes(tx: ManagedTransaction, nodes: list[Node], known: dict[str, str], mark: str) -> dict[str, str]:
    """Returns each node's element id."""
    if known:
        rows = [[known[n.id], n.first_seen, n.last_seen, _description(n)] for n in nodes if n.id in known]
        tx.run(_UPDATE_NODES, rows=rows, mark=mark)
    new = [
        {"id": n.id, "kind": n.kind.value, "host": n.host, "boot": n.boot, "owners": mark}
        | {"first_seen": n.first_seen, "last_seen": n.last_seen}
        | _description(n)
        for n in nodes
        if n.id not in known
    ]
    elements = known | dict(_collected(tx, _CREATE_NODES, rows=new))
    names = [
        [elements[node.id], digest(m.path), m.namespace, m.path, shown(m.path).lower(), m.since, m.seen, m.gone]
        for node in nodes
        for m in node.names
    ]
    if names:
        tx.run(_UPSERT_NAMES, rows=names)
    return elements


def _write_edges(
    tx: ManagedTransaction, edges: list[Edge], known: dict[str, str], elements: dict[str, str], mark: str
) -> None:
    prefixes = {node_id: prefix(node_id) for node_id in elements}
    # An edge can be there already only if both its nodes were.
    maybe_there = [
        [prefixes[e.target], e.first, prefixes[e.source], e.op, e.thread, e.last, e.count, index]
        for index, e in enumerate(edges)
        if e.source in known and e.target in known
    ]
    updated = set(_collected(tx, _UPDATE_EDGES, rows=maybe_there, mark=mark)) if maybe_there else set()
    rows = [
        [
            *(elements[e.source], elements[e.target], prefixes[e.source], prefixes[e.target]),
            *(e.op, e.first, e.last, e.thread, e.origin),
            *(None if e.count == 1 else e.count, e.inferred or None, e.detail or None),
        ]
        for index, e in enumerate(edges)
        if index not in updated
    ]
    tx.run(_CREATE_EDGES, rows=rows, mark=mark)


def _write_records(tx: ManagedTransaction, changes: Changes, dataset: str) -> None:
    def write(label: str, rows: list[dict[str, Any]], when: str = "ON CREATE") -> None:
        for row in rows:
            row["key"] = row.get("key") or record_key(row["body"], dataset)
            row |= {"body": msgspec.json.encode(row["body"]).decode(), "dataset": dataset}
        if rows:
            tx.run(f"UNWIND $rows AS row MERGE (n:{label} {{key: row.key}}) {when} SET n += row", rows=rows)

    write("Run", [{"key": key, "host": run.writer.host, "body": run} for key, run in changes.runs.items()], when="")
    write("Move", [{"old": digest(m.old), "new": digest(m.new), "at": m.at, "body": m} for m in changes.moves])
    write("Gap", [{"host": g.host, "first": g.first, "last": g.last, "body": g} for g in changes.gaps])
    write("Finding", [{"noted": changes.noted, "body": finding} for finding in changes.findings])
    frames = [
        {"host": u.writer.host, "origin": origin, "last": u.last, "raw": u.frame, "body": [u.writer.host, origin]}
        for origin, u in changes.sealed.items()
    ]
    write("Frame", frames)
    measured = [{"node": m.node, "at": m.at, "digest": digest(m.sha256), "body": m} for m in changes.measurements]
    write("Measurement", measured)
