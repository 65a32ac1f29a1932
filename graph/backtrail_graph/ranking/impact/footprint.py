"""What a forward story's processes changed and read, from which each kind of impact is worked out."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.model.operations import ATTEMPTS, LINEAGE
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking.visits import SearchResult, Visit
from backtrail_graph.store import Window

_FIRST_INPUTS = 256


class Category(StrEnum):
    """The kinds of impact, gravest first."""

    SECRET_READ = "secret_read"
    PRIVILEGE_GAINED = "privilege_gained"
    PERSISTENCE = "persistence"
    DAMAGED = "damaged"
    DATA_SENT = "data_sent"
    DOWNLOADED = "downloaded"
    CODE_RUN = "code_run"
    FILE_LEFT = "file_left"
    PROCESS_ALIVE = "process_alive"
    SHARED_STATE = "shared_state"


class Impact(NamedTuple):
    node: Node
    category: Category
    reason: str
    actor: str | None = None  # the process that did it
    edge: Edge | None = None  # the flow that shows it
    technique: str | None = None
    group: tuple[int, str] | None = None  # how many items it stands for, and what they are called


class Deed(NamedTuple):
    """All that one process did to one file or connection."""

    actor: Node
    target: Node
    edges: list[Edge]
    in_service: bool  # the story only passed through the actor

    @property
    def ops(self) -> set[str]:
        return {edge.op for edge in self.edges}

    @property
    def surest(self) -> Edge:
        return min(self.edges, key=lambda edge: (edge.attempted, edge.inferred, edge.first))


class Footprint:
    def __init__(self, found: SearchResult, most_inputs: int) -> None:
        self.found = found
        self.reader = found.stepper.reader
        self._most_inputs = most_inputs
        self.unread: set[str] = set()  # processes with more inputs than were read

    @cached_property
    def own(self) -> list[Node]:
        """Returns the processes that act for the story alone, oldest first."""
        return sorted(map(self.found.node, self.found.own), key=lambda process: (process.first_seen, process.id))

    @cached_property
    def services(self) -> dict[str, Visit]:
        """Returns the other processes that the story surely passed through."""
        starts = (self.found.best[start.id] for start in self.found.starts)
        visits = (it for it in (*starts, *self.found.believed.values()) if it.in_service and not it.location.only_tried)
        return {visit.node: visit for visit in visits if visit.node not in self.found.own}

    @cached_property
    def start_addresses(self) -> set[str | None]:
        return {start.facts.remote_ip for start in self.found.starts}

    def deeds(self, kind: Kind) -> Iterator[Deed]:
        """Yields what the story's processes did to nodes of this kind, in order of time."""
        return (deed for deed in self._deeds if deed.target.kind is kind)

    @cached_property
    def _deeds(self) -> list[Deed]:
        found = self.found
        between: defaultdict[tuple[str, str], list[Edge]] = defaultdict(list)
        for actor in (*found.own, *self.services):
            for edge in found.edges.get(actor, ()):
                if (actor, edge.target) in found.believed and edge.op not in ATTEMPTS and edge.op not in LINEAGE:
                    between[actor, edge.target].append(edge)
        deeds = [
            Deed(found.node(actor), found.node(target), sorted(edges, key=lambda it: it.first), actor not in found.own)
            for (actor, target), edges in between.items()
        ]
        return sorted(deeds, key=lambda deed: (deed.edges[0].first, deed.edges[0]))

    @cached_property
    def inputs(self) -> dict[str, list[Edge]]:
        """Returns what each process read. That flows into the story, so the forward trace itself does not hold it."""
        store = self.reader.store
        windows = [Window(it.node, low=-it.bound.time) for it in self.services.values()]
        windows += [Window(process.id) for process in self.own]
        inputs: dict[str, list[Edge]] = {}
        left = self._most_inputs
        for start in range(0, len(windows), _FIRST_INPUTS):
            batch = windows[start : start + _FIRST_INPUTS]
            if left <= 0 or self.reader.deadline.passed:
                self.unread.update(window.node for window in batch)
                continue
            pages = store.edges(Direction.BACKWARD, batch, _FIRST_INPUTS, farthest=True)
            left -= sum(map(len, pages))
            for window, page in zip(batch, pages, strict=True):
                if window.node in self.services:
                    page = self._within_request(window.node, page)
                elif len(page) == _FIRST_INPUTS:
                    limit = max(left, _FIRST_INPUTS)
                    [page] = store.edges(Direction.BACKWARD, [window], limit, farthest=True)
                    left -= len(page)
                    self.unread |= {window.node} if len(page) == limit else set()
                inputs[window.node] = [edge for edge in page if edge.op not in ATTEMPTS]
        self.reader.load(edge.source for page in inputs.values() for edge in page)
        return inputs

    def inputs_of(self, process: Node) -> Iterator[tuple[Edge, Node]]:
        return ((edge, self.reader.node(edge.source)) for edge in self.inputs.get(process.id, ()))

    def _within_request(self, server: str, inputs: list[Edge]) -> list[Edge]:
        """Cuts a server's inputs where it turns to someone else."""
        cause = self.services[server].edge
        turns = (n for n, edge in enumerate(inputs) if edge.op == "accept" and cause and edge.source != cause.source)
        return inputs[: next(turns, None)]
