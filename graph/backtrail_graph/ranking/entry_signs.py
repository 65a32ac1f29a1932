"""The kinds of entry point, and the signs that make one less likely. `factors.py` weighs them."""

from enum import Enum, auto
from typing import NamedTuple

from backtrail_graph.linux.programs import Program, is_package_manager, runs
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.visits import SearchResult, Visit

_GENERATIONS = 6


class Way(Enum):
    """How a story can come in from outside the record."""

    INBOUND = auto()
    REMOTE_LOGIN = auto()
    REFUSED_LOGIN = auto()
    DOWNLOAD = auto()
    SERVICE = auto()
    LOCAL_LOGIN = auto()
    ORPHAN = auto()
    FILE = auto()


class Candidate(NamedTuple):
    found: SearchResult
    visit: Visit
    way: Way

    @property
    def node(self) -> Node:
        return self.found.node(self.visit.node)

    @property
    def verdict(self) -> str | None:
        """Returns what the hash sets hold against the file."""
        suspicion = self.found.rarity.suspicion(self.node)
        return suspicion and suspicion.verdict


def was_run(it: Candidate) -> bool:
    """Return whether, on the way from here to the start, something was loaded or its reader started a program."""
    carriers = (step for step in it.visit.path() if it.found.node(step.node).kind is not Kind.PROCESS)
    if it.way is Way.FILE and it.visit.parent:
        return it.visit.op == "load" or roles.is_run_by(it.found.node(it.visit.parent.node), it.node)
    return any(step.op == "load" or step.parent.op in LINEAGE for step in carriers if step.parent)


def was_installed(it: Candidate) -> bool:
    """Return whether a package manager fetched this, and ran a script on the way from here, as it does to install."""
    processes = [node for step in it.visit.path() if (node := it.found.node(step.node)).kind is Kind.PROCESS]
    scripts = (process for process in processes if _interprets(process))
    fetched = bool(processes) and _is_below_package_manager(it.found, processes[0])
    return fetched and any(_is_below_package_manager(it.found, script) for script in scripts)


def _interprets(process: Node) -> bool:
    scripted = runs(process.facts, Program.SHELL) or runs(process.facts, Program.INTERPRETER)
    return scripted and not is_package_manager(process.facts)


def _is_below_package_manager(found: SearchResult, process: Node) -> bool:
    line = [process]
    while len(line) <= _GENERATIONS and (parent := line[-1].facts.parent):
        if not (parents := found.stepper.reader.load([parent])):
            break
        line += parents
    return any(is_package_manager(ancestor.facts) for ancestor in line)


def only_asked_for_package(it: Candidate) -> bool:
    ancestors = (it.found.node(step.node) for step in it.visit.path() if step.op in LINEAGE)
    return it.way is not Way.DOWNLOAD and any(is_package_manager(process.facts) for process in ancestors)


def led_to_login(it: Candidate) -> bool:
    return it.way is Way.REMOTE_LOGIN


def was_refused(it: Candidate) -> bool:
    return it.way is Way.REFUSED_LOGIN


def is_download(it: Candidate) -> bool:
    return it.way is Way.DOWNLOAD and not was_installed(it)


def was_not_run(it: Candidate) -> bool:
    return it.way is Way.DOWNLOAD and not was_run(it)


def is_service(it: Candidate) -> bool:
    return it.way is Way.SERVICE


def is_local_login(it: Candidate) -> bool:
    return it.way is Way.LOCAL_LOGIN


def is_orphan(it: Candidate) -> bool:
    return it.way is Way.ORPHAN


def is_suspect_code(it: Candidate) -> bool:
    return it.verdict in ("bad", "changed")


def is_unexplained_file(it: Candidate) -> bool:
    return it.way is Way.FILE and it.verdict in (None, "unknown")


def was_only_read(it: Candidate) -> bool:
    return it.way is Way.FILE and not was_run(it)
