"""Writes to the SQLite store. Each function runs inside its caller's transaction."""

from collections.abc import Iterable, Sequence
from functools import partial
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import astuple

from backtrail_graph.model.index_keys import NODE_KEYS, digest, keys_of, searchable
from backtrail_graph.model.runs import Run, run_key
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import TIME_MAX, Edge, Facts, Node, Update
from backtrail_graph.store import Store
from backtrail_graph.stores.changes import Changes, owner_mark, record_key
from backtrail_graph.stores.connections.packing import pack_connections
from backtrail_graph.stores.edge_rows import FLAGS, PROPERTIES
from backtrail_graph.stores.prevalence import COUNTED, counter_changes
from backtrail_graph.stores.sqlite import counters, packs, text_index
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json
from backtrail_graph.summary.counting import count
from backtrail_graph.summary.tallies import Tally

_NO_FACTS = Facts()

_OWNERS = "owners = iif(instr(owners, excluded.owners), owners, owners || excluded.owners)"

_FIND_NODES = f"SELECT id, n, first_seen, last_seen, {', '.join(COUNTED)} FROM nodes WHERE id {ANY_OF}"

# Binding None, a bool or bytes costs Python's sqlite3 several times what binding a number, a text or a bytearray does.
# Hence 0 and '' for NULL.
_INSERT_NODE = f"""
INSERT INTO nodes (n, id, kind, host, boot, first_seen, last_seen, owners, {", ".join(NODE_KEYS)}, text, facts)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, {"nullif(?, 0), " * len(NODE_KEYS)} nullif(?, ''), ?)
"""

# SQLite rewrites the index of every column that a statement sets, changed or not; hence two statements.
_TOUCH_NODE = """
UPDATE nodes SET first_seen = min(first_seen, ?2), last_seen = max(last_seen, ?3),
    owners = iif(instr(owners, ?4), owners, owners || ?4)
WHERE n = ?1
"""

_DESCRIBE_NODE = f"""
UPDATE nodes SET {", ".join(f"{key} = coalesce(nullif(?, 0), {key})" for key in NODE_KEYS)},
    text = coalesce(nullif(?, ''), text), facts = json_patch(facts, ?)
WHERE n = ? AND facts != json_patch(facts, ?{len(NODE_KEYS) + 2})
"""

_UPSERT_NAME = """
INSERT INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    since = min(since, excluded.since), seen = max(seen, excluded.seen), gone = max(gone, excluded.gone)
"""

_UPSERT_EDGE = f"""
INSERT INTO edges (source, target, {", ".join(PROPERTIES)}, owners) VALUES (?, ?, {"?, " * len(PROPERTIES)} ?)
ON CONFLICT DO UPDATE SET
    last = iif({TIME_MAX} IN (last, excluded.last), min(last, excluded.last), max(last, excluded.last)),
    count = max(count, excluded.count), attempted = min(attempted, excluded.attempted), {_OWNERS}
"""

_RESTORE_NODE = f"""
UPDATE nodes SET first_seen = ?, last_seen = ?, {", ".join(f"{key} = nullif(?, 0)" for key in NODE_KEYS)},
    text = nullif(?, ''), facts = ?
WHERE n = ?
"""

_EDGE_VALUES = {name: f"?{place}" for place, name in enumerate(PROPERTIES, 3)}
_RESTORE_EDGE = f"""
UPDATE edges SET {", ".join(f"{name} = {value}" for name, value in _EDGE_VALUES.items())}
WHERE source = (SELECT n FROM nodes WHERE id = ?1) AND target = (SELECT n FROM nodes WHERE id = ?2)
AND {" AND ".join(f"{name} = {_EDGE_VALUES[name]}" for name in ("first", "op", "thread"))}
"""

_ADD_TALLY = f"""
INSERT INTO tallies VALUES ({", ".join("?" * len(Tally._fields))}) ON CONFLICT DO UPDATE SET
    times = times + excluded.times, first = min(first, excluded.first), last = max(last, excluded.last),
    node = iif(excluded.last > last, excluded.node, node)
"""


def apply(db: Connection, store: Store, updates: Sequence[Update], dataset: str) -> int:
    keys = {run_key(update.writer, dataset) for update in updates}
    rows = db.execute(f"SELECT key, body FROM runs WHERE key {ANY_OF}", (as_json(keys),))
    changes = Changes.of(updates, dataset, {key: msgspec.json.decode(body, type=Run) for key, body in rows})
    db.executemany(_ADD_TALLY, count(store, changes, dataset))
    pack_connections(packs.SqlitePackWriter(db, partial(_write_graph, db)), changes, dataset)
    _write_graph(db, changes.nodes, changes.edges.values(), dataset)
    db.executemany(
        "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)",
        ((key, dataset, run.writer.host, as_json(run)) for key, run in changes.runs.items()),
    )
    db.executemany("INSERT INTO relays VALUES (?, ?, ?, ?, ?)", ((dataset, *pack) for pack in changes.relays))
    db.executemany(
        "INSERT OR IGNORE INTO moves VALUES (?, ?, ?, ?, ?, ?)",
        ((record_key(m, dataset), dataset, digest(m.old), digest(m.new), m.at, as_json(m)) for m in changes.moves),
    )
    db.executemany(
        "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, ?, ?, ?)",
        ((record_key(g, dataset), dataset, g.host, g.first, g.last, as_json(g)) for g in changes.gaps),
    )
    db.executemany(
        "INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?)",
        ((record_key(f, dataset), dataset, changes.noted, as_json(f)) for f in changes.findings),
    )
    db.executemany(
        "INSERT INTO frames VALUES (?, ?, ?, ?, ?)",
        ((dataset, u.writer.host, origin, u.last, u.frame) for origin, u in changes.sealed.items()),
    )
    db.executemany(
        "INSERT OR IGNORE INTO measurements VALUES (?, ?, ?, ?, ?, ?)",
        ((dataset, m.host, m.at, m.node, m.sha256, digest(m.sha256)) for m in changes.measurements),
    )
    return changes.applied


