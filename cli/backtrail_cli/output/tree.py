"""Prints a trace as a tree that grows from its start."""

from collections import defaultdict, deque
from collections.abc import Iterator

from rich.text import Text

from backtrail_cli.output.labels import clock, label
from backtrail_cli.output.listings import omitted_lines
from backtrail_graph.model.operations import DECISIONS, operation_of, target_acts
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import EdgeView, NodeView, TraceView

_DEEPEST_INDENT = 40  # a longer chain goes on at this depth, so that the output stays linear in the trace's size


def trace_lines(trace: TraceView) -> Iterator[Text]:
    nodes = {node.id: node for node in trace.nodes}
    with_host = len({node.host_id for node in trace.nodes}) > 1
    yield label(nodes[trace.start], with_host=True)
    for indent, node, edges in _outline(trace):
        yield Text.assemble(
            (indent, "dim"), _link(trace, nodes[edges[0].source], edges), " ", label(nodes[node], with_host=with_host)
        )
    if trace.entry_points or trace.further_entry_points:
        yield Text("\nEntry points", "bold")
    for entry in trace.entry_points:
        yield Text(escape_controls(f"  {entry.score:.2f}  {entry.reason}"))
    if further := len(trace.further_entry_points):
        yield Text(f"  {further} less likely; --entries N shows the best N", "dim")
    if trace.impact:
        yield Text("\nImpact", "bold")
    for item in trace.impact:
        where = f" on {item.host}" if with_host else ""
        yield Text(escape_controls(f"  {item.category.replace('_', ' '):14}{item.name}{where}: {item.reason}"))
    yield from omitted_lines(trace.omitted)
    yield Text()
    for seal in trace.evidence:
        yield Text(escape_controls(f"{seal.host}: {seal.message}"), "bold red" if seal.status == "failed" else "dim")


def _link(trace: TraceView, source: NodeView, edges: list[EdgeView]) -> Text:
    backward = trace.direction == "backward"
    verbs = dict.fromkeys(_verb(edge, source, backward) for edge in edges)
    doubt = "likely " if any(edge.likely for edge in edges) else "inferred: " if all(e.inferred for e in edges) else ""
    return Text.assemble((clock(edges[0].first)[11:], "dim"), escape_controls(f" {doubt}{', '.join(verbs)}"))


def _verb(edge: EdgeView, source: NodeView, backward: bool) -> str:
    """Return what the node above did to the node below, or what was done to it."""
    if edge.op in DECISIONS:
        return f"tried{' by' if backward else ''} [{edge.op.replace('_', ' ')}, {edge.detail}]"
    operation = operation_of(edge.op, then_exec=edge.then_exec)
    above_acts = target_acts(operation, source.member_kind or source.kind) == backward
    return operation.active if above_acts else operation.passive


def _outline(trace: TraceView) -> Iterator[tuple[str, str, list[EdgeView]]]:
    """Each node once, below the node through which it is nearest to the start, with the edges between the two."""
    links: defaultdict[str, dict[str, list[EdgeView]]] = defaultdict(dict)
    for edge in trace.edges:
        near, far = (edge.target, edge.source) if trace.direction == "backward" else (edge.source, edge.target)
        links[near].setdefault(far, []).append(edge)
    groups = {node.id for node in trace.nodes if node.kind == "group"}
    children: dict[str, list[str]] = {trace.start: []}
    queue = deque([trace.start])
    while queue:
        near = queue.popleft()
        children[near] = sorted((far for far in links[near] if far not in children), key=groups.__contains__)
        children |= {far: [] for far in children[near]}
        queue += children[near]

    stack = [("", trace.start, child) for child in reversed(children[trace.start])]
    while stack:
        stem, parent, node = stack.pop()
        last = node == children[parent][-1]
        yield stem + ("└─ " if last else "├─ "), node, links[parent][node]
        stem = (stem + ("   " if last else "│  "))[: _DEEPEST_INDENT * 3]
        stack += [(stem, node, child) for child in reversed(children[node])]
