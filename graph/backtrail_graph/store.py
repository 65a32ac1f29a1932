"""The interface that the SQLite and Neo4j stores both implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from backtrail_graph.errors import OutOfTimeError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.relays import RelayPack
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Finding, Gap, Integer, Kind, Move, Node, Update
from backtrail_graph.retention import Pruner
from backtrail_graph.summary.tallies import Summary


class Window(NamedTuple):
    """The edges of one node that a trace may take.

    Backward: in-edges with `low <= first <= high`. Forward: out-edges with `low <= last <= high`.
    """

    node: str
    low: int = -TIME_MAX
    high: int = TIME_MAX

    @classmethod
    def within(cls, direction: Direction, node: str, bound: int) -> Self:
        return cls(node, high=bound) if direction is Direction.BACKWARD else cls(node, low=bound)

    def beyond(self, direction: Direction, edge: Edge) -> Self:
        """Returns the part of the window that starts at this edge's time, for the next page."""
        return self._replace(high=edge.first) if direction is Direction.BACKWARD else self._replace(low=edge.last)


class Match(NamedTuple):
    """A node that a look-up found. Look-ups return matches in descending order."""

    last_seen: Integer
    id: str


class SearchTimeoutError(OutOfTimeError):
    """A look-up or a scan ran out of time. `found` is the start of its answer."""

    def __init__(self, message: str, found: list[Match]) -> None:
        super().__init__(message)
        self.found = found


class Scan(NamedTuple):
    """The nodes to find by what they hold. Each part that is given must hold."""

    kind: Kind | None = None
    text: str = ""  # in lower case, within a path, command line or address; a long command line always passes
    facts: Mapping[str, Sequence[Value]] = {}  # one of these fields has, or lists, one of its values

    @property
    def indexed_fact(self) -> str | None:
        """Returns the one field that decides the scan, if the stores have an index of it."""
        names = [name for name, values in self.facts.items() if values]
        return names[0] if names in (["user"], ["audit_keys"]) else None


class TimeLimit(Protocol):
    """Ends a search inside the store, with an `OutOfTimeError`."""

    @property
    def passed(self) -> bool: ...

    @property
    def seconds_left(self) -> float: ...


class Occurrences(NamedTuple):
    nodes: int
    earliest: int  # when the earliest of the counted nodes was first seen; TIME_MAX for none


class Prevalence(NamedTuple):
    host: str
    nodes: int
    first: int
    last: int


class Store(ABC):
    """A graph store. Threads may share it, and it can be read while another process writes."""

    metadata: MetadataStore
    summary: Summary

    @abstractmethod
    def apply(self, updates: Sequence[Update], dataset: str = LIVE) -> int:
        """Applies the updates that are new to this dataset in one transaction, and returns their number."""

    @abstractmethod
    def edges(
        self,
        direction: Direction,
        windows: Sequence[Window],
        limit: int,
        *,
        farthest: bool = False,
        ops: Collection[str] | None = None,
    ) -> list[list[Edge]]:
        """Returns up to `limit` edges for each window, nearest to the trace's bound first unless `farthest`.

        With `ops`, only the edges of those operations count.
        """

    @abstractmethod
    def caused(self, process: str, causes: Collection[int], limit: int) -> list[Edge]:
        """Returns up to `limit` of the edges out of a process that have one of these causes."""

    @abstractmethod
    def relays(self, process: str, low: int, high: int, limit: int) -> list[RelayPack]:
        """Returns up to `limit` of a process's packs of relays that begin within the span, latest first."""

    @abstractmethod
    def degrees(self, direction: Direction, windows: Sequence[Window], cap: int) -> list[int]:
        """Counts the edges in each window, up to `cap`."""

    @abstractmethod
    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        """Returns the nodes that exist, with their names as recorded, before directory moves are applied."""

    @abstractmethod
    def lookup(
        self,
        key: Key,
        values: Collection[Value],
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        """Finds the nodes that have one of the values, the most recently active first."""

    @abstractmethod
    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        """Counts the nodes that have each value, up to `cap`. The key may not be `Key.PATH`."""

    @abstractmethod
    def prevalence(
        self, key: Key, values: Collection[Value], deadline: TimeLimit | None = None, most: int = TIME_MAX
    ) -> list[Prevalence]:
        """Counts the nodes on each host that have one of the values, and says when. It may stop at `most` in all."""

    @abstractmethod
    def scan(
        self,
        scan: Scan,
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        """Finds the nodes that pass the scan, the most recently active first."""

    @abstractmethod
    def moves(self, paths: Collection[bytes]) -> list[Move]:
        """Returns the directory moves from or to one of the paths."""

    @abstractmethod
    def runs(self, hosts: Collection[str] | None = None) -> list[Run]:
        """Returns the runs of these hosts, or of all hosts."""

    @abstractmethod
    def gaps(self, hosts: Collection[str], first: int, last: int) -> list[Gap]:
        """Returns the recorded gaps of these hosts that overlap the span."""

    @abstractmethod
    def findings(self, noted_since: int) -> list[tuple[int, Finding]]:
        """Returns the findings stored since that wall-clock time, each with the time of storing, oldest first."""

    @abstractmethod
    def delete_dataset(self, dataset: str, until: int = TIME_MAX) -> None:
        """Removes everything that only this dataset reported. If it ends by `until`, later nodes need not be read."""

    @abstractmethod
    def restore(self, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
        """Gives stored nodes and edges exactly these values again, in one transaction. Their datasets stay."""

    @abstractmethod
    def revise(self, ids: Collection[str], revised: Callable[[Node], Node]) -> None:
        """Gives each of these nodes the values that `revised` makes of it. No other writer can come between."""

    @abstractmethod
    def pruner(self) -> Pruner:
        """Returns this store's implementation of the steps of retention."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
