"""Weighs a node's inflows by how well each explains what the node did at that moment."""

from collections import Counter
from collections.abc import Sequence

from backtrail_graph.model.operations import DECISIONS, LINEAGE, METADATA
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.ranking import path_classes
from backtrail_graph.ranking.scorer import Expansion, Scorer
from backtrail_graph.ranking.visits import Choice, Neighbour, Visit, shares
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader

MAX_UNPENALISED = 3  # inflows of one kind that are all believed
_CROWD = 8  # from this many inputs on, it pays to look at who wrote each
_MOMENTS = (1.0, 0.6, 0.4)  # a writer's last three writes may each have had another cause
_LONG_BEFORE = 10 * SECOND
_TICK = 1_000_000  # differences in time below this mean nothing

_MOVES_NO_DATA = METADATA | {"rename", "link"}
_TAMPERING = {"write", "truncate", "unlink"}
_ROUTINE_WRITES = 16

_BEHIND_A_SERVER = 0.35
_BEFORE_THE_REQUEST = 0.2
_NOT_THIS_REQUEST = 0.15


class BackwardScorer(Scorer):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._writer: dict[str, bytes | None] = {}  # the program that last wrote a file

    def prepare(self, expansions: Sequence[Expansion]) -> list[Edge]:
        node = self.reader.node
        inputs = [(node(link.node), link) for _, links in expansions for link in links]
        self.rarity.load_changes(file for file, _ in inputs if file.kind is Kind.FILE)
        self.rarity.load_standings(file for file, link in inputs if "load" in link.ops)
        self.rarity.load_reads(
            file
            for file, link in inputs
            if file.kind is Kind.FILE
            and not (self.rarity.was_there(file, link.time) and path_classes.system_file(file))
        )
        self.rarity.load_commands(
            node(link.node)
            for visit, links in expansions
            if len(links) > MAX_UNPENALISED and node(visit.node).kind is not Kind.PROCESS
            for link in links
        )
        crowds = (self._carriers(links) for _, links in expansions)
        return self._load_writers([link for crowd in crowds if len(crowd) > _CROWD for link in crowd])

    def _load_writers(self, links: list[Neighbour]) -> list[Edge]:
        if not links:
            return []
        pages = self.reader.store.edges(Direction.BACKWARD, [Window(link.node, high=link.time) for link in links], 1)
        writes = [edge for page in pages for edge in page if edge.op not in DECISIONS]
        self.reader.load(edge.source for edge in writes)
        self._writer |= {edge.target: self.reader.node(edge.source).facts.exe for edge in writes}
        return writes

    def choose(self, expansion: Expansion) -> list[Choice]:
        visit, links = expansion
        node = self.reader.node(visit.node)
        if visit.location.on_wire:
            # A request has a sender worth finding. A reply is mostly explained by the request for it.
            weight = 0.5 if node.facts.role == "client" else 0.95
            return [Choice(link.steps[0], weight / len(links), link.steps[0].edge.inferred) for link in links]
        return (
            self._of_process(visit, node, links) if node.kind is Kind.PROCESS else self._of_object(visit, node, links)
        )

    def _of_object(self, visit: Visit, node: Node, links: list[Neighbour]) -> list[Choice]:
        """Rank a file's writers: the most recent first, then those that rarely run."""
        writers = [self.reader.node(link.node) for link in links]
        alike = Counter(writer.facts.exe for writer in writers)
        saliences = [self.rarity.of(w) * _closeness(rank) / alike[w.facts.exe] for rank, w in enumerate(writers)]
        diluted = 0.12 if visit.parent and path_classes.is_shared_state(node) else 0.98
        tampered = any(link.ops & _TAMPERING and not _is_routine(link) for link in links)
        choices = []
        for rank, (link, weight) in enumerate(zip(links, shares(saliences, MAX_UNPENALISED), strict=True)):
            weight = 1.0 if len(links) <= MAX_UNPENALISED else max(weight, 0.9 * (rank == 0))
            weight *= diluted * (0.7 if visit.parent and link.ops <= METADATA else 1)
            weight *= 0.3 if tampered and _is_routine(link) else 1
            likely = rank == 0 and len(links) > MAX_UNPENALISED
            steps = [step for step in link.steps if step.edge.op not in _MOVES_NO_DATA] or link.steps
            choices += [Choice(step, weight * older, likely) for step, older in zip(steps, _MOMENTS, strict=False)]
        return choices

    def _of_process(self, visit: Visit, process: Node, links: list[Neighbour]) -> list[Choice]:
        connections = [link for link in links if link.on_wire]
        inbound = [
            link for link in connections if "accept" in link.ops or path_classes.is_inbound(self.reader.node(link.node))
        ]
        outbound = [link for link in connections if link not in inbound]
        requests = self._of_connections(visit, inbound, room=1)
        others = [
            *self._of_connections(visit, outbound, MAX_UNPENALISED),
            *self._of_carriers(visit, process, self._carriers(links)),
        ]
        chosen = {choice.step.location for choice in requests + others}
        others += [Choice(link.steps[0], _plain_share(link)) for link in links if link.steps[0].location not in chosen]
        if len(outbound) > MAX_UNPENALISED:
            self.servers.add(process.id)
        if len(inbound) < 2 and not any("accept" in link.ops for link in inbound):
            return requests + others
        self.servers.add(process.id)
        began = max(requests, key=lambda choice: choice.weight).step.edge.first
        return requests + [_in_a_server(choice, began) for choice in others]

    def _of_connections(self, visit: Visit, links: list[Neighbour], room: int) -> list[Choice]:
        """Rank a process's connections: the open one from which this thread last received comes first."""
        lookups = [link for link in links if path_classes.is_name_lookup(self.reader.node(link.node))]
        choices = [Choice(link.steps[0], 0.1) for link in lookups]
        links = [link for link in links if link not in lookups]
        if len(links) <= room:
            return choices + [Choice(link.steps[0], 0.98) for link in links]
        now = visit.bound.time if visit.bound.time < TIME_MAX else links[0].time
        open_now = {link.node for link in links if self.reader.node(link.node).last_seen > now}

        def salience(link: Neighbour) -> float:
            finished = bool(open_now) and link.node not in open_now
            other_thread = links[0].own_thread and not link.own_thread
            return (0.1 if finished else 1) * (1e-9 if other_thread else 1) / (max(now - link.time, 0) + _TICK)

        best = max(links, key=salience)
        for link in links:
            weight = 0.95 if link is best else max(0.5 * (salience(link) / salience(best)) ** 2, 0.01)
            weight *= _NOT_THIS_REQUEST if best.node in open_now and link.node not in open_now else 1
            choices.append(Choice(link.steps[0], weight, link is best))
        return choices

    def _carriers(self, links: list[Neighbour]) -> list[Neighbour]:
        """Return the files and pipes among the inputs that a recorded process had written."""
        nodes = ((link, self.reader.node(link.node)) for link in links if not link.on_wire)
        return [link for link, it in nodes if it.kind is not Kind.PROCESS and not self.rarity.was_there(it, link.time)]

    def _of_carriers(self, visit: Visit, process: Node, links: list[Neighbour]) -> list[Choice]:
        choices, data = [], []
        for link in links:
            file = self.reader.node(link.node)
            if _is_background(visit, process, link, file):
                choices.append(Choice(link.steps[0], 0.15))
            elif path_classes.is_screen(file) and visit.op != "send":
                choices.append(Choice(link.steps[0], 0.1))  # sshd reads what its own commands print
            elif "load" in link.ops or path_classes.is_named_by(process, file):
                upgraded = (
                    path_classes.system_file(file) and self.rarity.is_common(file) and not self.rarity.suspicion(file)
                )
                choices.append(Choice(link.steps[0], 0.3 if upgraded else 0.99))
            else:
                data.append((link, file))
        # To rename a file or change its mode moves none of the data that the process has read.
        passes_data = 0.4 if visit.op in _MOVES_NO_DATA else 1
        return choices + [it._replace(weight=it.weight * passes_data) for it in self._of_data(process, data)]

    def _of_data(self, process: Node, data: list[tuple[Neighbour, Node]]) -> list[Choice]:
        writers = [self._writer.get(file.id) or file.id for _, file in data]
        alike = Counter(writers)
        saliences = [self.rarity.of(it[1]) * _closeness(rank) / alike[writers[rank]] for rank, it in enumerate(data)]
        choices = []
        for rank, ((link, file), weight) in enumerate(zip(data, shares(saliences, MAX_UNPENALISED), strict=True)):
            weight = 1.0 if len(data) <= MAX_UNPENALISED else max(weight, 0.9 * (rank == 0))
            meant = rank == 0 or path_classes.is_mentioned_by(process, file) or path_classes.persistence(file)
            weight *= (0.97 if meant else 0.7) * (0.4 + 0.6 * self.rarity.of(file))
            choices.append(Choice(link.steps[0], weight, rank == 0 and len(data) > MAX_UNPENALISED))
        return choices