def delete_dataset(db: Connection, dataset: str) -> None:
    while packs.remove(db, dataset, TIME_MAX):
        pass
    mark = (owner_mark(dataset),)
    text_index.forget(db, "SELECT n FROM nodes WHERE owners = ?", *mark)
    db.execute("DELETE FROM names WHERE node IN (SELECT n FROM nodes WHERE owners = ?)", mark)
    with counters.deleting(db, "owners = ?", *mark):
        for table in ("edges", "nodes"):
            db.execute(f"DELETE FROM {table} WHERE owners = ?", mark)
            db.execute(f"UPDATE {table} SET owners = replace(owners, ?1, '') WHERE instr(owners, ?1)", mark)
    for table in ("runs", "relays", "moves", "gaps", "findings", "frames", "measurements", "tallies"):
        db.execute(f"DELETE FROM {table} WHERE dataset = ?", (dataset,))


def restore(db: Connection, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
    row_of = {row[0]: row[1] for row in db.execute(_FIND_NODES, (as_json([node.id for node in nodes]),))}
    stored, rows = [(row_of[node.id], node) for node in nodes if node.id in row_of], as_json([*row_of.values()])
    with text_index.changing(db, rows), counters.deleting(db, f"n {ANY_OF}", rows):
        db.executemany(_RESTORE_NODE, ((it.first_seen, it.last_seen, *_description(it), n) for n, it in stored))
        db.execute(f"DELETE FROM names WHERE node {ANY_OF}", (rows,))
        db.executemany(_UPSERT_NAME, _name_rows(stored))
        counters.add(db, counter_changes((node for _, node in stored), {}))
    db.executemany(_RESTORE_EDGE, map(astuple, edges))


def _write_graph(db: Connection, nodes: dict[str, Node], edges: Iterable[Edge], dataset: str) -> None:
    mark = owner_mark(dataset)
    db.executemany(_UPSERT_EDGE, _edge_rows(edges, _write_nodes(db, nodes, mark), mark))


def _write_nodes(db: Connection, nodes: dict[str, Node], mark: str) -> dict[str, int]:
    """Returns each node's row number."""
    stored = db.execute(_FIND_NODES, (as_json(list(nodes)),)).fetchall()
    counters.add(db, counter_changes(nodes.values(), {row[0]: row[2:] for row in stored}))
    row_of = {row[0]: row[1] for row in stored}
    known = [(n, nodes[node_id]) for node_id, n in row_of.items()]
    db.executemany(_TOUCH_NODE, ((n, node.first_seen, node.last_seen, mark) for n, node in known))
    described = [(n, node) for n, node in known if node.names or node.facts != _NO_FACTS]
    with text_index.changing(db, as_json([n for n, _ in described])):
        db.executemany(_DESCRIBE_NODE, ((*_description(node), n) for n, node in described if node.facts != _NO_FACTS))
        db.executemany(_UPSERT_NAME, _name_rows(described))

    (highest,) = db.execute("SELECT coalesce(max(n), 0) FROM nodes").fetchone()
    new = list(enumerate((node for node in nodes.values() if node.id not in row_of), highest + 1))
    db.executemany(
        _INSERT_NODE,
        (
            (
                n,
                node.id,
                str(node.kind),
                node.host,
                node.boot,
                node.first_seen,
                node.last_seen,
                mark,
                *_description(node),
            )
            for n, node in new
        ),
    )
    db.executemany(_UPSERT_NAME, _name_rows(new))
    text_index.add_after(db, highest)
    return row_of | {node.id: n for n, node in new}


def _edge_rows(edges: Iterable[Edge], row_of: dict[str, int], mark: str) -> Iterable[list[int | str]]:
    for edge in edges:
        row: list[Any] = [*astuple(edge), mark]
        row[0], row[1] = row_of[edge.source], row_of[edge.target]
        for index in FLAGS:
            row[index] = +row[index]
        yield row


def _description(node: Node) -> tuple[int | str, ...]:
    return (*keys_of(node), searchable(node.facts) or "", as_json(node.facts))


def _name_rows(nodes: Iterable[tuple[int, Node]]) -> Iterable[tuple[int | bytearray | str, ...]]:
    for n, node in nodes:
        for name in node.names:
            text = decode_escaped(name.path).lower()
            yield n, digest(name.path), name.namespace, bytearray(name.path), text, name.since, name.seen, name.gone
