"""The interface between the search and the backward and forward scorers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail_graph.model.types import Edge, Node
from backtrail_graph.ranking.rarity import Rarity
from backtrail_graph.ranking.visits import Choice, Neighbour, Visit
from backtrail_graph.tracking.steps import Stepper


class Expansion(NamedTuple):
    """A visit, and the ways on from it. Their nodes are loaded."""

    visit: Visit
    links: list[Neighbour]


class Scorer(ABC):
    def __init__(self, stepper: Stepper, starts: list[Node]) -> None:
        self.reader = reader = stepper.reader
        self.starts = starts
        self.rarity = Rarity(reader.store)
        self.unread: set[str] = set()  # processes whose recorded causes were too many to follow
        self.servers: set[str] = set()  # processes whose answer depends on the moment and the thread

    @abstractmethod
    def sharpen(self, samples: dict[Visit, list[Edge]]) -> None:
        """Changes each visit's edges by what the recorded causes say."""

    def is_decisive(self, visit: Visit) -> bool:
        """Returns whether recorded causes lead on from this visit, so that no budget of visits may drop it."""
        return False

    @abstractmethod
    def prepare(self, expansions: Sequence[Expansion]) -> list[Edge]:
        """Fetch all that these need, in few calls. Returns the edges of the trace that this brought to light."""

    @abstractmethod
    def choose(self, expansion: Expansion) -> Iterator[Choice]:
        """Yield the weight of each way on."""
