"""The SQLite tables, and the statements that write them."""

from backtrail_graph.model.index_keys import NODE_KEYS
from backtrail_graph.model.types import OPEN
from backtrail_graph.store import SCHEMA_VERSION

# Edges name nodes by row number: new rows then land together in each index, where random ids would scatter them.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS nodes (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, host TEXT NOT NULL, boot TEXT NOT NULL,
    first_seen INTEGER NOT NULL, last_seen INTEGER NOT NULL, owners TEXT NOT NULL,
    {", ".join(f"{key} INTEGER" for key in NODE_KEYS)}, text TEXT, facts TEXT NOT NULL
);
{"".join(f"CREATE INDEX IF NOT EXISTS by_{key} ON nodes ({key}) WHERE {key} IS NOT NULL;" for key in NODE_KEYS)}
CREATE TABLE IF NOT EXISTS names (
    node INTEGER, path INTEGER, namespace INTEGER, raw BLOB NOT NULL, text TEXT NOT NULL,
    since INTEGER NOT NULL, seen INTEGER NOT NULL, gone INTEGER NOT NULL,
    PRIMARY KEY (node, path, namespace)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_path ON names (path);
CREATE TABLE IF NOT EXISTS edges (
    target INTEGER, first INTEGER, source INTEGER, op TEXT, thread INTEGER, last INTEGER NOT NULL,
    count INTEGER NOT NULL, inferred INTEGER NOT NULL, detail TEXT NOT NULL, origin TEXT NOT NULL,
    owners TEXT NOT NULL,
    PRIMARY KEY (target, first, source, op, thread)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_source ON edges (source, last);
CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, dataset TEXT, host TEXT, body TEXT);
CREATE INDEX IF NOT EXISTS runs_by_host ON runs (host);
CREATE TABLE IF NOT EXISTS moves (key TEXT PRIMARY KEY, dataset TEXT, old INTEGER, new INTEGER, at INTEGER, body TEXT);
CREATE INDEX IF NOT EXISTS moves_by_old ON moves (old);
CREATE INDEX IF NOT EXISTS moves_by_new ON moves (new);
CREATE TABLE IF NOT EXISTS gaps (key TEXT PRIMARY KEY, dataset TEXT, host TEXT, first INTEGER, last INTEGER, body TEXT);
CREATE INDEX IF NOT EXISTS gaps_by_host ON gaps (host, last);
CREATE TABLE IF NOT EXISTS findings (key TEXT PRIMARY KEY, dataset TEXT, noted INTEGER, body TEXT);
CREATE INDEX IF NOT EXISTS findings_by_noted ON findings (noted);
CREATE TABLE IF NOT EXISTS entries (shelf TEXT, key TEXT, value TEXT, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS entries_by_key ON entries (key);
CREATE TABLE IF NOT EXISTS frames (dataset TEXT, host TEXT, origin TEXT, last INTEGER, raw BLOB);
CREATE INDEX IF NOT EXISTS frames_by_origin ON frames (host, origin);
CREATE INDEX IF NOT EXISTS frames_by_time ON frames (host, last);
CREATE TABLE IF NOT EXISTS measurements (dataset TEXT, host TEXT, at INTEGER, node TEXT, sha256 TEXT, digest INTEGER);
CREATE INDEX IF NOT EXISTS measurements_by_node ON measurements (node);
CREATE INDEX IF NOT EXISTS measurements_by_digest ON measurements (digest);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

_OWNERS = "owners = iif(instr(owners, excluded.owners), owners, owners || excluded.owners)"

# Binding None costs Python's sqlite3 several times what binding a number does; hence 0 and '' for NULL.
INSERT_NODE = f"""
INSERT INTO nodes (n, id, kind, host, boot, first_seen, last_seen, owners, {", ".join(NODE_KEYS)}, text, facts)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, {"nullif(?, 0), " * len(NODE_KEYS)} nullif(?, ''), ?)
"""

# SQLite rewrites the index of every column that a statement sets, changed or not; hence two statements.
TOUCH_NODE = """
UPDATE nodes SET first_seen = min(first_seen, ?2), last_seen = max(last_seen, ?3),
    owners = iif(instr(owners, ?4), owners, owners || ?4)
WHERE n = ?1
"""

DESCRIBE_NODE = f"""
UPDATE nodes SET {", ".join(f"{key} = coalesce(nullif(?, 0), {key})" for key in NODE_KEYS)},
    text = coalesce(nullif(?, ''), text), facts = json_patch(facts, ?)
WHERE n = ? AND facts != json_patch(facts, ?{len(NODE_KEYS) + 2})
"""

UPSERT_NAME = """
INSERT INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    since = min(since, excluded.since), seen = max(seen, excluded.seen), gone = max(gone, excluded.gone)
"""

UPSERT_EDGE = f"""
INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    last = iif({OPEN} IN (last, excluded.last), min(last, excluded.last), max(last, excluded.last)),
    count = max(count, excluded.count), {_OWNERS}
"""
