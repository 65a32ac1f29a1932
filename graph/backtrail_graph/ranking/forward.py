"""Weighs a node's outflows by how surely each follows from what reached the node."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from backtrail_graph.model.index_keys import command_of
from backtrail_graph.model.operations import LINEAGE, METADATA
from backtrail_graph.model.types import SECOND, Edge, Kind, Node
from backtrail_graph.ranking import path_classes
from backtrail_graph.ranking.requests import Request, find_requests
from backtrail_graph.ranking.scorer import Expansion, Scorer
from backtrail_graph.ranking.visits import Choice, Neighbour, Visit, main_step, shares
from backtrail_graph.tracking.reader import Reader

MAX_UNPENALISED = 6  # readers that are all believed
_EXAMPLES = 3  # readers that are shown however many there are
_MOMENTS = 6  # reads by one process that may each have had other effects
_SETTLED = 2 * SECOND  # a process older than this has business of its own

_TAKES_OVER = LINEAGE | {"load", "ptrace"}


class ForwardScorer(Scorer):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._requests: dict[Visit, Request] = {}
        self._changed: set[bytes] = set()  # paths that the story has surely touched
        self._jobs: dict[str, float] = {}  # the weight of each program that a doubted process ran

    def prepare(self, expansions: Sequence[Expansion]) -> list[Edge]:
        node = self.reader.node
        self.rarity.load_commands(
            node(link.node) for _, links in expansions for link in links if "fork" not in link.ops
        )
        self._changed.update(
            name.path for visit, _ in expansions if visit.weight > 0.6 for name in node(visit.node).names
        )
        requests = find_requests(self.reader, [it for it in expansions if it.links and self._came_midway(it.visit)])
        self._requests |= requests
        self.servers.update(visit.node for visit in requests)
        jobs: defaultdict[int, list[Node]] = defaultdict(list)
        for visit, links in expansions:
            if visit.shared_process_since is not None:
                jobs[visit.shared_process_since] += [node(link.node) for link in links if "exec" in link.ops]
        for since, started in jobs.items():
            self._weigh_jobs(started, since)
        return []

    def _weigh_jobs(self, jobs: list[Node], since: int) -> None:
        """Of what cron or a shell ran after the cause reached it, keep what matches the cause, or is new."""
        matching = {job.id for job in jobs if any(path in _command(job) for path in self._changed)}
        new = {job.id for job in jobs if not self.rarity.ran_before(job, since)}
        # Without a job that had run before, the record is too short for being new to mean much.
        telling = len(new) < len(jobs) or len({_command(job) for job in jobs}) <= 2
        for job in jobs:
            unmatched = 0.1 if job.id not in new else 0.8 if telling and not matching else 0.15 if matching else 0.45
            self._jobs[job.id] = 0.95 if job.id in matching else unmatched

    def _came_midway(self, visit: Visit) -> bool:
        is_process = self.reader.node(visit.node).kind is Kind.PROCESS
        return is_process and visit.edge is not None and visit.op not in _TAKES_OVER

    def choose(self, expansion: Expansion) -> list[Choice]:
        visit, links = expansion
        node = self.reader.node(visit.node)
        if visit.location.on_wire:
            ends = [node, *(self.reader.node(link.node) for link in links)]
            weight = (
                0.1 if any(map(path_classes.is_shared_state, ends)) else 0.6 if path_classes.is_inbound(node) else 0.95
            )
            return [Choice(link.steps[0], weight / len(links), link.steps[0].edge.inferred) for link in links]
        if node.kind is not Kind.PROCESS:
            return self._of_object(visit, node, links)
        if request := self._requests.get(visit):
            return [request.choice(link) for link in links]
        shared_process_since = visit.shared_process_since
        if shared_process_since is None and self._has_other_business(visit, node):
            shared_process_since = -visit.bound.time
        return [self._of_process(visit, link, shared_process_since) for link in links]

    def _has_other_business(self, visit: Visit, process: Node) -> bool:
        """An old process that read a file or a pipe; not one that takes its orders from that socket or terminal."""
        if not (visit.edge and self._came_midway(visit)):
            return False
        cause = self.reader.node(visit.edge.source)
        settled = process.facts.preexisting or -visit.bound.time - process.first_seen > _SETTLED
        return bool(settled) and cause.kind is not Kind.SOCKET and not path_classes.is_terminal(cause)

    def _of_process(self, visit: Visit, link: Neighbour, shared_process_since: int | None) -> Choice:
        step, target = main_step(link.steps), self.reader.node(link.node)
        # sshd relays what its commands print, but types nothing because of it.
        relays = (
            visit.edge
            and path_classes.is_screen(self.reader.node(visit.edge.source))
            and path_classes.is_terminal(target)
        )
        weight = 0.1 if relays or visit.op == "signal" else 0.99
        if shared_process_since is None or step.edge.op == "fork":
            return Choice(step, weight, shared_process_since=shared_process_since)
        if step.edge.op == "exec":
            job = self._jobs.get(link.node, 0.8)
            return Choice(step, weight * job, likely=job > 0.5)
        # What it had been writing to before, it would have written to anyway.
        usual = step.edge.first < shared_process_since - self.reader.host(
            target.host
        ).delta or path_classes.is_shared_state(target)
        return Choice(step, weight * (0.4 if usual else 0.6 if visit.op == "fork" else 0.9))

    def _of_object(self, visit: Visit, node: Node, links: list[Neighbour]) -> list[Choice]:
        """Rank a file's readers, favouring the first run of each unusual command."""
        readers = [self.reader.node(link.node) for link in links]
        firsts: dict[bytes, Node] = {}
        for reader in readers:
            firsts.setdefault(_command(reader), reader)
        alike = Counter(reader.facts.exe for reader in firsts.values())
        saliences = [self.rarity.of(reader) / alike[reader.facts.exe] for reader in firsts.values()]
        share_of = dict(zip(firsts, shares(saliences, MAX_UNPENALISED), strict=True))
        for command in sorted(share_of, key=share_of.__getitem__, reverse=True)[:_EXAMPLES]:
            share_of[command] = max(share_of[command], 0.45)
        onward = _onward(visit, node)
        runs: Counter[bytes] = Counter()
        choices = []
        for link, reader in zip(links, readers, strict=True):
            runs[_command(reader)] += 1
            weight = 1.0 if len(firsts) <= MAX_UNPENALISED else share_of[_command(reader)]
            weight *= onward * min(1, 4 / runs[_command(reader)])
            choices += [Choice(step, weight) for step in link.steps[:_MOMENTS]]
        return choices


def _onward(visit: Visit, node: Node) -> float:
    """How much of what the story did to a file its readers take away."""
    if not visit.edge:
        return 1.0
    if visit.op in METADATA or path_classes.is_shared_state(node):
        return 0.12
    # What is added to a file that was there before is only a part of it.
    shared = node.kind is Kind.FILE and visit.op == "write" and node.first_seen < visit.edge.first - SECOND
    return 0.6 if shared and not path_classes.persistence(node) else 0.98


def _command(process: Node) -> bytes:
    return command_of(process.facts) or process.id.encode()
