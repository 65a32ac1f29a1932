"""The fields of a stored edge, from which both stores build their statements.

To give edges a new property, add it to `Edge` with a default, and add its SQLite column in a migration.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple, fields

from backtrail_graph.model.types import Edge

_FIELDS = fields(Edge)

FLAGS = [index for index, field in enumerate(_FIELDS) if field.type is bool]
"""The places of the fields that are true or false."""

PROPERTIES = tuple(field.name for field in _FIELDS[2:])
"""The names of an edge's fields after `source` and `target`, which each store represents in its own way."""

DEFAULTS = {field.name: field.default for field in _FIELDS if not field.required}


def properties_of(edge: Edge) -> tuple[Any, ...]:
    """Returns the edge's values in the order of `PROPERTIES`."""
    return astuple(edge)[2:]


def edge_of(row: Sequence[Any]) -> Edge:
    """Builds an edge from its source's id, its target's id and its `PROPERTIES`. A flag may be 0 or 1."""
    values = list(row)
    for index in FLAGS:
        values[index] = bool(values[index])
    return Edge(*values)
