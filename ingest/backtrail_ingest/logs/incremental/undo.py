"""Takes back what a dataset did to the nodes and edges of those beneath it. Deleting it removes only its own."""

from collections.abc import Collection, Sequence

import msgspec
import zstandard
from msgspec.structs import asdict, replace

from backtrail_graph.integrity.metadata_store import Chunk
from backtrail_graph.model.types import Direction, Edge, Facts, Node, Update
from backtrail_graph.store import Store, Window
from backtrail_ingest.logs.evidence.catalog import stored_chunks

_MOST_AT_ONE_TIME = 10_000  # edges into one node
_VALUES = msgspec.msgpack.Decoder(tuple[list[Node], list[Edge], dict[str, Facts]])  # and the facts that were then given


def note_values(store: Store, dataset: str, number: int, updates: Sequence[Update]) -> None:
    """Keeps the present values of what the updates are about to change. `number` rises with each call."""
    nodes = store.nodes({node.id for update in updates for node in update.nodes})
    if not nodes:
        return
    again = [
        edge
        for update in updates
        for edge in update.edges
        if edge.source in nodes and edge.target in nodes
        if edge.first <= min(nodes[edge.source].last_seen, nodes[edge.target].last_seen)
    ]
    keys, windows = {edge.key for edge in again}, {Window(edge.target, edge.first, edge.first) for edge in again}
    pages = store.edges(Direction.BACKWARD, list(windows), _MOST_AT_ONE_TIME) if windows else []
    edges = [edge for page in pages for edge in page if edge.key in keys]
    given: dict[str, Facts] = {}
    for node in (node for update in updates for node in update.nodes if node.id in nodes):
        given[node.id] = given[node.id].overlaid(node.facts) if node.id in given else node.facts
    packed = zstandard.compress(msgspec.msgpack.encode((list(nodes.values()), edges, given)), 1)
    store.metadata.put_chunks(_text_id(dataset), [Chunk(number, packed)])


def restore_values(store: Store, datasets: Sequence[str], spared: Collection[str]) -> None:
    """Gives what is left the values that it had before these datasets, which are deleted and listed oldest first.

    The `spared` hosts are also written to by others, whose changes would be lost.
    """
    done: set[object] = set()
    for chunk in (chunk for dataset in datasets for chunk in stored_chunks(store.metadata, _text_id(dataset))):
        nodes, edges, _ = _VALUES.decode(zstandard.decompress(chunk.packed))
        left = store.nodes([node.id for node in nodes if node.host not in spared])
        nodes = [node for node in nodes if node.id in left and node.id not in done]
        edges = [edge for edge in edges if edge.source in left and edge.target in left and edge.key not in done]
        if nodes or edges:
            store.restore(nodes, edges)
            done.update((node.id for node in nodes), (edge.key for edge in edges))


def take_back_facts(store: Store, datasets: Sequence[str], hosts: Collection[str]) -> None:
    """Takes from these hosts' nodes only the facts that the datasets gave, and that nobody has changed since."""
    for dataset in reversed(datasets) if hosts else ():
        for chunk in reversed(list(stored_chunks(store.metadata, _text_id(dataset)))):
            nodes, _, given = _VALUES.decode(zstandard.decompress(chunk.packed))
            before = {node.id: node.facts for node in nodes if node.host in hosts}
            changed = []
            for node in store.nodes(before).values():
                own = (name for name, value in asdict(given[node.id]).items() if value == getattr(node.facts, name))
                facts = replace(node.facts, **{name: getattr(before[node.id], name) for name in own})
                changed += [replace(node, facts=facts)] if facts != node.facts else []
            if changed:
                store.restore(changed, [])


def forget_values(store: Store, dataset: str) -> None:
    store.metadata.remove_chunks(_text_id(dataset))


def _text_id(dataset: str) -> str:
    return f"values before {dataset}"
