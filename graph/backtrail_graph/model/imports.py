"""What imports leave in the metadata store for those who read the graph."""

from collections.abc import Collection

from backtrail_graph.integrity.metadata_store import MetadataStore

UNFINISHED = "unfinished imports"
"""The namespace whose keys are the datasets that are being imported, or whose import was cut off."""

SUCCESSORS = "successors of nodes"
"""The namespace that maps the id of a node that a rebuild replaced to the id of the node that took its place."""


def unfinished_imports(metadata: MetadataStore) -> list[str]:
    """Returns a sentence for each import that has not finished."""
    return [
        f"the import of {name} is incomplete: it is still running, or was cut off and must be run again"
        for name in sorted(metadata.namespace(UNFINISHED))
    ]


def successors(metadata: MetadataStore, ids: Collection[str]) -> dict[str, str]:
    """Returns the id that took the place of each of these that a rebuild replaced. It may have been replaced too."""
    return {entry.key: entry.value for entry in metadata.entries(ids) if entry.namespace == SUCCESSORS}
