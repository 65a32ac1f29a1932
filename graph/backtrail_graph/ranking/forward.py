"""Weighs a node's outflows by how surely each follows from what reached the node."""

import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import SECOND, Edge, Kind, Node
from backtrail_graph.ranking import factors, roles
from backtrail_graph.ranking.causes.forward import ForwardCauses
from backtrail_graph.ranking.folding import command_shape
from backtrail_graph.ranking.inflows import is_daemon
from backtrail_graph.ranking.outflows import Job, Outflow, Outflows, command
from backtrail_graph.ranking.requests import Request, Timing, find_requests
from backtrail_graph.ranking.scorer import Expansion, Scorer
from backtrail_graph.ranking.visits import BELIEVED, Choice, Neighbour, Visit, main_step
from backtrail_graph.tracking.steps import Step, Stepper

_MOMENTS = 6  # reads by one process that may each have had other effects
_MOST_ODD_JOBS = 2
_SETTLED = 2 * SECOND  # a process older than this has business of its own
_PATH = re.compile(rb"/[^\s\0;|&<>'\"()]+")
_TAKES_OVER = LINEAGE | {"load", "ptrace"}


class ForwardScorer(Scorer):
    def __init__(self, stepper: Stepper, starts: list[Node]) -> None:
        super().__init__(stepper, starts)
        self._causes = ForwardCauses(stepper)
        self.unread = self._causes.unread
        self._serving_many: set[str] = set()
        self._decisive: dict[tuple[str, str], Visit] = {}  # the first visit to a process by each channel
        self._requests: dict[Visit, Request] = {}
        self._changed: set[bytes] = set()  # paths that the story has surely touched
        self._commands: set[bytes] = set()  # the story's own command lines
        self._peers = {start.facts.remote_ip for start in starts if start.facts.remote_ip}
        self._jobs: dict[str, Job] = {}

    def sharpen(self, samples: dict[Visit, list[Edge]]) -> None:
        self._causes.sharpen(samples)
        self.servers.update(visit.node for visit in samples if self._causes.deeds_after(visit))

    def is_decisive(self, visit: Visit) -> bool:
        if not (visit.edge and visit.weight >= BELIEVED and self._causes.deeds_after(visit)):
            return False
        return self._decisive.setdefault((visit.edge.source, visit.node), visit) is visit

    def prepare(self, expansions: Sequence[Expansion]) -> list[Edge]:
        node = self.reader.node
        started = {visit: list(self._programs(visit, links)) for visit, links in expansions}
        readers = (link for visit, links in expansions if node(visit.node).kind is not Kind.PROCESS for link in links)
        self.rarity.load_commands(chain(*started.values(), (node(link.node) for link in readers)))
        for visit in (visit for visit, _ in expansions if visit.weight >= BELIEVED and not visit.in_service):
            self._note(visit, node(visit.node))
        midway = [it for it in expansions if it.links and self._came_midway(it.visit)]
        requests = find_requests(self.reader, midway, self._peers)
        self._requests |= requests
        self.servers.update(visit.node for visit in requests)
        for visit, request in requests.items():
            visit.in_service |= bool(request.clients)  # however young it is, it serves others
        jobs: defaultdict[int, list[Node]] = defaultdict(list)
        for visit, programs in started.items():
            if (since := self._shared_since(visit)) is not None:
                jobs[since] += programs
        for since, programs in jobs.items():
            self._judge_jobs(programs, since)
        return []

    def _note(self, visit: Visit, node: Node) -> None:
        in_passing = visit.parent is not None and visit.parent.in_service and visit.op != "create"
        if node.kind is Kind.PROCESS:
            self._commands.add(b" ".join(node.facts.argv or ()))
        elif not (in_passing or roles.is_device(node) or stat.S_ISDIR(node.facts.mode or 0)):
            self._changed.update(name.path for name in node.names)

    def _follows_story(self, job: Node) -> bool:
        """Return whether the job names a file of the story, or one of the story's command lines spells it out."""
        script = (job.facts.argv or [b""])[-1]
        spelled = b" " in script and any(script in line for line in self._commands)
        return spelled or not self._changed.isdisjoint(_PATH.findall(command(job)))

    def _programs(self, visit: Visit, links: list[Neighbour]) -> Iterator[Node]:
        for link in links:
            if roles.starts_program(
                self.reader.node(visit.node), child := self.reader.node(link.node), link.steps[0].edge
            ):
                yield child

    def _judge_jobs(self, jobs: list[Node], since: int) -> None:
        """Of what cron or a shell ran after the story reached it, keep what names the story's files, or is new."""
        matching = {job.id for job in jobs if self._follows_story(job)}
        new = {job.id for job in jobs if not self.rarity.ran_before(job, since)}
        # Without a job that had run before, the record is too short for being new to mean much.
        telling = len(new) < len(jobs) or len({command(job) for job in jobs}) <= 2
        unmatched = Job.OTHER if matching else Job.FOLLOWS if telling else Job.UNPROVEN
        follows = matching or _odd_ones(jobs) & new
        for job in jobs:
            self._jobs[job.id] = Job.FOLLOWS if job.id in follows else unmatched if job.id in new else Job.USUAL

    def _came_midway(self, visit: Visit) -> bool:
        is_process = self.reader.node(visit.node).kind is Kind.PROCESS
        return is_process and visit.edge is not None and visit.op not in _TAKES_OVER

    def choose(self, expansion: Expansion) -> Iterator[Choice]:
        visit, links = expansion
        node = self.reader.node(visit.node)
        among = Outflows(self.reader, self.rarity, self._jobs, visit, node, links, self._shared_since(visit))
        for link in links:
            flow = Outflow(among, link, main_step(link.steps), self.reader.node(link.node))
            if visit.location.on_wire:
                yield Choice(link.steps[0], *factors.weigh(factors.TO_PEER, flow), likely=flow.step.edge.inferred)
            elif node.kind is Kind.PROCESS:
                yield self._to_output(flow)
            else:
                yield from self._to_reader(flow, link)

    def _to_reader(self, flow: Outflow, link: Neighbour) -> Iterator[Choice]:
        score = factors.weigh(factors.TO_READER, flow)
        returns = any(visit.in_service and visit.node == link.node for visit in flow.among.visit.path())
        serves = returns or flow.among.node.id in self._causes.shared
        for step in link.steps[:_MOMENTS]:
            yield Choice(step, *score, in_service=serves or _is_service(flow.among.node, flow.target, step, link))

    def _to_output(self, flow: Outflow) -> Choice:
        visit, since = flow.among.visit, flow.among.shared_since
        likely = since is not None and self._jobs.get(flow.link.node) is Job.FOLLOWS
        request = self._requests.get(visit)
        link, recorded = self._by_cause(visit, flow.link, request)
        if recorded:
            flow = flow._replace(step=main_step(link.steps), timing=recorded)
            likely, since = recorded is Timing.DURING and flow.step.edge.cause_guessed, None
        elif request:
            step, timing = request.timing_of(link)
            flow, likely = flow._replace(step=step, timing=timing), timing is Timing.DURING
            since = request.since if timing is Timing.LATE else None
        forks = flow.step.edge.op == "fork" and not roles.starts_program(flow.among.node, flow.target, flow.step.edge)
        return Choice(
            flow.step,
            *factors.weigh(factors.TO_OUTPUT, flow),
            likely=likely,
            shared_since=since if forks else None,
            in_service=(forks and visit.in_service) or flow.step.edge.op == "signal",
        )

    def _by_cause(self, visit: Visit, link: Neighbour, request: Request | None) -> tuple[Neighbour, Timing | None]:
        """Returns the steps to a neighbour that can be the story's, and their timing if recorded causes settle it."""
        if not (visit.edge and visit.in_service) or link.node == visit.edge.source:
            return link, None
        covered, heard = self._causes.covers(visit), self._causes.heard[visit.node]
        if covered and (own := [step for step in link.steps if step.edge.cause in heard]):
            return link._replace(steps=own), Timing.DURING
        if request or visit.edge.source in self._causes.shared or self._causes.is_routine_reply(visit):
            self._serving_many.add(visit.node)
        if visit.node not in self._serving_many or (request and not covered and link.node == request.connection):
            return link, None
        single = [step for step in link.steps if not step.edge.interval]
        unsettled = [step for step in single if not (covered and step.edge.cause)]
        if unsettled and (request or not covered) and not self._causes.lacks_own_moment(visit):
            return link._replace(steps=unsettled), None
        return link, Timing.ANOTHER_REQUEST if single else Timing.ROUTINE

    def _shared_since(self, visit: Visit) -> int | None:
        """Return when the story reached a process with other business, through a file or a pipe that it took in."""
        if visit.shared_since is not None or not visit.edge or not visit.in_service or visit in self._requests:
            return visit.shared_since
        through_data = self.reader.node(visit.edge.source).kind not in (Kind.SOCKET, Kind.PROCESS)
        return -visit.bound.time if through_data else None


