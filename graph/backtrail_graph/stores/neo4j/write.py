"""Writes to the Neo4j store. Each function runs inside its caller's transaction."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any

import msgspec
from neo4j import ManagedTransaction

from backtrail_graph.model.index_keys import NODE_KEYS, digest, keys_of, searchable
from backtrail_graph.model.runs import Run, run_key
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import TIME_MAX, Edge, Node, Update
from backtrail_graph.store import Store
from backtrail_graph.stores.changes import Changes, owner_mark, record_key
from backtrail_graph.stores.connections.packing import pack_connections
from backtrail_graph.stores.edge_rows import DEFAULTS, PROPERTIES, properties_of
from backtrail_graph.stores.neo4j import counters
from backtrail_graph.stores.neo4j.packs import Neo4jPackWriter
from backtrail_graph.stores.prevalence import counter_changes
from backtrail_graph.summary.counting import count
from backtrail_graph.summary.tallies import IDENTITY, Tally

RECORD_LABELS = ("Run", "Move", "Gap", "Finding", "Frame", "Measurement", "Tally", "Relays")

# Setting a property takes the run's lock, so a consumer that has lost its partition cannot write beside the new one.
_LOCK_RUNS = "UNWIND $keys AS key MERGE (r:Run {key: key}) SET r.dataset = $dataset RETURN key, r.body"

_FIND_NODES = f"""
UNWIND $ids AS id MATCH (n:Node {{id: id}})
RETURN collect([id, elementId(n), n.first_seen, n.last_seen, {counters.DIGESTS}])
"""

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

# Rows as lists cost both ends less than maps do, so `_EDGE` gives the place of each field in an edge's row.
_EDGE_ROW = ("number", "source_element", "target_element", "source", "target", *PROPERTIES)
_EDGE = {name: f"row[{place}]" for place, name in enumerate(_EDGE_ROW)}

_UPDATE_EDGES = f"""
UNWIND $rows AS row
MATCH ()-[e:FLOW]->() USING INDEX e:FLOW(target, first)
WHERE {" AND ".join(f"e.{name} = {_EDGE[name]}" for name in ("target", "first", "source", "op", "thread"))}
WITH e, {", ".join(f"{_EDGE[name]} AS new_{name}" for name in ("last", "count", "attempted"))},
    {_EDGE["number"]} AS number
SET e.last = CASE WHEN e.last = {TIME_MAX} OR (new_last <> {TIME_MAX} AND new_last > e.last)
        THEN new_last ELSE e.last END,
    e.count = CASE WHEN new_count > coalesce(e.count, 1) THEN new_count ELSE e.count END,
    e.attempted = CASE WHEN new_attempted THEN e.attempted END,
    e.owners = CASE WHEN e.owners CONTAINS $mark THEN e.owners ELSE e.owners + $mark END
RETURN collect(number)
"""

# A null sets no property, so a default takes no room. The thread is always stored, since edges are matched by it.
_STORED = {name: _EDGE[name] for name in ("source", "target", *PROPERTIES)}
_STORED |= {name: f"nullIf({_EDGE[name]}, $defaults.{name})" for name in DEFAULTS if name != "thread"}

_CREATE_EDGES = f"""
UNWIND $rows AS row
MATCH (s) WHERE elementId(s) = {_EDGE["source_element"]}
MATCH (t) WHERE elementId(t) = {_EDGE["target_element"]}
CREATE (s)-[:FLOW {{{", ".join(f"{name}: {value}" for name, value in _STORED.items())}, owners: $mark}}]->(t)
"""

_LOCK_NODES = "UNWIND $ids AS id MATCH (n:Node {id: id}) SET n.owners = n.owners"

_CLEAR_NODES = f"""
UNWIND $ids AS id MATCH (x:Node {{id: id}}) WITH collect(x) AS doomed
{counters.subtract(stale=True)}
UNWIND doomed AS x
WITH x, x {{.id, .kind, .host, .boot, .owners}} AS kept, [(x)-[:NAMED]->(m) | m] AS names
SET x = kept FOREACH (name IN names | DETACH DELETE name)
RETURN collect([x.id, elementId(x)])
"""

_RESTORE_TIMES = "UNWIND $rows AS row MATCH (n:Node {id: row[0]}) SET n.first_seen = row[1], n.last_seen = row[2]"

_RESTORE_EDGES = f"""
UNWIND $rows AS row
MATCH ()-[e:FLOW]->() USING INDEX e:FLOW(target, first)
WHERE {" AND ".join(f"e.{name} = {_EDGE[name]}" for name in ("target", "first", "source", "op", "thread"))}
SET {", ".join(f"e.{name} = {_STORED[name]}" for name in PROPERTIES)}
"""

_ADD_TALLIES = """
UNWIND $rows AS row MERGE (n:Tally {key: row.key}) ON CREATE SET n = row
ON MATCH SET n.node = CASE WHEN row.last > n.last THEN row.node ELSE n.node END, n.times = n.times + row.times,
    n.first = CASE WHEN row.first < n.first THEN row.first ELSE n.first END,
    n.last = CASE WHEN row.last > n.last THEN row.last ELSE n.last END
