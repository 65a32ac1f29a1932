"""The kinds of entry point, and the signs that make one less likely. `factors.py` weighs them."""

from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from backtrail_graph.linux.programs import Program, is_package_manager, runs
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.visits import BELIEVED, SearchResult, Visit
from backtrail_graph.tracking.lineage import NO_LOGIN

_GENERATIONS = 6
_WRITES = ("create", "write")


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


def set_off_planted_code(it: Candidate) -> bool:
    """Return whether the way from this login leads through code that someone else left, and that chose what to do."""
    if it.way not in (Way.REMOTE_LOGIN, Way.LOCAL_LOGIN):
        return False
    found, path = it.found, list(it.visit.path())
    sessions = {node.facts.session for step in path if (node := found.node(step.node)).kind is Kind.PROCESS}
    for step in reversed(path):
        if step.parent and step.op in LINEAGE:
            process, parent = found.node(step.parent.node), found.node(step.node)
            if _is_interactive(process) or _names_start(found, process):
                return False
            typed_program = runs(parent.facts, Program.SHELL) and not _interprets(process)
            if not typed_program and (authors := _authors(found, process)):
                return all(author.facts.session not in sessions - {None, NO_LOGIN} for author in authors)
    return False


def _is_interactive(process: Node) -> bool:
    words = process.facts.argv
    return runs(process.facts, Program.SHELL) and words is not None and all(it.startswith(b"-") for it in words[1:])


def _names_start(found: SearchResult, process: Node) -> bool:
    """Return whether a script was told by its arguments to do what the trace asks about."""
    start, arguments = found.start, b" ".join((process.facts.argv or [])[2:])
    peers = (peer.encode() for peer in (start.facts.remote_ip, start.facts.dns) if peer)
    named = any(peer in arguments for peer in peers) or roles.is_mentioned_by(process, start)
    return named and _interprets(process) and b"-c" not in (process.facts.argv or [])[1:2]


def _authors(found: SearchResult, process: Node) -> list[Node]:
    """Return the processes that wrote the program or script that a process runs, other than to install a package."""
    inputs = map(found.node, found.neighbours(process.id))
    code = (file for file in inputs if file.kind is Kind.FILE and roles.is_run_by(process, file))
    writers = {edge.source for file in code for edge in found.edges.get(file.id, ()) if edge.op in _WRITES}
    believed = (found.node(it) for it in writers if it in found.best and found.best[it].weight >= BELIEVED)
    return [writer for writer in believed if not _is_below_package_manager(found, writer)]


def only_supplied_data(it: Candidate) -> bool:
    """Return whether all that came from here was the content of a file, which a process then took or sent."""
    if it.way in (Way.DOWNLOAD, Way.FILE) or it.found.start.kind is Kind.FILE:
        return False
    outward = reversed(list(it.visit.path()))
    data = takewhile(lambda step: step.op != "load" and step.op not in LINEAGE, outward)
    files = ((it.found.node(step.node), it.found.node(step.parent.node)) for step in data if step.parent)
    return any(file.kind is Kind.FILE and not roles.is_run_by(reader, file) for file, reader in files)


def came_from_this_host(it: Candidate) -> bool:
    """Return whether the connection is over loopback, and the record has its other end."""
    if it.node.kind is not Kind.SOCKET or not roles.is_loopback(it.node):
        return False
    return any(edge.op == "transfer" for edge in it.found.edges.get(it.node.id, ()))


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