def _odd_ones(jobs: list[Node]) -> set[str]:
    """Return the one or two jobs that stand out where the others repeat a command, but for its numbers."""
    shapes = list(map(command_shape, jobs))
    counts = Counter(shapes)
    odd = {job.id for job, shape in zip(jobs, shapes, strict=True) if counts[shape] == 1}
    return odd if len(odd) <= _MOST_ODD_JOBS and len(odd) < len(jobs) else set()


def _is_service(cause: Node, process: Node, step: Step, link: Neighbour) -> bool:
    """Return whether the story only passes through the process, which was not started for it and takes no orders."""
    if cause.kind is Kind.SOCKET and roles.is_remote(cause):
        return is_daemon(process) or (roles.is_inbound(cause) and not runs(process.facts, Program.SHELL))
    named = roles.is_run_by(process, cause) or roles.is_mentioned_by(process, cause)
    if runs(process.facts, Program.LOGIN_SERVER):
        return True
    if roles.is_terminal(cause) or (named and not is_daemon(process)):
        return False
    if step.edge.from_command:
        return False  # the process was started for this file, as a job is for its table
    if "load" in link.ops:
        return roles.is_shared_object(cause)
    settled = bool(process.facts.preexisting) or -step.bound.time - process.first_seen > _SETTLED
    if cause.kind is Kind.PIPE and not process.facts.preexisting:
        settled &= runs(process.facts, Program.SHELL) or runs(process.facts, Program.INTERPRETER)
    return settled or is_daemon(process) or roles.is_persistence(cause)
