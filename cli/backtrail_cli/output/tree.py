"""Prints a trace as a tree that grows from its starts."""

from collections import defaultdict, deque
from collections.abc import Iterator

from rich.text import Text

from backtrail_cli.output.labels import clock, label
from backtrail_cli.output.listings import omitted_lines
from backtrail_graph.model.operations import DECISIONS, operation_of, target_acts
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import EdgeView, NodeView, TraceView

_DEEPEST_INDENT = 40  # a longer chain goes on at this depth, so that the output stays linear in the trace's size


def trace_lines(trace: TraceView, caveats: bool = False) -> Iterator[Text]:
    nodes = {node.id: node for node in trace.nodes}
    with_host = len({node.host_id for node in trace.nodes}) > 1
    dated = len({edge.first[:10] for edge in trace.edges}) > 1
    for indent, node, edges in _outline(trace):
        if edges:
            link = _link(trace, nodes[edges[0].source], edges, dated)
            yield Text.assemble((indent, "dim"), link, " ", label(nodes[node], with_host=with_host))
        else:
            yield label(nodes[node], with_host=True)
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
        doubt = " (attempted)" if item.attempted else " (inferred)" if item.inferred else ""
        yield Text(escape_controls(f"  {item.category.replace('_', ' '):18}{item.name}{where}: {item.reason}{doubt}"))
    yield from omitted_lines(trace.omitted, every=caveats)
    yield Text()
    for seal in trace.evidence:
        yield Text(escape_controls(f"{seal.host}: {seal.message}"), "bold red" if seal.status == "failed" else "dim")


def _link(trace: TraceView, source: NodeView, edges: list[EdgeView], dated: bool) -> Text:
    backward = trace.direction == "backward"
    verbs = dict.fromkeys(_verb(edge, source, backward) for edge in edges)
    doubts = {
        "likely ": any(edge.likely for edge in edges),
        "attempted: ": all(edge.attempted for edge in edges),
        "inferred: ": all(edge.inferred for edge in edges),
        "routinely ": all(edge.interval for edge in edges),
    }
    doubt = next((word for word, holds in doubts.items() if holds), "")
    time = clock(edges[0].first)
    return Text.assemble((time if dated else time[11:], "dim"), escape_controls(f" {doubt}{', '.join(verbs)}"))


def _verb(edge: EdgeView, source: NodeView, backward: bool) -> str:
    """Return what the node above did to the node below, or what was done to it."""
    if edge.op in DECISIONS:
        return f"tried{' by' if backward else ''} [{edge.op.replace('_', ' ')}, {edge.detail}]"
    operation = operation_of(edge.op, then_exec=edge.then_exec)
    above_acts = target_acts(operation, source.member_kind or source.kind) == backward
    return operation.active if above_acts else operation.passive


def _outline(trace: TraceView) -> Iterator[tuple[str, str, list[EdgeView]]]:
    """Each node once, below the node through which it is nearest to a root, with the edges between the two."""
    links: defaultdict[str, dict[str, list[EdgeView]]] = defaultdict(dict)
    for edge in trace.edges:
        near, far = (edge.target, edge.source) if trace.direction == "backward" else (edge.source, edge.target)
        links[near].setdefault(far, []).append(edge)
    groups = {node.id for node in trace.nodes if node.kind == "group"}
    reached = {far for near, own in links.items() for far in own if far != near}
    starts = set(trace.starts)
    # Of many starts, those that lead to the others come first. A group of starts has no edges.
    roots = [node for node in trace.nodes if node.id in starts or node.id not in reached]
    roots.sort(key=lambda node: (node.id in reached and len(starts) > 1, node.id in groups, node.first_seen or ""))
    children: dict[str, list[str]] = {}
    for root in (node.id for node in roots if node.id not in children):
        children[root] = []
        queue = deque([root])
        while queue:
            near = queue.popleft()
            children[near] = sorted((far for far in links[near] if far not in children), key=groups.__contains__)
            children |= {far: [] for far in children[near]}
            queue += children[near]
        yield "", root, []
        stack = [("", root, child) for child in reversed(children[root])]
        while stack:
            stem, parent, node = stack.pop()
            last = node == children[parent][-1]
            yield stem + ("└─ " if last else "├─ "), node, links[parent][node]
            stem = (stem + ("   " if last else "│  "))[: _DEEPEST_INDENT * 3]
            stack += [(stem, node, child) for child in reversed(children[node])]
