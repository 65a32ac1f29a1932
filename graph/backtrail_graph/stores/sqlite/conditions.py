"""The conditions that select nodes in SQLite, each with its parameters."""

from collections.abc import Collection
from typing import NamedTuple

from backtrail_graph.model.index_keys import CUT_MARK, Key, Value, digest
from backtrail_graph.store import Scan
from backtrail_graph.stores.sqlite import text_index
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json

Conditions = dict[str, list[object]]


class Wanted(NamedTuple):
    """What a search asks of a node, in the form for each way of reaching nodes."""

    tests: Conditions  # of a node that is at hand
    source: str | None = None  # yields the candidates through an index, as the table `found`
    source_parameters: tuple[object, ...] = ()


def having(key: Key, values: Collection[Value]) -> Wanted:
    digests = as_json([digest(value) for value in values])
    if key is Key.PATH:
        test = f"EXISTS (SELECT 1 FROM names WHERE node = n AND +path {ANY_OF})"
        return Wanted({test: [digests]}, f"SELECT DISTINCT node AS row FROM names WHERE path {ANY_OF}", (digests,))
    if key is Key.SHA256:  # any that the node has had
        test = f"sha256 {ANY_OF} OR EXISTS (SELECT 1 FROM measurements WHERE node = id AND +digest {ANY_OF})"
        source = f"""SELECT n AS row FROM nodes WHERE sha256 {ANY_OF}
            UNION SELECT n FROM measurements JOIN nodes ON id = node WHERE digest {ANY_OF}"""
        return Wanted({test: [digests, digests]}, source, (digests, digests))
    return Wanted({f"+{key} {ANY_OF}": [digests]}, f"SELECT n AS row FROM nodes WHERE {key} {ANY_OF}", (digests,))


def passing(scan: Scan) -> Wanted:
    tests: Conditions = {"kind = ?": [scan.kind]} if scan.kind else {}
    if scan.text:
        named = "EXISTS (SELECT 1 FROM names WHERE node = n AND instr(names.text, ?))"
        tests[f"instr(text, ?) OR instr(text, ?) OR {named}"] = [scan.text, CUT_MARK, scan.text]
    if scan.facts:
        has = f"EXISTS (SELECT 1 FROM json_each(facts, ?) WHERE value {ANY_OF})"
        tests[" OR ".join([has] * len(scan.facts))] = [
            parameter for name, values in scan.facts.items() for parameter in (f"$.{name}", as_json(values))
        ]
    texts = [scan.text, CUT_MARK]
    if fact := scan.indexed_fact:  # the index has these as they stand in the JSON
        texts = [as_json(value)[1:-1] for value in scan.facts[fact]]
    if not all(map(text_index.can_find, texts)):
        return Wanted(tests)
    source = "SELECT rowid AS row FROM text_index WHERE text_index MATCH ?"
    return Wanted(tests, source, (text_index.query_for(*texts),))


def as_sql(conditions: Conditions) -> tuple[str, list[object]]:
    """Returns the conjunction of the conditions, and its parameters."""
    return " AND ".join(f"({it})" for it in conditions), [value for values in conditions.values() for value in values]
