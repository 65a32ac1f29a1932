"""Parses the text of a question, as REST and the CLI both receive it."""

from collections.abc import Callable
from dataclasses import dataclass

from backtrail_graph.model.times import parse_end, parse_time
from backtrail_graph.model.types import Direction, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.find import choose_start
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector, parse_selector
from backtrail_graph.tracking.steps import Stepper

AlertLookup = Callable[[str, Direction], tuple[str, int]]
"""From `alert:ID` to the matched node's id, and the time from which to trace."""


@dataclass(frozen=True)
class Subject:
    """What a question is about."""

    select: str
    alerts: AlertLookup
    at: str | None = None
    host: str | None = None

    def parse(self, direction: Direction = Direction.BACKWARD) -> tuple[Selector, int | None]:
        at = (parse_end if direction is Direction.BACKWARD else parse_time)(self.at) if self.at else None
        if not self.select.startswith("alert:"):
            return parse_selector(self.select), at
        node, alerted = self.alerts(self.select, direction)
        return parse_selector(f"id:{node}"), alerted if at is None else at

    def node(self, reader: Reader, direction: Direction = Direction.BACKWARD) -> Node:
        selector, at = self.parse(direction)
        return choose_start(reader, selector, direction, at, self.host).node

    def window(self, reader: Reader, direction: Direction) -> Window:
        """The edges that a trace could take from it."""
        stepper, node = Stepper(reader, direction), self.node(reader, direction)
        bound = next(iter(stepper.start(node, self.parse(direction)[1]).values()))
        return stepper.window(node.id, bound.time)
