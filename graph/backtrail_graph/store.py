"""The one interface behind which SQLite and Neo4j stand."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from backtrail_graph.integrity.metadata_store import Ledger
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.types import OPEN, Direction, Edge, Finding, Gap, Integer, Move, Node, Update
from backtrail_graph.retention import Pruner


class Window(NamedTuple):
    """The edges of one node that a trace may take.

    Backward: in-edges with `low <= first <= high`. Forward: out-edges with `low <= last <= high`.
    """

    node: str
    low: int = -OPEN
    high: int = OPEN

    @classmethod
    def within(cls, direction: Direction, node: str, bound: int) -> Self:
        return cls(node, high=bound) if direction is Direction.BACKWARD else cls(node, low=bound)

    def beyond(self, direction: Direction, edge: Edge) -> Self:
        """The rest of the window, from this edge's time on."""
        return self._replace(high=edge.first) if direction is Direction.BACKWARD else self._replace(low=edge.last)


class Match(NamedTuple):
    """A node that a look-up found. Matches sort in the reverse of the order in which they are served."""

    last_seen: Integer
    id: str


class Occurrences(NamedTuple):
    nodes: int
    earliest: int  # when one of those counted was first seen; OPEN for none


class Prevalence(NamedTuple):
    host: str
    nodes: int
    first: int
    last: int


class Store(ABC):
    """Safe to share between threads, and to read while another process writes."""

    ledger: Ledger

    @abstractmethod
    def apply(self, updates: Sequence[Update], dataset: str = LIVE) -> int:
        """Apply, in one transaction, the updates that this dataset has not had; return how many those were."""

    @abstractmethod
    def edges(
        self, direction: Direction, windows: Sequence[Window], limit: int, *, farthest: bool = False
    ) -> list[list[Edge]]:
        """Up to `limit` edges for each window: nearest to the trace's bound first, or else farthest first."""

    @abstractmethod
    def degrees(self, direction: Direction, windows: Sequence[Window], cap: int) -> list[int]:
        """How many edges each window holds, counting no further than `cap`."""

    @abstractmethod
    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        """Those of the nodes that exist, with their names as they were recorded."""

    @abstractmethod
    def lookup(
        self,
        key: Key,
        values: Collection[Value],
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = OPEN,
        after: Match | None = None,
    ) -> list[Match]:
        """The nodes that have one of the values, last active first."""

    @abstractmethod
    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        """How many nodes have each value, counting no further than `cap`. Not for paths."""

    @abstractmethod
    def prevalence(self, key: Key, values: Collection[Value]) -> list[Prevalence]:
        """For each host, how many nodes have one of the values, and when."""

    @abstractmethod
    def search(self, text: str, limit: int) -> list[Match]:
        """The nodes whose path, command line or address contains the lower-case text, last active first."""

    @abstractmethod
    def moves(self, paths: Collection[bytes]) -> list[Move]:
        """The directory moves from or to one of the paths."""

    @abstractmethod
    def runs(self, hosts: Collection[str] | None = None) -> list[Run]: ...

    @abstractmethod
    def gaps(self, hosts: Collection[str], first: int, last: int) -> list[Gap]:
        """The recorded gaps of these hosts that overlap the span."""

    @abstractmethod
    def findings(self, noted_since: int) -> list[tuple[int, Finding]]:
        """The findings stored at or after that wall-clock time, each with its own, oldest first."""

    @abstractmethod
    def delete_dataset(self, dataset: str) -> None:
        """Remove all that no other dataset has also reported."""

    @abstractmethod
    def pruner(self) -> Pruner:
        """The steps by which retention removes old live data."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
