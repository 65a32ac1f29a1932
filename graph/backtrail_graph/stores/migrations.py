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