def _is_background(visit: Visit, process: Node, link: Neighbour, carrier: Node) -> bool:
    """Return whether the input is shared state that no argument names, or a pipe that a shell read long ago."""
    if carrier.kind is Kind.PIPE:
        return (
            visit.op == "fork" and not path_classes.is_terminal(carrier) and visit.bound.time - link.time > _LONG_BEFORE
        )
    incidental = (
        path_classes.system_file(carrier) is path_classes.SystemFile.SYSTEM
        and not path_classes.persistence(carrier)
        and "load" not in link.ops
    )
    return (incidental or path_classes.is_shared_state(carrier)) and not path_classes.is_mentioned_by(process, carrier)


def _is_routine(writer: Neighbour) -> bool:
    """Return whether the writer keeps appending to a file that it did not create, as a server does to its log."""
    return writer.ops == {"write"} and sum(step.edge.count for step in writer.steps) >= _ROUTINE_WRITES


def _closeness(rank: int) -> float:
    return 0.25 + 0.75 / (1 + rank)


def _plain_share(link: Neighbour) -> float:
    """Return the weight of a parent, an unchanged file, or an action by another process."""
    return 0.99 if link.ops & LINEAGE else 0.2 if link.ops == {"signal"} else 0.95


def _in_a_server(choice: Choice, request_began: int) -> Choice:
    edge = choice.step.edge
    if edge.op in LINEAGE:
        return choice._replace(weight=choice.weight * _BEHIND_A_SERVER)
    if edge.op == "load":
        return choice._replace(weight=choice.weight * 0.6)
    return (
        choice
        if edge.last >= request_began
        else choice._replace(weight=choice.weight * _BEFORE_THE_REQUEST, likely=False)
    )
