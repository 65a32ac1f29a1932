"""Limits that an analyst puts on a trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from backtrail_graph.errors import BadInputError
from backtrail_graph.masking.text import mask_command
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.times import parse_end, parse_time
from backtrail_graph.model.types import TIME_MAX, Edge, Node


@dataclass(frozen=True)
class Filters:
    since: int = -TIME_MAX
    until: int = TIME_MAX
    depth: int = TIME_MAX  # in edges from the start
    exclude: Sequence[str] = ()  # shell patterns for a name, path, program, command line, address or id

    @classmethod
    def parse(cls, since: str | None, until: str | None, depth: int | None, exclude: Sequence[str] | None) -> Self:
        span = parse_time(since) if since else -TIME_MAX, parse_end(until) if until else TIME_MAX
        if span[0] > span[1]:
            raise BadInputError(f"the time filter is empty: {since} is after {until}")
        return cls(*span, TIME_MAX if depth is None else depth, exclude or ())

    def admits_edge(self, edge: Edge) -> bool:
        return edge.last >= self.since and edge.first <= self.until

    def admits_node(self, node: Node) -> bool:
        if not self.exclude:
            return True
        facts = node.facts
        raw = [facts.exe, b" ".join(mask_command(facts.argv or ())), *(name.path for name in node.names)]
        texts = [node.id, short_name(node), facts.remote_ip, facts.dns, *(decode_escaped(text) for text in raw if text)]
        return not any(fnmatchcase(text, pattern) for text in texts if text for pattern in self.exclude)