"""


def tally_rows(tallies: Sequence[Tally]) -> list[dict[str, Any]]:
    return [
        tally._asdict() | {"key": blake2b(msgspec.json.encode(tally[: len(IDENTITY)]), digest_size=16).hexdigest()}
        for tally in tallies
    ]


def prefix(node_id: str) -> int:
    """Returns the first 60 bits of a node's id, which stand for it in the edge indexes."""
    return int(node_id[:15], 16)


def apply(tx: ManagedTransaction, store: Store, updates: Sequence[Update], dataset: str) -> int:
    keys = sorted({run_key(update.writer, dataset) for update in updates})
    rows = tx.run(_LOCK_RUNS, keys=keys, dataset=dataset).values()
    changes = Changes.of(updates, dataset, {key: msgspec.json.decode(body, type=Run) for key, body in rows if body})
    if tallies := count(store, changes, dataset):
        tx.run(_ADD_TALLIES, rows=tally_rows(tallies))
    pack_connections(Neo4jPackWriter(tx, partial(_write_graph, tx)), changes, dataset)
    if changes.nodes:
        _write_graph(tx, changes.nodes, changes.edges.values(), dataset)
    _write_records(tx, changes, dataset)
    return changes.applied


def restore(tx: ManagedTransaction, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
    """Leaves the counters that the nodes were in marked as stale."""
    known = dict(_collected(tx, _CLEAR_NODES, ids=[node.id for node in nodes]))
    stored = [node for node in nodes if node.id in known]
    tx.run(_RESTORE_TIMES, rows=[[node.id, node.first_seen, node.last_seen] for node in stored])
    _write_nodes(tx, stored, known, "")
    counters.add(tx, counter_changes(stored, {}))
    rows = [[0, "", "", prefix(edge.source), prefix(edge.target), *properties_of(edge)] for edge in edges]
    tx.run(_RESTORE_EDGES, rows=rows, defaults=DEFAULTS)


def revise(tx: ManagedTransaction, store: Store, ids: Collection[str], revised: Callable[[Node], Node]) -> None:
    tx.run(_LOCK_NODES, ids=sorted(ids)).consume()
    restore(tx, [new for node in store.nodes(ids).values() if (new := revised(node)) != node], [])


def _collected(tx: ManagedTransaction, query: str, **parameters: Any) -> list[Any]:
    """Runs a query that returns one list, which crosses the driver much faster than a record for each item."""
    result: list[Any] = tx.run(query, parameters).single(strict=True)[0]
    return result


def _description(node: Node) -> dict[str, Any]:
    properties: dict[str, Any] = msgspec.to_builtins(node.facts)
    if properties:
        properties |= {f"by_{key}": value for key, value in zip(NODE_KEYS, keys_of(node), strict=True) if value}
        if text := searchable(node.facts):
            properties["text"] = text
    return properties


def _write_graph(tx: ManagedTransaction, nodes: dict[str, Node], edges: Iterable[Edge], dataset: str) -> None:
    stored, mark = _collected(tx, _FIND_NODES, ids=list(nodes)), owner_mark(dataset)
    counters.add(tx, counter_changes(nodes.values(), {row[0]: row[2:] for row in stored}))
    known = {row[0]: row[1] for row in stored}
    _write_edges(tx, list(edges), known, _write_nodes(tx, list(nodes.values()), known, mark), mark)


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
        [
            elements[node.id],
            digest(m.path),
            m.namespace,
            m.path,
            decode_escaped(m.path).lower(),
            m.since,
            m.seen,
            m.gone,
        ]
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
    rows = [
        [number, elements[e.source], elements[e.target], prefixes[e.source], prefixes[e.target], *properties_of(e)]
        for number, e in enumerate(edges)
    ]
    # An edge can be there already only if both its nodes were.
    maybe_there = [row for row, e in zip(rows, edges, strict=True) if e.source in known and e.target in known]
    updated = set(_collected(tx, _UPDATE_EDGES, rows=maybe_there, mark=mark)) if maybe_there else set()
    new = [row for number, row in enumerate(rows) if number not in updated]
    tx.run(_CREATE_EDGES, rows=new, mark=mark, defaults=DEFAULTS)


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
    if changes.relays:
        rows = [pack._asdict() | {"dataset": dataset} for pack in changes.relays]
        tx.run("UNWIND $rows AS row CREATE (n:Relays) SET n = row", rows=rows)
