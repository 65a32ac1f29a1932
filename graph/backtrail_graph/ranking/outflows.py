"""Forward: the signs by which an outflow follows from what reached a node, or does not. `factors.py` weighs them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import command_of
from backtrail_graph.model.operations import LINEAGE, METADATA
from backtrail_graph.model.types import SECOND, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.inflows import looks_like_background
from backtrail_graph.ranking.rarity import Rarity
from backtrail_graph.ranking.requests import Timing
from backtrail_graph.ranking.visits import Neighbour, Visit, shares
from backtrail_graph.tracking.lineage import NO_LOGIN
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Step

_BELIEVED_READERS = 6
_BELIEVED_ENDS = 1.3  # so that both of two possible ends are believed, and none of three
_EXAMPLES = 3  # readers that are shown however many there are
_EXAMPLE_SHARE = 0.44


class Job(Enum):
    """What is known of a command that a long-lived process ran after the story had reached it."""

    FOLLOWS = auto()  # it names a file of the story, or is new among commands that are not
    USUAL = auto()
    OTHER = auto()
    UNPROVEN = auto()


@dataclass
class Outflows:
    """All the outflows of a node from one moment on, and how they compare."""

    reader: Reader
    rarity: Rarity
    jobs: Mapping[str, Job]
    visit: Visit
    node: Node
    links: list[Neighbour]
    shared_since: int | None = None  # when the story reached this process, if it has other business too

    @cached_property
    def cause(self) -> Node | None:
        return self.reader.node(self.visit.parent.node) if self.visit.parent else None

    @cached_property
    def reader_shares(self) -> dict[bytes, float]:
        """Rank a file's readers by command, favouring the unusual ones. Those of one program count as one."""
        readers = {command(it): it for it in (self.reader.node(link.node) for link in self.links)}
        if len(readers) <= _BELIEVED_READERS:
            return dict.fromkeys(readers, 1.0)
        alike = Counter(it.facts.exe for it in readers.values())
        saliences = [self.rarity.of(it) / alike[it.facts.exe] for it in readers.values()]
        found = dict(zip(readers, shares(saliences, _BELIEVED_READERS), strict=True))
        examples = sorted(found, key=found.__getitem__, reverse=True)[:_EXAMPLES]
        return found | {example: max(found[example], _EXAMPLE_SHARE) for example in examples}


class Outflow(NamedTuple):
    among: Outflows
    link: Neighbour
    step: Step
    target: Node
    timing: Timing | None = None  # against the request, if the process is a server


def command(process: Node) -> bytes:
    return command_of(process.facts) or process.id.encode()


def goes_to_system_service(flow: Outflow) -> bool:
    return roles.looks_shared(flow.among.node) or roles.looks_shared(flow.target)


def rival_ends(flow: Outflow) -> float:
    return 1 - min(1, _BELIEVED_ENDS / len(flow.among.links))


def rival_readers(flow: Outflow) -> float:
    return 1 - flow.among.reader_shares[command(flow.target)]


def changed_only_attributes(flow: Outflow) -> bool:
    return flow.among.visit.op in METADATA


def _runs_it(flow: Outflow) -> bool:
    return "load" in flow.link.ops or roles.is_run_by(flow.target, flow.among.node)


def passes_shared_state(flow: Outflow) -> bool:
    """A name alone never decides: the reader must not run the file, nor the story have made it for the occasion."""
    visit, file, writer = flow.among.visit, flow.among.node, flow.among.cause
    if not (visit.edge and writer and looks_like_background(file)) or _runs_it(flow):
        return False
    made = visit.edge.op == "create" or visit.edge.from_command or file.first_seen >= visit.edge.first - SECOND
    return not made or visit.parent is None or visit.parent.in_service or roles.is_kept_by(writer, file)


def looks_up_account(flow: Outflow) -> bool:
    return roles.is_account_list(flow.among.node) and not roles.is_mentioned_by(flow.target, flow.among.node)


def is_addition(flow: Outflow) -> bool:
    edge, file = flow.among.visit.edge, flow.among.node
    older = edge is not None and edge.op == "write" and file.first_seen < edge.first - SECOND
    return older and file.kind is Kind.FILE and not roles.is_persistence(file) and not _runs_it(flow)


def is_another_login(flow: Outflow) -> bool:
    writer = flow.among.cause
    sessions = {flow.target.facts.session, writer and writer.facts.session}
    return len(sessions) == 2 and sessions.isdisjoint({None, NO_LOGIN}) and not _runs_it(flow)


def is_bystander(flow: Outflow) -> bool:
    """A backup or an indexer reads the story's files along with all the others."""
    file, writer, reader = flow.among.node, flow.among.cause, flow.target.facts
    if writer is None or file.kind is not Kind.FILE or roles.is_persistence(file) or _runs_it(flow):
        return False
    same_login = reader.session not in (None, NO_LOGIN) and reader.session == writer.facts.session
    related = same_login or reader.ppid in (writer.facts.pid, writer.facts.ppid)
    takes_orders = any(runs(reader, kind) for kind in (Program.SHELL, Program.INTERPRETER, Program.SERVER))
    return not (related or takes_orders or roles.is_mentioned_by(flow.target, file))


def served_another(flow: Outflow) -> bool:
    return flow.timing is Timing.ANOTHER_REQUEST


def is_routine_work(flow: Outflow) -> bool:
    return flow.timing is Timing.ROUTINE or (flow.among.visit.in_service and flow.link.ops == {"map"})


def came_late(flow: Outflow) -> bool:
    return flow.timing is Timing.LATE and flow.step.edge.op != "fork"


def relays_screen(flow: Outflow) -> bool:
    return flow.among.cause is not None and roles.is_screen(flow.among.cause) and roles.is_terminal(flow.target)


def prints_greeting(flow: Outflow) -> bool:
    greets = any(b"run-parts" in word and b"/etc/update-motd.d" in word for word in flow.target.facts.argv or ())
    return greets and runs(flow.among.node.facts, Program.LOGIN_SERVER)


def follows_signal(flow: Outflow) -> bool:
    return flow.among.visit.op == "signal"


def _job(flow: Outflow) -> Job | None:
    return flow.among.jobs.get(flow.link.node) if flow.among.shared_since is not None else None


def is_usual_job(flow: Outflow) -> bool:
    return _job(flow) is Job.USUAL


def is_other_job(flow: Outflow) -> bool:
    return _job(flow) is Job.OTHER


def is_unproven_job(flow: Outflow) -> bool:
    return _job(flow) is Job.UNPROVEN


def is_usual_output(flow: Outflow) -> bool:
    since, edge = flow.among.shared_since, flow.step.edge
    if since is None or edge.op in LINEAGE:
        return False
    earlier = edge.first < since - flow.among.reader.host(flow.target.host).delta
    usual = earlier or roles.looks_shared(flow.target) or roles.is_mentioned_by(flow.among.node, flow.target)
    return usual or _is_redirected_despite_library(flow)


def _is_redirected_despite_library(flow: Outflow) -> bool:
    """A program that a planted library was loaded into still prints to the file that its shell had opened."""
    cause = flow.among.cause
    if cause is None or not roles.is_shared_object(cause) or flow.target.kind is not Kind.FILE:
        return False
    launchers = flow.among.reader.load(filter(None, [flow.among.node.facts.parent]))
    return any(roles.is_mentioned_by(launcher, flow.target) for launcher in launchers)


def is_output_of_copy(flow: Outflow) -> bool:
    return flow.among.shared_since is not None and flow.among.visit.op == "fork" and flow.step.edge.op not in LINEAGE
