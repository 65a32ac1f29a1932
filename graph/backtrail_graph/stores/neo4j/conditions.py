"""The clauses that select nodes in Neo4j."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from backtrail_graph.model.index_keys import CUT_MARK, Key, Value, digest
from backtrail_graph.store import Scan

_BY_FACT = {
    "user": "MATCH (n:Node) WHERE n.user IN $users WITH n",
    "audit_keys": "MATCH (n:Node) WHERE n.audit_keys IS NOT NULL WITH n",  # no index serves the items of a list
}


class Wanted(NamedTuple):
    """What a search asks of the node `n`, in the form for each way of reaching nodes."""

    test: str  # of a node that is at hand
    source: str | None  # yields the candidates through an index
    parameters: dict[str, Any]


def having(key: Key, values: Collection[Value]) -> Wanted:
    parameters = {"digests": [digest(value) for value in values]}
    if key is Key.PATH:
        source = "MATCH (m:Name) WHERE m.by_path IN $digests MATCH (n)-[:NAMED]->(m) WITH DISTINCT n"
        return Wanted("any(path IN [(n)-[it:NAMED]->() | it.path] WHERE path IN $digests)", source, parameters)
    if key is Key.SHA256:  # any that the node has had
        test = "(n.by_sha256 IN $digests OR EXISTS { (m:Measurement {node: n.id}) WHERE m.digest IN $digests })"
        source = """CALL () { MATCH (n:Node) WHERE n.by_sha256 IN $digests RETURN n
            UNION MATCH (m:Measurement) WHERE m.digest IN $digests MATCH (n:Node {id: m.node}) RETURN n } WITH n"""
        return Wanted(test, source, parameters)
    return Wanted(f"n.by_{key} IN $digests", f"MATCH (n:Node) WHERE n.by_{key} IN $digests WITH n", parameters)


def passing(scan: Scan) -> Wanted:
    test = """($kind IS NULL OR n.kind = $kind)
        AND ($facts = [] OR any(fact IN $facts WHERE any(value IN [] + n[fact[0]] WHERE value IN fact[1])))"""
    facts = msgspec.to_builtins([[name, list(values)] for name, values in scan.facts.items()])
    parameters = {"kind": scan.kind and scan.kind.value, "facts": facts, "text": scan.text, "cut": CUT_MARK}
    if not scan.text:
        parameters["users"] = msgspec.to_builtins(list(scan.facts.get("user", ())))
        return Wanted(test, _BY_FACT.get(scan.indexed_fact or ""), parameters)
    test += """ AND (n.text CONTAINS $text OR n.text CONTAINS $cut
        OR any(name IN [(n)-[:NAMED]->(it) | it.text] WHERE name CONTAINS $text))"""
    source = """CALL () { MATCH (n:Node) WHERE n.text CONTAINS $text RETURN n
        UNION MATCH (n:Node) WHERE n.text CONTAINS $cut RETURN n
        UNION MATCH (m:Name) WHERE m.text CONTAINS $text MATCH (n)-[:NAMED]->(m) RETURN n } WITH n"""
    return Wanted(test, source, parameters)
