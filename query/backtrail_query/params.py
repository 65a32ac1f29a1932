"""Parses the text of a question, as REST and the CLI both receive it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from backtrail_graph.model.times import parse_end, parse_time
from backtrail_graph.model.types import Direction, Node
from backtrail_graph.store import Store, Window
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector, any_of, parse_selector
from backtrail_graph.tracking.starts import choose_starts
from backtrail_graph.tracking.steps import Stepper
from backtrail_query.incidents.starts import incident_selector

AlertLookup = Callable[[str, Direction], tuple[str, int]]
"""From `alert:ID` to the matched node's id, and the time from which to trace."""


class References(NamedTuple):
    """Where the selectors `incident:` and `alert:` are looked up."""

    store: Store
    alert: AlertLookup


@dataclass(frozen=True)
class Subject:
    """What a question is about."""

    select: str
    references: References
    at: str | None = None
    host: str | None = None
    also: tuple[str, ...] = ()  # further selectors

    def parse(self, direction: Direction = Direction.BACKWARD) -> tuple[Selector, int | None]:
        at = (parse_end if direction is Direction.BACKWARD else parse_time)(self.at) if self.at else None
        selectors, times = zip(*(self._parse_one(text, direction) for text in (self.select, *self.also)), strict=True)
        if at is None and None not in times:
            at = max(times) if direction is Direction.BACKWARD else min(times)
        return any_of(selectors), at

    def _parse_one(self, text: str, direction: Direction) -> tuple[Selector, int | None]:
        """Returns the selector, and the time from which to trace if it implies one."""
        if text.startswith("incident:"):
            return incident_selector(self.references.store, text.removeprefix("incident:").strip(), direction), None
        if not text.startswith("alert:"):
            return parse_selector(text), None
        node, alerted = self.references.alert(text, direction)
        return parse_selector(f"id:{node}"), alerted

    def node(self, reader: Reader, direction: Direction = Direction.BACKWARD) -> Node:
        selector, at = self.parse(direction)
        return choose_starts(reader, selector, direction, at, self.host, most=1).nodes[0]

    def window(self, reader: Reader, direction: Direction) -> Window:
        """The edges that a trace could take from it."""
        stepper, node = Stepper(reader, direction), self.node(reader, direction)
        bound = next(iter(stepper.start(node, self.parse(direction)[1]).values()))
        return stepper.window(node.id, bound.time)
