"""The signs that a node on a believed path is not worth drawing for its own sake. `factors.py` weighs them."""

from typing import NamedTuple

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.inflows import looks_like_background
from backtrail_graph.ranking.visits import SearchResult, Visit

_PROFILE_TIME = SECOND // 4  # nobody types a command this soon


class Reached(NamedTuple):
    found: SearchResult
    visit: Visit
    node: Node

    @property
    def forward(self) -> bool:
        return self.found.direction is Direction.FORWARD


def is_bare_copy(it: Reached) -> bool:
    """Backward, that is a process that only talked to another of its own program, as sshd's do."""
    visit = it.visit
    if it.node.kind is not Kind.PROCESS or not (visit.parent and visit.edge):
        return False
    if it.forward:
        return visit.op == "fork" and not roles.starts_program(it.found.node(visit.parent.node), it.node, visit.edge)
    between = (it.found.node(step.node) for step in visit.parent.path())
    other = next((node for node in between if node.kind in (Kind.PROCESS, Kind.FILE)), None)
    return visit.op not in LINEAGE and other is not None and other.facts.exe == it.node.facts.exe


def is_login_server(it: Reached) -> bool:
    return it.forward and it.visit.in_service and runs(it.node.facts, Program.LOGIN_SERVER) and it.visit.op != "login"


def is_profile_helper(it: Reached) -> bool:
    argv = it.node.facts.argv or []
    helps = runs(it.node.facts, Program.PROFILE_HELPER) or b"/usr/bin/lesspipe" in argv
    if not (it.forward and helps):
        return False
    above = (it.found.node(step.node) for step in it.visit.path())
    shells = [node for node in above if (node.facts.argv or [b""])[0].startswith(b"-")]
    return bool(shells) and it.node.first_seen - shells[-1].first_seen < _PROFILE_TIME


def is_plumbing(it: Reached) -> bool:
    node = it.node
    if node.kind is Kind.SOCKET:
        return not roles.is_remote(node) or roles.is_name_lookup(node)
    if node.kind is Kind.FILE:
        return roles.is_device(node) and not roles.is_persistence(node)
    return node.kind is not Kind.PROCESS and it.visit.op != "load"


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
