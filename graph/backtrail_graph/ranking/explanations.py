"""Says why a node is in the default view."""

from backtrail_graph.model.operations import operation_of, target_acts
from backtrail_graph.model.text import short_name
from backtrail_graph.ranking.visits import SearchResult


def why_shown(found: SearchResult, node: str) -> str:
    """Return the last step of the node's most believed path, and the factors that lowered that step's weight."""
    visit = found.best[node]
    if not visit.edge:
        return "The trace starts here."
    source, target = found.node(visit.edge.source), found.node(visit.edge.target)
    operation = operation_of(visit.edge.op)
    actor, other = (target, source) if target_acts(operation, source.kind) else (source, target)
    steps = f"{visit.depth} step{'s' * (visit.depth > 1)}"
    sentences = [f"It is {steps} from the start: {short_name(actor)} {operation.active} {short_name(other)}."]
    if visit.likely:
        sentences.append("That is the likeliest of several links.")
    if visit.reasons:
        sentences.append(f"It ranks lower because {', and '.join(visit.reasons)}.")
    return " ".join(sentences)
