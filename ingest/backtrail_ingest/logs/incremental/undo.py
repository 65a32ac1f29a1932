"""Takes back what a dataset did to the nodes and edges of those beneath it. Deleting it removes only its own."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TypeVar

import msgspec
import zstandard
from msgspec.structs import asdict, replace

from backtrail_graph.integrity.metadata_store import Chunk
from backtrail_graph.model.types import Direction, Edge, Facts, Name, Node, Update
from backtrail_graph.store import Store, Window
from backtrail_ingest.logs.evidence.catalog import stored_chunks

Values = TypeVar("Values", Facts, Name)

_MOST_AT_ONE_TIME = 10_000  # edges into one node
_VALUES = msgspec.msgpack.Decoder(tuple[list[Node], list[Edge], list[Node]])  # and what was then said of the nodes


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
    given = [node for update in updates for node in update.nodes if node.id in nodes]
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
    """Takes from these hosts' nodes only what the datasets said of them, and what nobody has changed since."""
    for dataset in reversed(datasets) if hosts else ():
        for chunk in reversed(list(stored_chunks(store.metadata, _text_id(dataset)))):
            nodes, _, given = _VALUES.decode(zstandard.decompress(chunk.packed))
            if before := {node.id: node for node in nodes if node.host in hosts}:
                said = defaultdict(list)
                for node in given:
                    said[node.id].append(node)
                store.revise(before, partial(_without, said, before))


def _without(said: Mapping[str, list[Node]], before: Mapping[str, Node], node: Node) -> Node:
    """Returns a node without what was said of it. Its `last_seen` stays, since that may hide another writer's."""
    own, old = said[node.id], before[node.id]
    names = []
    for name in node.names:
        same = [it for report in own for it in report.names if _is_same(it, name)]
        earlier = next((it for it in old.names if _is_same(it, name)), replace(name, seen=0, gone=0))
        names.append(_reverted(name, earlier, same))
    return replace(
        node,
        first_seen=old.first_seen if any(it.first_seen == node.first_seen for it in own) else node.first_seen,
        facts=_reverted(node.facts, old.facts, [it.facts for it in own]),
        names=[name for name in names if name.seen or name.gone],
    )


def _is_same(one: Name, other: Name) -> bool:
    return (one.path, one.namespace) == (other.path, other.namespace)


def _reverted(present: Values, before: Values, said: list[Values]) -> Values:
    """Gives each field that still has a value that was said the one that it had before."""
    own = (name for name, value in asdict(present).items() if any(getattr(it, name) == value for it in said))
    return replace(present, **{name: getattr(before, name) for name in own})


def forget_values(store: Store, dataset: str) -> None:
    store.metadata.remove_chunks(_text_id(dataset))


def _text_id(dataset: str) -> str:
    return f"values before {dataset}"
