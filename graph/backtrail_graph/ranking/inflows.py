"""Backward: the signs by which one inflow of a node explains it better than the others. `factors.py` weighs them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.linux.places import Role
from backtrail_graph.linux.programs import Program, runs, runs_installed
from backtrail_graph.model.operations import LINEAGE, METADATA
from backtrail_graph.model.types import SECOND, TIME_MAX, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.causes.backward import BackwardCauses
from backtrail_graph.ranking.rarity import Rarity
from backtrail_graph.ranking.visits import Neighbour, Visit, shares
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Step

BELIEVED_RIVALS = 3
"""This many inflows of one kind are all believed. More must divide that between them."""

MOVES_NO_DATA = METADATA | {"rename", "link"}

COARSE_TICK = 10_000_000
"""The clock that stamps audit records moves in steps of up to this many nanoseconds."""

_TAMPERING = {"write", "truncate", "unlink"}
_OPENS_INWARD = {"accept", "login"}
_ROUTINE_WRITES = 16
_STALE = 10 * SECOND
_LONG_RUNNING = 60 * SECOND
_TICK = 1_000_000  # differences in time below this mean nothing
_ANSWER_DELAY = SECOND // 4


@dataclass
class Inflows:
    """All the inflows of a node at one moment, and how they compare."""

    reader: Reader
    rarity: Rarity
    causes: BackwardCauses
    last_writers: Mapping[str, bytes | None]  # the program that last wrote each file, where there are many files
    visit: Visit
    node: Node
    links: list[Neighbour]
    is_sole_start: bool

    @cached_property
    def cause(self) -> Neighbour | None:
        """Returns the connection or pipe that the collector recorded as the cause."""
        edge = self.causes.of.get(self.visit)
        return next((link for link in self.links if edge and link.node == edge.source), None)

    @cached_property
    def sure_cause(self) -> Neighbour | None:
        return None if self.visit.edge and self.visit.edge.cause_guessed else self.cause

    @cached_property
    def requests(self) -> list[Neighbour]:
        wires = (link for link in self.links if link.on_wire)
        return [it for it in wires if it.ops & _OPENS_INWARD or roles.is_inbound(self.reader.node(it.node))]

    @cached_property
    def downloads(self) -> list[Neighbour]:
        wires = (link for link in self.links if link.on_wire and link not in self.requests)
        return [link for link in wires if not roles.is_name_lookup(self.reader.node(link.node))]

    @cached_property
    def serves(self) -> bool:
        """Returns whether the process takes requests. A shell that was handed one connection does not."""
        return len(self.requests) > 1 or any(link.ops & _OPENS_INWARD for link in self.requests)

    @cached_property
    def open_connections(self) -> set[str]:
        """Returns the connections that were open, or else just those that ended with the work that was done."""
        ends = {it.node: self.reader.node(it.node).last_seen for it in self.requests + self.downloads}
        still_open = {connection for connection, end in ends.items() if end > self._now}
        if self.visit.thread or (done := self._work_ended) is None:
            return still_open
        return {it for it in still_open if done - COARSE_TICK <= ends[it] <= done + _ANSWER_DELAY} or still_open

    @cached_property
    def _work_ended(self) -> int | None:
        """Returns when the child or upstream connection on the path ended. A server mostly answers just after that."""
        if self.visit.op not in ("fork", "connect", "send") or not self.visit.parent:
            return None
        child = self.reader.node(self.visit.parent.node)
        if child.kind is Kind.SOCKET:
            return child.last_seen
        images = (self.reader.node(step.node) for step in self.visit.parent.path())
        last = [image for image in images if (image.host, image.facts.pid) == (child.host, child.facts.pid)][-1]
        return last.facts.ended

    @cached_property
    def current(self) -> dict[str, tuple[Neighbour, float]]:
        """Returns, for each connection that has rivals, the best of them and its own salience against that one's."""
        found: dict[str, tuple[Neighbour, float]] = {}
        for rivals, room in ((self.requests, 1), (self.downloads, BELIEVED_RIVALS)):
            if len(rivals) > room:
                saliences = [self._salience(link, rivals[0].own_thread) for link in rivals]
                best = self.cause if self.cause in rivals else rivals[saliences.index(max(saliences))]
                most = TIME_MAX if best is self.sure_cause else saliences[rivals.index(best)]
                found |= {link.node: (best, min(it / most, 1)) for link, it in zip(rivals, saliences, strict=True)}
        return found

    @cached_property
    def request_began(self) -> int:
        first = self.cause or self.requests[0]
        return self.current.get(first.node, (first,))[0].steps[0].edge.first

    @cached_property
    def writer_shares(self) -> dict[str, float]:
        return self._shares(self.links, [self.reader.node(link.node).facts.exe for link in self.links])

    @cached_property
    def was_tampered_with(self) -> bool:
        return any(link.ops & _TAMPERING and not _is_routine(link) for link in self.links)

    @cached_property
    def data(self) -> dict[str, float]:
        """Returns the share of each input that a recorded process had written and that is not code, nearest first."""
        links = [link for link in carriers(self.reader, self.rarity, self.links) if self._is_data(link)]
        return self._shares(links, [self.last_writers.get(link.node) or link.node for link in links])

    @cached_property
    def _now(self) -> int:
        return self.visit.bound.time if self.visit.bound.time < TIME_MAX else max(link.time for link in self.links)

    def _salience(self, link: Neighbour, thread_known: bool) -> float:
        ended = bool(self.open_connections) and link.node not in self.open_connections
        heard = link.heard if link in self.requests else link.time
        age = (max(self._now - heard, 0) + _TICK) * (10 if ended else 1)
        return 1 / (age + (TIME_MAX if thread_known and not link.own_thread else 0))

    def _is_data(self, link: Neighbour) -> bool:
        file = self.reader.node(link.node)
        background = looks_like_background(file) and not roles.is_mentioned_by(self.node, file)
        code = "load" in link.ops or roles.is_named_by(self.node, file)
        return not (code or roles.is_screen(file) or (background and self.rarity.is_common(file)))

    def _shares(self, links: list[Neighbour], sources: list[bytes | str | None]) -> dict[str, float]:
        """Rank rivals: the nearest is believed, then the rare ones. Those from one program count as one."""
        if len(links) <= BELIEVED_RIVALS:
            return {link.node: 1.0 for link in links}
        alike = Counter(sources)
        saliences = [
            self.rarity.of(self.reader.node(link.node)) * (1 + 3 / (1 + rank)) / alike[source]
            for rank, (link, source) in enumerate(zip(links, sources, strict=True))
        ]
        return {link.node: it for link, it in zip(links, [1.0, *shares(saliences, BELIEVED_RIVALS)[1:]], strict=True)}


