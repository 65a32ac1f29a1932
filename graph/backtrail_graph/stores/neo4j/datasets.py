"""Deletes a dataset from Neo4j, in small transactions. If that is interrupted, it is still listed and can be redone."""

from neo4j import Session

from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.stores.changes import owner_mark
from backtrail_graph.stores.neo4j import counters, packs
from backtrail_graph.stores.neo4j.write import RECORD_LABELS

_ROWS = 10_000
_OWNED = "MATCH (owned:Node) WHERE owned.first_seen <= $until AND owned.owners CONTAINS $mark"

# Setting the owners takes the lock, so what ingest has reported meanwhile is seen and kept.
_DISOWN = "SET x.owners = replace(x.owners, $mark, '') WITH x WHERE x.owners = ''"
_FLOWS = f"""
{_OWNED} MATCH ()-[x:FLOW]->(owned) WHERE x.owners CONTAINS $mark
CALL (x) {{ {_DISOWN} DELETE x }} IN TRANSACTIONS OF {_ROWS} ROWS
"""
_NODES = f"""
{_OWNED} WITH owned AS x CALL (x) {{
    {_DISOWN} WITH x, [x] AS doomed
    {counters.subtract(stale=True)}
    FOREACH (name IN [(x)-[:NAMED]->(m) | m] | DETACH DELETE name) DETACH DELETE x
}} IN TRANSACTIONS OF {_ROWS} ROWS
"""
_RECORDS = [
    f"MATCH (x:{label} {{dataset: $dataset}}) CALL (x) {{ DELETE x }} IN TRANSACTIONS OF {_ROWS} ROWS"
    for label in reversed(RECORD_LABELS)  # so that runs go last
]


def delete_dataset(session: Session, dataset: str, until: int) -> None:
    while session.execute_write(packs.remove, dataset, TIME_MAX):
        pass
    for query in (_FLOWS, _NODES, *counters.RETIME, *_RECORDS):
        session.run(query, mark=owner_mark(dataset), dataset=dataset, until=until).consume()
