"""The first version of the SQLite tables. Later changes are in `stores/migrations.py`."""

_KEYS = ("sha256", "exe", "command", "pid", "parent", "session", "container")
_SOCKET_KEYS = ("ip", "peer", "dns", "community", "nat_community")

# Edges name nodes by row number: new rows then land together in each index, where random ids would scatter them.
_SCRIPT = f"""
CREATE TABLE nodes (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, host TEXT NOT NULL, boot TEXT NOT NULL,
    first_seen INTEGER NOT NULL, last_seen INTEGER NOT NULL, owners TEXT NOT NULL,
    {", ".join(f"{key} INTEGER" for key in _KEYS + _SOCKET_KEYS)}, text TEXT, facts TEXT NOT NULL
);
{"".join(f"CREATE INDEX by_{key} ON nodes ({key}) WHERE {key} IS NOT NULL;" for key in _KEYS + _SOCKET_KEYS)}
CREATE TABLE names (
    node INTEGER, path INTEGER, namespace INTEGER, raw BLOB NOT NULL, text TEXT NOT NULL,
    since INTEGER NOT NULL, seen INTEGER NOT NULL, gone INTEGER NOT NULL,
    PRIMARY KEY (node, path, namespace)
) WITHOUT ROWID;
CREATE INDEX by_path ON names (path);
CREATE TABLE edges (
    target INTEGER, first INTEGER, source INTEGER, op TEXT, thread INTEGER, last INTEGER NOT NULL,
    count INTEGER NOT NULL, inferred INTEGER NOT NULL, detail TEXT NOT NULL, origin TEXT NOT NULL,
    owners TEXT NOT NULL,
    PRIMARY KEY (target, first, source, op, thread)
) WITHOUT ROWID;
CREATE INDEX by_source ON edges (source, last);
CREATE TABLE runs (key TEXT PRIMARY KEY, dataset TEXT, host TEXT, body TEXT);
CREATE INDEX runs_by_host ON runs (host);
CREATE TABLE moves (key TEXT PRIMARY KEY, dataset TEXT, old INTEGER, new INTEGER, at INTEGER, body TEXT);
CREATE INDEX moves_by_old ON moves (old);
CREATE INDEX moves_by_new ON moves (new);
CREATE TABLE gaps (key TEXT PRIMARY KEY, dataset TEXT, host TEXT, first INTEGER, last INTEGER, body TEXT);
CREATE INDEX gaps_by_host ON gaps (host, last);
CREATE TABLE findings (key TEXT PRIMARY KEY, dataset TEXT, noted INTEGER, body TEXT);
CREATE INDEX findings_by_noted ON findings (noted);
CREATE TABLE entries (shelf TEXT, key TEXT, value TEXT, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
CREATE INDEX entries_by_key ON entries (key);
CREATE TABLE frames (dataset TEXT, host TEXT, origin TEXT, last INTEGER, raw BLOB);
CREATE INDEX frames_by_origin ON frames (host, origin);
CREATE INDEX frames_by_time ON frames (host, last);
CREATE TABLE measurements (dataset TEXT, host TEXT, at INTEGER, node TEXT, sha256 TEXT, digest INTEGER);
CREATE INDEX measurements_by_node ON measurements (node);
CREATE INDEX measurements_by_digest ON measurements (digest);
"""

FIRST_VERSION = tuple(_SCRIPT.split(";"))