class Inflow(NamedTuple):
    among: Inflows
    link: Neighbour
    step: Step
    source: Node
    moment: int = 0  # how many later writes the same writer made


def carriers(reader: Reader, rarity: Rarity, links: list[Neighbour]) -> list[Neighbour]:
    """Return the files and pipes among the inputs that a recorded process had written."""
    nodes = ((link, reader.node(link.node)) for link in links if not link.on_wire)
    return [link for link, it in nodes if it.kind is not Kind.PROCESS and not rarity.was_there(it, link.time)]


def looks_like_background(file: Node) -> bool:
    system = roles.system_role(file) in (Role.CONFIGURATION, Role.LOCALE) and not roles.is_persistence(file)
    return system or roles.looks_shared(file)


def is_daemon(process: Node) -> bool:
    return any(runs_installed(process.facts, kind) for kind in (Program.SERVER, Program.SCHEDULER))


def is_service(process: Node, now: int) -> bool:
    """Return whether the process acts for others: a daemon, or an application that has been running for long."""
    facts = process.facts
    if is_daemon(process):
        return True
    operands = [word for word in (facts.argv or [])[1:] if not word.startswith(b"-")]
    throwaway = not operands or operands[0].startswith((b"/tmp/", b"/var/tmp/", b"/dev/")) or b" " in operands[0]
    return runs(facts, Program.INTERPRETER) and not throwaway and TIME_MAX > now > process.first_seen + _LONG_RUNNING


def _is_routine(writer: Neighbour) -> bool:
    """Return whether the writer keeps appending to the file, as a server does to its log."""
    return writer.ops <= {"write", "create"} and sum(step.edge.count for step in writer.steps) >= _ROUTINE_WRITES


def is_reply(flow: Inflow) -> bool:
    among = flow.among
    return among.node.facts.role == "client" and not among.causes.was_prompted(among.visit, flow.step)


def rival_writers(flow: Inflow) -> float:
    return 1 - flow.among.writer_shares[flow.link.node]


def passes_shared_state(flow: Inflow) -> bool:
    """A name alone never decides: the file must not have been run, nor made by a few writers for the occasion."""
    among, file = flow.among, flow.among.node
    if not (among.visit.parent and looks_like_background(file)):
        return False
    user = among.reader.node(among.visit.parent.node)
    if among.visit.op == "load" or roles.is_run_by(user, file):
        return False
    made = among.rarity.was_made(file) and len(among.links) <= BELIEVED_RIVALS
    meant = roles.is_mentioned_by(user, file) or not (among.rarity.is_common(file) or _is_routine(flow.link))
    return not (made and meant) or roles.is_kept_by(flow.source, file)


