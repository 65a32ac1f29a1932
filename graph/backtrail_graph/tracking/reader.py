"""Reads a store for one question: it fetches each node and host once, and keeps the question's deadline."""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from backtrail_graph.hosts import Host, load_hosts
from backtrail_graph.model.directory_moves import resolve_names
from backtrail_graph.model.imports import current_nodes
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Node
from backtrail_graph.store import Store, Window

_NODES_PER_CALL = 2_000
_WINDOWS_PER_CALL = 500
_EDGES_PER_PAGE = 5_000
_SMALLEST_PAGE = 100


@dataclass
class Deadline:
    """Ends a question's work after some seconds, or when its client disconnects."""

    seconds: float = float("inf")
    cancelled: threading.Event = field(default_factory=threading.Event)
    _began: float = field(default_factory=time.monotonic)

    @property
    def passed(self) -> bool:
        return self.seconds_left < 0

    @property
    def seconds_left(self) -> float:
        return -1 if self.cancelled.is_set() else self.seconds - (time.monotonic() - self._began)


class Reader:
    def __init__(
        self, store: Store, deadline: Deadline | None = None, *, masked: bool = False, most_edges: int = TIME_MAX
    ) -> None:
        self.masked = masked  # whether the answer is to be masked, in which case no search may match a secret
        self.store = store
        self.deadline = deadline or Deadline()
        self.most_edges = most_edges  # of an exact trace, which bounds its memory
        self.cut_short = False  # a search for matches ran out of time
        self._nodes: dict[str, Node] = {}
        self._hosts: dict[str, Host] = {}

    def load(self, ids: Iterable[str]) -> list[Node]:
        """Returns the nodes that exist, in order, with directory moves applied to their names.

        An id that a rebuild of imported logs replaced gives the node that took its place.
        """
        ids = list(dict.fromkeys(ids))
        missing = [node_id for node_id in ids if node_id not in self._nodes]
        for start in range(0, len(missing), _NODES_PER_CALL):
            found = current_nodes(self.store, missing[start : start + _NODES_PER_CALL])
            distinct = {node.id: node for node in found.values()}
            resolve_names(self.store, distinct.values())
            self._nodes |= distinct | {node_id: distinct[node.id] for node_id, node in found.items()}
        return list({node.id: node for node_id in ids if (node := self._nodes.get(node_id))}.values())

    def node(self, node_id: str) -> Node:
        if node_id not in self._nodes:
            self.load([node_id])
        return self._nodes[node_id]

    def host(self, host_id: str) -> Host:
        if host_id not in self._hosts:
            wanted = {host_id} | {node.host for node in self._nodes.values()}
            self._hosts |= load_hosts(self.store, wanted - self._hosts.keys())
        return self._hosts[host_id]

    def all_edges(
        self, direction: Direction, windows: Sequence[Window], ops: Collection[str] | None = None, most: int = TIME_MAX
    ) -> list[list[Edge]]:
        """Return every edge of each window, nearest first, until there are `most` in all or the deadline has passed."""
        found: list[dict[tuple[str, str, str, int, int], Edge]] = [{} for _ in windows]
        for start in range(0, len(windows), _WINDOWS_PER_CALL):
            pending = dict(enumerate(windows[start : start + _WINDOWS_PER_CALL], start))
            limit = min(_EDGES_PER_PAGE, max(most // len(pending), _SMALLEST_PAGE))
            while pending and most > 0 and not self.deadline.passed:
                fetched = self.store.edges(direction, list(pending.values()), limit, ops=ops)
                pages = dict(zip(pending, fetched, strict=True))
                for index, page in pages.items():
                    most += len(found[index])
                    found[index] |= {edge.key: edge for edge in page}
                    most -= len(found[index])
                windows_before = pending
                pending = {
                    index: pending[index].beyond(direction, page[-1])
                    for index, page in pages.items()
                    if len(page) == limit
                }
                if any(window == windows_before[index] for index, window in pending.items()):
                    limit *= 2  # more edges share one time than a page holds
        return [list(edges.values()) for edges in found]
