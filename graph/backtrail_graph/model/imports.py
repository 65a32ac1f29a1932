"""What imports leave in the metadata store for those who read the graph."""

from collections.abc import Collection

from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.model.types import Node
from backtrail_graph.store import Store

UNFINISHED = "unfinished imports"
"""The namespace whose keys are the datasets that are being imported, or whose import was cut off."""

SUCCESSORS = "successors of nodes"
"""The namespace that maps the id of a node that a rebuild replaced to the id of the node that took its place."""

_MOST_REBUILDS = 200


def unfinished_imports(metadata: MetadataStore) -> list[str]:
    """Returns a sentence for each import that has not finished."""
    return [
        f"the import of {name} is incomplete: it is still running, or was cut off and must be run again"
        for name in sorted(metadata.namespace(UNFINISHED))
    ]


def current_nodes(store: Store, ids: Collection[str]) -> dict[str, Node]:
    """Returns the node that each id stands for today: its own, or the one that took its place in rebuilds."""
    found = store.nodes(ids)
    pending = {node_id: node_id for node_id in ids if node_id not in found}
    for _ in range(_MOST_REBUILDS):
        entries = store.metadata.entries(set(pending.values())) if pending else []
        successors = {entry.key: entry.value for entry in entries if entry.namespace == SUCCESSORS}
        if not successors:
            break
        nodes = store.nodes(set(successors.values()))
        pending = {asked: successors[old] for asked, old in pending.items() if old in successors}
        found |= {asked: nodes[pending.pop(asked)] for asked, new in list(pending.items()) if new in nodes}
    return found
