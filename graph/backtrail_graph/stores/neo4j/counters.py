"""The statements that keep the counters of `stores/prevalence.py` in Neo4j. A counter's key is KEY/DIGEST/HOST."""

from collections.abc import Collection

from neo4j import ManagedTransaction

from backtrail_graph.model.index_keys import Value, digest
from backtrail_graph.stores.prevalence import COUNTED, CounterChange

DIGESTS = ", ".join(f"n.by_{key}" for key in COUNTED)

_ADD = """
UNWIND $rows AS row MERGE (c:Counter {key: row[0] + '/' + row[1] + '/' + row[2]})
ON CREATE SET c.host = row[2], c.nodes = row[3], c.first = row[4], c.last = row[5]
ON MATCH SET c.nodes = c.nodes + row[3],
    c.first = CASE WHEN row[4] < c.first THEN row[4] ELSE c.first END,
    c.last = CASE WHEN row[5] > c.last THEN row[5] ELSE c.last END
WITH c WHERE c.nodes <= 0 DELETE c
"""

READ = """
UNWIND $prefixes AS prefix MATCH (c:Counter) WHERE c.key STARTS WITH prefix AND c.nodes > 0
WITH c.host AS host, sum(c.nodes) AS nodes, min(c.first) AS first, max(c.last) AS last
RETURN collect([host, nodes, first, last])
"""

RETIME = tuple(
    f"""MATCH (c:Counter) WHERE c.stale IS NOT NULL AND c.key STARTS WITH '{key}/'
    WITH toInteger(split(c.key, '/')[1]) AS digest, collect(c) AS stale CALL (digest, stale) {{
        FOREACH (c IN stale | REMOVE c.stale)
        WITH digest MATCH (n:Node {{by_{key}: digest}})
        WITH digest, n.host AS host, min(n.first_seen) AS first, max(n.last_seen) AS last
        MATCH (c:Counter {{key: '{key}/' + digest + '/' + host}}) SET c.first = first, c.last = last
    }} IN TRANSACTIONS OF 100 ROWS"""
    for key in COUNTED
)
"""Sets the times of the stale counters to those of the nodes that remain."""


def add(tx: ManagedTransaction, changes: list[CounterChange]) -> None:
    if changes:
        tx.run(_ADD, rows=list(map(list, changes)))


def prefixes_of(key: str, values: Collection[Value]) -> dict[str, list[str]]:
    """Returns the parameters of `READ`."""
    return {"prefixes": list({f"{key}/{digest(value)}/" for value in values})}


def subtract(*, stale: bool = False) -> str:
    """Returns the clause that takes off the nodes of the list `doomed`, and may mark their counters for `RETIME`."""
    keys = ", ".join(f"'{key}/' + n.by_{key} + '/' + n.host" for key in COUNTED)
    return f"""CALL (doomed) {{
        UNWIND doomed AS n UNWIND [{keys}] AS key WITH key, count(*) AS nodes WHERE key IS NOT NULL
        MATCH (c:Counter {{key: key}}) SET c.nodes = c.nodes - nodes{", c.stale = true" if stale else ""}
        WITH c WHERE c.nodes <= 0 DELETE c
    }}"""
