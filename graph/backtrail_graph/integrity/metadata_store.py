"""What a store keeps beside the graph so that it can be trusted: keys, hashes, and the sealed frames themselves."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from backtrail_graph.model.types import Finding, Measurement


class Entry(NamedTuple):
    shelf: str
    key: str
    value: str


class Ledger(ABC):
    @abstractmethod
    def put(self, shelf: str, entries: Mapping[str, str], *, replace: bool = True) -> None:
        """Without `replace`, the first writer of a key wins."""

    @abstractmethod
    def shelf(self, shelf: str) -> dict[str, str]: ...

    @abstractmethod
    def entries(self, keys: Collection[str]) -> list[Entry]:
        """What any shelf holds under these keys."""

    @abstractmethod
    def shelves(self) -> dict[str, int]:
        """How many entries each shelf holds."""

    @abstractmethod
    def remove(self, shelf: str, key: str | None = None) -> int:
        """Removes one entry or the whole shelf, and returns how many entries went."""

    def get(self, shelf: str, key: str) -> str | None:
        return next((entry.value for entry in self.entries([key]) if entry.shelf == shelf), None)

    @abstractmethod
    def note(self, findings: Sequence[Finding], dataset: str) -> None:
        """Stores findings that no batch brought. One that is there already is left alone."""

    @abstractmethod
    def frames(self, host: str, origins: Collection[str], times: Collection[int]) -> list[bytes]:
        """The sealed frames that edges name as their origin, and the first two that were cut after each time."""

    @abstractmethod
    def measurements(self, nodes: Collection[str]) -> list[Measurement]: ...

    @abstractmethod
    def sightings(self, hashes: Collection[str]) -> list[Measurement]:
        """The measurements, on any host, that gave one of these hashes."""

    @abstractmethod
    def expire(self, before: int) -> None:
        """Removes the live frames older than this stream time, and the measurements of nodes that are gone."""
