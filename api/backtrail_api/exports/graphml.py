"""Writes the evidence as GraphML, for Gephi, yEd or networkx."""

import io

import networkx as nx
from pydantic import BaseModel

from backtrail_api.exports.contents import ExportContents, description
from backtrail_graph.model.text import endpoint, escape_controls
from backtrail_query.schemas import Endpoint


def graphml(contents: ExportContents) -> str:
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(name=escape_controls(contents.title))
    marks = contents.marks()
    for node in contents.nodes().values():
        extra = {
            "label": escape_controls(node.name),
            "description": escape_controls(description(node)),
            "mark": marks.get(node.id, ""),
        }
        graph.add_node(node.id, **_attributes(node, "id", "argv", "argv_base64", "paths"), **extra)
    for number, edge in enumerate(contents.edges()):
        graph.add_edge(edge.source, edge.target, f"e{number}", **_attributes(edge, "source", "target"))
    out = io.BytesIO()
    nx.write_graphml_xml(graph, out)
    return out.getvalue().decode()


def _attributes(view: BaseModel, *left_out: str) -> dict[str, object]:
    """Returns a view's fields as scalars with control characters escaped, as GraphML requires."""
    values = ((name, endpoint(v.ip, v.port) if isinstance(v, Endpoint) else v) for name, v in view)
    return {
        name: value if isinstance(value, int | float) else escape_controls(str(value))
        for name, value in values
        if value is not None and name not in left_out
    }
