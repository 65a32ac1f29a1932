"""Prints the answers that are lists."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from backtrail_cli.output.labels import clock, label
from backtrail_graph.model.blind_spots import with_sources
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import HopCounts, NodeList, OmittedView, PrevalenceView, Subgraph

_CAVEATS = 3


def node_lines(found: NodeList | Subgraph) -> Iterator[Text]:
    for node in found.nodes:
        context = escape_controls(f", {node.security_label}") if node.security_label else ""
        yield Text.assemble(f"id:{node.id}  {clock(node.last_seen)}  ", label(node, with_host=True), (context, "dim"))


def process_lines(graph: Subgraph) -> Iterator[Text]:
    with_host = len({node.host_id for node in graph.nodes}) > 1
    for node in graph.nodes:
        yield Text.assemble((clock(node.started or node.first_seen), "dim"), "  ", label(node, with_host=with_host))
    yield from omitted_lines(graph.omitted, every=True)


def flow_lines(graph: Subgraph, caveats: bool = True) -> Iterator[Text]:
    with_host = len({node.host_id for node in graph.nodes}) > 1
    labels = {node.id: label(node, with_host=with_host) for node in graph.nodes}
    for edge in graph.edges:
        arrow = escape_controls(
            f"  ─{edge.op}{' (attempted)' if edge.attempted else ' (inferred)' * bool(edge.inferred)}→  "
        )
        yield Text.assemble((clock(edge.first), "dim"), "  ", labels[edge.source], arrow, labels[edge.target])
    yield from omitted_lines(graph.omitted, every=caveats)


def path_lines(path: Subgraph) -> Iterator[Text]:
    """Shows a flow that lasted at the time when the path can have taken it, and not when it began."""
    edges, reached = [], ""
    for edge in path.edges:
        reached = max(edge.first, min(reached, edge.last or reached))
        edges.append(edge.model_copy(update={"first": reached}))
    return flow_lines(path.model_copy(update={"edges": edges}))


def count_lines(hop: HopCounts) -> Iterator[Text]:
    yield label(hop.node, with_host=True)
    for row in hop.counts:
        yield Text(escape_controls(f"{row.count:8,}{'+' if hop.partial else ''}  {row.op}  {row.kind}"))


def prevalence_lines(found: PrevalenceView) -> Iterator[Text]:
    yield Text(f"on {len(found.hosts):,} of {found.known_hosts:,} hosts")
    for row in found.hosts:
        yield Text(f"{row.count:8,}  {clock(row.first)} to {clock(row.last)}  {escape_controls(row.host)}")


def omitted_lines(omissions: list[OmittedView], *, every: bool = False) -> Iterator[Text]:
    """Yield each caveat with its span if `every`, and otherwise one paragraph of the few that bear on the answer."""
    if every and omissions:
        yield Text("\nNot shown", "bold")
        yield from (Text(escape_controls(f"  {_origin(it)}{_caveat(it, dated=True)}")) for it in omissions)
    elif omissions:
        chosen = sorted((it for it in omissions if not it.minor), key=lambda it: it.reason == "not_logged")[:_CAVEATS]
        by_origin = groupby(sorted(chosen, key=_origin), _origin)
        said = [
            origin + "; ".join(_caveat(it, dated=it.reason != "not_logged") for it in own) for origin, own in by_origin
        ]
        rest = len(omissions) - len(chosen)
        hint = f"--caveats lists {rest} more" if chosen else f"nothing grave; --caveats lists {rest} minor caveats"
        yield Text.assemble(
            ("\nNot shown: ", "bold"), escape_controls("".join(f"{it}. " for it in said)), (hint * bool(rest), "dim")
        )


def _origin(it: OmittedView) -> str:
    return f"on {it.host}, " if it.host else ""


def _caveat(it: OmittedView, *, dated: bool) -> str:
    count = f" [{it.count:,}]" if it.count else ""
    span = f" ({clock(it.first) or 'the beginning'} to {clock(it.last) or 'now'})" if it.first or it.last else ""
    return f"{with_sources(it.message, [it.source])}{count}{span * dated}"
