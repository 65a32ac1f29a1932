"""The versions of the graph's schema. A store applies those that it lacks when it is opened.

To change the schema, append a `Migration`; never edit one that has been released.
"""

from typing import NamedTuple

from backtrail_graph.errors import BadInputError
from backtrail_graph.stores.neo4j import schema as neo4j_schema
from backtrail_graph.stores.sqlite import schema as sqlite_schema


class Migration(NamedTuple):
    """The statements that take each store from the version before to this one.

    SQLite runs its statements and records the version in one transaction. Neo4j cannot change indexes and data in one
    transaction, so it records the version last and starts again after a kill: each statement must be safe to repeat.
    """

    version: int
    sqlite: tuple[str, ...] = ()
    neo4j: tuple[str, ...] = ()


MIGRATIONS = [
    Migration(1, sqlite_schema.FIRST_VERSION, neo4j_schema.FIRST_VERSION),
    # A measurement that is reported twice is stored once, as it always was in Neo4j.
    Migration(
        2,
        sqlite=(
            """DELETE FROM measurements WHERE rowid NOT IN (
                SELECT min(rowid) FROM measurements GROUP BY node, at, sha256, host, dataset)""",
            "DROP INDEX measurements_by_node",
            "CREATE UNIQUE INDEX measurements_by_node ON measurements (node, at, sha256, host, dataset)",
        ),
    ),
    Migration(
        3,
        sqlite=(
            "ALTER TABLE edges ADD COLUMN from_command INTEGER NOT NULL DEFAULT 0",
            "ALTER TABLE edges ADD COLUMN attempted INTEGER NOT NULL DEFAULT 0",
        ),
    ),
    # The text of imported logs is kept.
    Migration(
        4,
        sqlite=(
            "CREATE TABLE chunks (text TEXT NOT NULL, line INTEGER NOT NULL, packed BLOB NOT NULL)",
            "CREATE UNIQUE INDEX chunks_by_line ON chunks (text, line)",
        ),
        neo4j=("CREATE INDEX chunks_by_line IF NOT EXISTS FOR (n:Chunk) ON (n.text, n.line)",),
    ),
    # The overview's tallies. `summary/catching_up.py` counts the runs that are listed here.
    Migration(
        5,
        sqlite=(
            """CREATE TABLE tallies (
                topic TEXT, bucket INTEGER, host TEXT, subject TEXT, user TEXT, login INTEGER, session INTEGER,
                run TEXT, dataset TEXT, times INTEGER, first INTEGER, last INTEGER, node TEXT,
                PRIMARY KEY (topic, bucket, host, subject, user, login, session, run, dataset)
            ) WITHOUT ROWID""",
            "INSERT INTO entries SELECT 'uncounted runs', key, body FROM runs",
        ),
        neo4j=(
            "CREATE CONSTRAINT key_of_Tally IF NOT EXISTS FOR (n:Tally) REQUIRE n.key IS UNIQUE",
            "CREATE INDEX tallies_by_time IF NOT EXISTS FOR (n:Tally) ON (n.topic, n.bucket)",
            "MATCH (r:Run) MERGE (n:Entry {key: r.key, shelf: 'uncounted runs'}) ON CREATE SET n.value = r.body",
        ),
    ),
    # Sockets are looked up by when they opened, to join hosts whose logs lack whole tuples.
    Migration(
        6,
        sqlite=(
            "ALTER TABLE nodes ADD COLUMN opened INTEGER",
            "CREATE INDEX by_opened ON nodes (opened) WHERE opened IS NOT NULL",
        ),
        neo4j=("CREATE INDEX by_opened IF NOT EXISTS FOR (n:Node) ON (n.by_opened)",),
    ),
    # Searches and retention go through indexes of text and of time. A text that may have been cut is marked.
    Migration(
        7,
        sqlite=(
            "UPDATE nodes SET text = text || char(1, 1, 1) WHERE length(text) >= 256",
            """CREATE VIEW node_texts AS SELECT n, coalesce(text, '') || coalesce(
                (SELECT group_concat(' ' || names.text, '') FROM names WHERE node = n), '')
                || coalesce(' ' || json_extract(facts, '$.user'), '')
                || coalesce(json_extract(facts, '$.audit_keys'), '') AS text FROM nodes""",
            """CREATE VIRTUAL TABLE text_index USING fts5(
                text, content = '', tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0)""",
            "INSERT INTO text_index (rowid, text) SELECT n, text FROM node_texts",
            "CREATE INDEX by_last_seen ON nodes (last_seen)",
            "CREATE INDEX live_by_first_seen ON nodes (first_seen) WHERE instr(owners, '*')",
        ),
        neo4j=(
            r"""MATCH (n:Node) WHERE size(n.text) >= 256 AND NOT n.text ENDS WITH '\u0001'
                CALL (n) { SET n.text = n.text + '\u0001\u0001\u0001' } IN TRANSACTIONS OF 10000 ROWS""",
            "CREATE TEXT INDEX by_text IF NOT EXISTS FOR (n:Node) ON (n.text)",
            "CREATE TEXT INDEX names_by_text IF NOT EXISTS FOR (n:Name) ON (n.text)",
            *(f"CREATE INDEX by_{it} IF NOT EXISTS FOR (n:Node) ON (n.{it})" for it in ("user", "audit_keys")),
            "CREATE INDEX by_last_seen IF NOT EXISTS FOR (n:Node) ON (n.last_seen)",
            "CREATE INDEX by_first_seen IF NOT EXISTS FOR (n:Node) ON (n.first_seen)",
        ),
    ),
    # The nodes of each program, container and peer are counted by host.
    Migration(
        8,
        sqlite=(
            """CREATE TABLE counters (
                key TEXT, digest INTEGER, host TEXT, nodes INTEGER, first INTEGER, last INTEGER,
                PRIMARY KEY (key, digest, host)
            ) WITHOUT ROWID""",
            *(
                f"""INSERT INTO counters SELECT '{key}', {key}, host, count(*), min(first_seen), max(last_seen)
                FROM nodes WHERE {key} IS NOT NULL GROUP BY 2, 3"""
                for key in ("exe", "container", "ip", "dns")
            ),
        ),
        neo4j=(
            "CREATE CONSTRAINT key_of_Counter IF NOT EXISTS FOR (n:Counter) REQUIRE n.key IS UNIQUE",
            "CREATE INDEX stale_counters IF NOT EXISTS FOR (n:Counter) ON (n.stale)",
            *(
                f"""MATCH (n:Node) WHERE n.by_{key} IS NOT NULL
                WITH n.by_{key} AS digest, n.host AS host, count(*) AS nodes, min(n.first_seen) AS first,
                    max(n.last_seen) AS last
                CALL (*) {{
                    MERGE (c:Counter {{key: '{key}/' + digest + '/' + host}})
                    SET c.host = host, c.nodes = nodes, c.first = first, c.last = last
                }} IN TRANSACTIONS OF 10000 ROWS"""
                for key in ("exe", "container", "ip", "dns")
            ),
        ),
    ),
    # Edges can be intervals and have causes, and a process's relays are kept beside them.
    Migration(
        9,
        sqlite=(
            *(
                f"ALTER TABLE edges ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0"
                for column in ("interval", "position", "cause", "cause_guessed")
            ),
            "CREATE INDEX by_cause ON edges (source, cause) WHERE cause != 0",
            "CREATE TABLE relays (dataset TEXT, process TEXT, first INTEGER, last INTEGER, packed BLOB)",
            "CREATE INDEX relays_by_time ON relays (process, first)",
        ),
        neo4j=(
            "CREATE INDEX by_cause IF NOT EXISTS FOR ()-[e:FLOW]-() ON (e.source, e.cause)",
            "CREATE INDEX relays_by_time IF NOT EXISTS FOR (n:Relays) ON (n.process, n.first)",
        ),
    ),
    # Short connections are kept in packs.
    Migration(
        10,
        sqlite=(
            """CREATE TABLE packs (
                n INTEGER PRIMARY KEY, dataset TEXT, host TEXT, boot TEXT, process TEXT, first INTEGER, last INTEGER,
                size INTEGER, ops TEXT, moved TEXT, text TEXT, packed BLOB)""",
            "CREATE INDEX packs_by_start ON packs (process, first)",
            "CREATE INDEX packs_by_end ON packs (process, last)",
            "CREATE INDEX packs_by_time ON packs (last)",
            "CREATE INDEX packs_by_dataset ON packs (dataset, last)",
            """CREATE TABLE pack_keys (
                digest INTEGER, last INTEGER, pack INTEGER, PRIMARY KEY (digest, last, pack)) WITHOUT ROWID""",
            """CREATE VIRTUAL TABLE pack_texts USING fts5(
                text, content = '', tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0)""",
        ),
        neo4j=(
            "CREATE INDEX packs_by_start IF NOT EXISTS FOR (p:Pack) ON (p.process, p.first)",
            "CREATE INDEX packs_by_end IF NOT EXISTS FOR (p:Pack) ON (p.process, p.last)",
            "CREATE INDEX packs_by_time IF NOT EXISTS FOR (p:Pack) ON (p.last)",
            "CREATE INDEX packs_by_dataset IF NOT EXISTS FOR (p:Pack) ON (p.dataset, p.last)",
            "CREATE TEXT INDEX packs_by_text IF NOT EXISTS FOR (p:Pack) ON (p.text)",
            "CREATE INDEX pack_keys IF NOT EXISTS FOR ()-[k:HOLDS]-() ON (k.digest, k.last)",
        ),
    ),
]


def pending(version: int, graph: str) -> list[Migration]:
    """Returns the migrations that a graph of this version lacks, and refuses a graph from a newer Backtrail."""
    latest = MIGRATIONS[-1].version
    if version > latest:
        raise BadInputError(
            f"{graph} was written by a newer Backtrail (schema {version}; this one reads up to {latest}); "
            "upgrade to open it"
        )
    return [migration for migration in MIGRATIONS if migration.version > version]
