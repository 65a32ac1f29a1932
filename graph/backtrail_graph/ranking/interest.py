"""The signs that a node on a believed path is not worth drawing for its own sake. `factors.py` weighs them."""

from typing import NamedTuple

from backtrail_graph.model.types import TIME_MAX, Direction, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.inflows import looks_like_background
from backtrail_graph.ranking.visits import SearchResult, Visit


class Reached(NamedTuple):
    found: SearchResult
    visit: Visit
    node: Node

    @property
    def forward(self) -> bool:
        return self.found.direction is Direction.FORWARD


def is_bare_copy(it: Reached) -> bool:
    edge = it.visit.edge
    if not (it.forward and edge and edge.op == "fork"):
        return False
    return not roles.starts_program(it.found.node(edge.source), it.node, edge)


def commonness(it: Reached) -> float:
    return it.found.rarity.commonness(it.node) if it.node.kind is Kind.PROCESS or is_unchanged_file(it) else 0.0


def is_plumbing(it: Reached) -> bool:
    node = it.node
    if node.kind is Kind.SOCKET:
        return not roles.is_remote(node) or roles.is_name_lookup(node)
    if node.kind is Kind.FILE:
        return roles.is_device(node) and not roles.is_persistence(node)
    return node.kind is not Kind.PROCESS and it.visit.op != "load"


def is_unchanged_file(it: Reached) -> bool:
    """A secret is worth drawing all the same, unless it was read to check an account."""
    if not (it.visit.parent and it.visit.edge and it.found.rarity.was_there(it.node, it.visit.bound.time)):
        return False
    reader = it.found.node(it.visit.parent.node)
    return not roles.is_secret(it.node) or roles.is_account_check(reader, it.node, it.visit.edge)


def is_routine_state(it: Reached) -> bool:
    """Backward, such a file is still drawn if a believed path goes on through it."""
    visit, file = it.visit, it.node
    if file.kind is not Kind.FILE or not (visit.parent and visit.edge):
        return False
    process = it.found.node(visit.parent.node)
    if roles.is_mentioned_by(process, file) or visit.edge.from_command or visit.op == "load":
        return False
    if not it.forward:
        return looks_like_background(file) and not it.found.rarity.was_there(file, visit.bound.time)
    appended = visit.op == "write" and file.first_seen < visit.edge.first
    return roles.is_kept_by(process, file) or (appended and roles.looks_shared(file))


def is_temporary(it: Reached) -> bool:
    deleted = it.node.name is not None and it.node.name.until != TIME_MAX
    return it.forward and deleted and it.visit.op == "create" and not it.found.neighbours(it.node.id)
