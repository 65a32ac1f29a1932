"""Prints the answers that are lists."""

from collections.abc import Iterator

from rich.text import Text

from backtrail_cli.output.labels import clock, label
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import HopCounts, NodeList, OmittedView, PrevalenceView, Subgraph


def node_lines(found: NodeList | Subgraph) -> Iterator[Text]:
    for node in found.nodes:
        context = escape_controls(f", {node.security_label}") if node.security_label else ""
        yield Text.assemble(f"id:{node.id}  {clock(node.last_seen)}  ", label(node, with_host=True), (context, "dim"))


def process_lines(graph: Subgraph) -> Iterator[Text]:
    with_host = len({node.host_id for node in graph.nodes}) > 1
    for node in graph.nodes:
        yield Text.assemble((clock(node.started or node.first_seen), "dim"), "  ", label(node, with_host=with_host))
    yield from omitted_lines(graph.omitted)


def flow_lines(graph: Subgraph) -> Iterator[Text]:
    with_host = len({node.host_id for node in graph.nodes}) > 1
    labels = {node.id: label(node, with_host=with_host) for node in graph.nodes}
    for edge in graph.edges:
        arrow = escape_controls(f"  ─{edge.op}{' (inferred)' if edge.inferred else ''}→  ")
        yield Text.assemble((clock(edge.first), "dim"), "  ", labels[edge.source], arrow, labels[edge.target])
    yield from omitted_lines(graph.omitted)


def count_lines(hop: HopCounts) -> Iterator[Text]:
    yield label(hop.node, with_host=True)
    for row in hop.counts:
        yield Text(escape_controls(f"{row.count:8,}{'+' if hop.partial else ''}  {row.op}  {row.kind}"))


def prevalence_lines(found: PrevalenceView) -> Iterator[Text]:
    yield Text(f"on {len(found.hosts):,} of {found.known_hosts:,} hosts")
    for row in found.hosts:
        yield Text(f"{row.count:8,}  {clock(row.first)} to {clock(row.last)}  {escape_controls(row.host)}")


def omitted_lines(omissions: list[OmittedView]) -> Iterator[Text]:
    if omissions:
        yield Text("\nNot shown", "bold")
    for it in omissions:
        where = f"{it.host}: " if it.host else ""
        count = f" [{it.count:,}]" if it.count else ""
        span = f" ({clock(it.first) or 'the beginning'} to {clock(it.last) or 'now'})" if it.first or it.last else ""
        yield Text(escape_controls(f"  {where}{it.message}{count}{span}"))