def changed_accounts(flow: Inflow) -> bool:
    visit, file = flow.among.visit, flow.among.node
    if not (visit.parent and roles.is_account_list(file)):
        return False
    return not roles.is_mentioned_by(flow.among.reader.node(visit.parent.node), file)


def appended_beside_tampering(flow: Inflow) -> bool:
    return flow.among.was_tampered_with and "create" not in flow.link.ops and _is_routine(flow.link)


def is_earlier_writer(flow: Inflow) -> bool:
    last = next((link for link in flow.among.links if "write" in link.ops), flow.link)
    return flow.among.node.kind is Kind.FILE and "write" in flow.link.ops and flow.link is not last


def is_earlier_write(flow: Inflow) -> bool:
    return flow.moment > 0


def is_name_lookup(flow: Inflow) -> bool:
    return roles.is_name_lookup(flow.source)


def rival_connections(flow: Inflow) -> float:
    best, salience = flow.among.current.get(flow.link.node, (flow.link, 1.0))
    return 0.0 if best is flow.link else 1 - salience**2 / 2


def had_ended(flow: Inflow) -> bool:
    best, _ = flow.among.current.get(flow.link.node, (flow.link, 1.0))
    return best.node in flow.among.open_connections and flow.link.node not in flow.among.open_connections


def is_own_callback(flow: Inflow) -> bool:
    """The question is how a program got there, and its own connections came afterwards."""
    visit = flow.among.visit
    opened_start = visit.depth == 1 and visit.op in ("send", "connect")
    asked_about = opened_start or (visit.depth == 0 and flow.among.is_sole_start)
    return asked_about and flow.link not in flow.among.requests and flow.among.node.facts.parent is not None


def precedes_request(flow: Inflow) -> bool:
    among, edge = flow.among, flow.step.edge
    is_input = edge.op not in LINEAGE and edge.op != "load" and flow.link not in among.requests
    return among.serves and is_input and edge.last < among.request_began


def is_beside_request(flow: Inflow) -> bool:
    """A server shares memory with its other workers and wakes itself through pipes, whichever request it handles."""
    among, kind = flow.among, flow.source.kind
    if among.cause not in among.requests:
        return False
    return flow.link.ops == {"map"} or (kind is Kind.PIPE and flow.step.edge.first < among.request_began)


def is_inherited_mapping(flow: Inflow) -> bool:
    among = flow.among
    forks = (step.edge.first for link in among.links for step in link.steps if step.edge.op == "fork")
    return among.visit.op == "exec" and flow.link.ops == {"map"} and flow.step.edge.first in forks


def rival_inputs(flow: Inflow) -> float:
    share = flow.among.data.get(flow.link.node, 1.0)
    return 0.0 if share == 1 or roles.is_mentioned_by(flow.among.node, flow.source) else 1 - share


def is_unnamed_input(flow: Inflow) -> bool:
    data, file = flow.among.data, flow.source
    if file.id not in data or file.id == next(iter(data)):
        return False
    return not (roles.is_mentioned_by(flow.among.node, file) or roles.is_persistence(file))


def commonness(flow: Inflow) -> float:
    return flow.among.rarity.commonness(flow.source) if flow.link.node in flow.among.data else 0.0


def feeds_no_data(flow: Inflow) -> bool:
    return flow.among.visit.op in MOVES_NO_DATA and flow.link.node in flow.among.data


def is_stale_pipe(flow: Inflow) -> bool:
    visit, pipe = flow.among.visit, flow.source
    stale = visit.op == "fork" and visit.bound.time - flow.link.time > _STALE
    return stale and pipe.kind is Kind.PIPE and not roles.is_terminal(pipe)


def is_own_screen(flow: Inflow) -> bool:
    return flow.among.visit.op != "send" and roles.is_screen(flow.source)


def is_upgraded_library(flow: Inflow) -> bool:
    rarity, file = flow.among.rarity, flow.source
    common = rarity.is_common(file) and not rarity.was_there(file, flow.link.time) and not rarity.suspicion(file)
    return common and roles.system_role(file) is Role.LIBRARY and not roles.is_persistence(file)


def is_signal(flow: Inflow) -> bool:
    return flow.link.ops == {"signal"}


def started_service(flow: Inflow) -> bool:
    among = flow.among
    if flow.step.edge.op not in LINEAGE:
        return False
    # A daemon's copies of itself are one service, which counts once: where its first process began.
    began = flow.source.facts.exe != among.node.facts.exe and among.visit.parent is not None
    return among.serves or (began and is_service(among.node, among.visit.bound.time))
