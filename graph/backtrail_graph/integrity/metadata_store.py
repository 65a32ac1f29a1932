"""What a store keeps beside the graph: keys and values in namespaces, findings, measurements, frames and logs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from backtrail_graph.model.types import Finding, Measurement


class MetadataEntry(NamedTuple):
    namespace: str
    key: str
    value: str


class Chunk(NamedTuple):
    """Consecutive lines of a log that was imported."""

    line: int  # the number of the last
    packed: bytes


class MetadataStore(ABC):
    @abstractmethod
    def put(self, namespace: str, entries: Mapping[str, str], *, replace: bool = True) -> None:
        """Stores values by key. Without `replace`, a key that exists keeps its value."""

    @abstractmethod
    def namespace(self, namespace: str) -> dict[str, str]:
        """Returns all the values in a namespace, by key."""

    @abstractmethod
    def entries(self, keys: Collection[str]) -> list[MetadataEntry]:
        """Returns the entries with these keys, from every namespace."""

    @abstractmethod
    def namespace_sizes(self) -> dict[str, int]:
        """Counts the entries in each namespace."""

    @abstractmethod
    def remove(self, namespace: str, key: str | None = None) -> int:
        """Removes one entry or the whole namespace, and returns how many entries were removed."""

    def get(self, namespace: str, key: str) -> str | None:
        return next((entry.value for entry in self.entries([key]) if entry.namespace == namespace), None)

    @abstractmethod
    def note(self, findings: Sequence[Finding], dataset: str) -> None:
        """Stores findings that no batch brought. One that is there already is left alone."""

    @abstractmethod
    def frames(self, host: str, origins: Collection[str], times: Collection[int]) -> list[bytes]:
        """Returns the sealed frames with these origins, and the first two that were cut after each time."""

    @abstractmethod
    def measurements(self, nodes: Collection[str]) -> list[Measurement]:
        """Returns every hash that was taken of these nodes."""

    @abstractmethod
    def sightings(self, hashes: Collection[str]) -> list[Measurement]:
        """Returns the measurements, on any host, that gave one of these hashes."""

    @abstractmethod
    def put_chunks(self, text: str, chunks: Sequence[Chunk]) -> None:
        """Stores chunks of the text that has this id. One that is there already is left alone."""

    @abstractmethod
    def chunks(self, text: str, line: int, limit: int) -> list[Chunk]:
        """Returns the chunks of a text in order, from the one that holds this line."""

    @abstractmethod
    def remove_chunks(self, text: str) -> None:
        """Removes a text."""

    @abstractmethod
    def expire(self, before: int) -> None:
        """Removes the live frames older than this stream time, and the measurements of nodes that are gone."""
