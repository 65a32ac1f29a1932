"""Lists the datasets that replays have written, in the order in which they lie on each other.

A long log is stored in segments, each of which ends at a checkpoint. What follows its last checkpoint is in the build
of its host, with the other sensors and the services. A layer is taken off only together with all those above it.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise, takewhile

import msgspec
from msgspec import Struct

from backtrail_graph.model.runs import BUILD_PREFIX
from backtrail_graph.store import Store
from backtrail_ingest.logs.incremental.state import remove_state
from backtrail_ingest.logs.incremental.undo import forget_values, restore_values, take_back_facts

_LAYERS = "layers of builds"


class Layer(Struct, omit_defaults=True):
    name: str
    number: int
    host: str = ""  # only a segment has this and the next fields
    inputs: str = ""  # stands for all that had been replayed by its end; empty unless it is whole
    events: int = 0  # by its end
    flows: dict[str, int] = {}  # by the label of their file
    has_state: bool = False


def new_name() -> str:
    return BUILD_PREFIX + os.urandom(8).hex()


class Layers:
    def __init__(self, store: Store) -> None:
        self._store, self._metadata = store, store.metadata
        layers = (msgspec.json.decode(body, type=Layer) for body in self._metadata.namespace(_LAYERS).values())
        self._layers = {layer.name: layer for layer in sorted(layers, key=lambda layer: layer.number)}

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._layers.values())

    def add(self, names: Iterable[str], host: str = "") -> list[Layer]:
        """Lists layers before anything is written to them, so that one that is cut off can be taken back."""
        above = max((layer.number for layer in self), default=0) + 1
        layers = [Layer(name, number, host) for number, name in enumerate(names, above)]
        self.save(layers)
        return layers

    def save(self, layers: list[Layer]) -> None:
        self._layers |= {layer.name: layer for layer in layers}
        if layers:
            self._metadata.put(_LAYERS, {layer.name: msgspec.json.encode(layer).decode() for layer in layers})

    def usable(self, host: str, inputs: Collection[str]) -> list[Layer]:
        """Returns the host's segments up to the last checkpoint that came after exactly one of these inputs."""
        segments = list(takewhile(lambda it: it.inputs in inputs, (it for it in self if it.host == host)))
        while segments and not segments[-1].has_state:
            segments.pop()
        return segments

    def thin_out(self, host: str) -> None:
        """Keeps ever fewer states the older they are, so that going back costs at most twice what it must."""
        saved = [layer for layer in self if layer.host == host and layer.has_state]
        before = 0
        for layer, following in pairwise(saved):
            if following.events - before <= saved[-1].events - following.events:
                layer.has_state = False
                self.save([layer])
                remove_state(self._metadata, layer.name)
            else:
                before = layer.events

    def remove(self, names: Collection[str]) -> None:
        """Deletes these datasets, and takes back what they did to the rest. It may be cut off and called again."""
        store = self._store
        layers = sorted((it for it in self if it.name in names), key=lambda it: (not it.host, it.number))
        for layer in layers:
            layer.inputs = ""
        self.save(layers)
        runs = store.runs()
        for name in names:
            store.delete_dataset(name)
        spared = {run.writer.host for run in runs if not run.dataset.startswith(BUILD_PREFIX)}
        restore_values(store, [layer.name for layer in layers], spared)
        take_back_facts(store, [layer.name for layer in layers], spared)
        for layer in reversed(layers):
            forget_values(store, layer.name)
            remove_state(self._metadata, layer.name)
            self._metadata.remove(_LAYERS, layer.name)
            del self._layers[layer.name]
