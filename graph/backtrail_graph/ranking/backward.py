"""Weighs a node's inflows by how well each explains what the node did at that moment."""

from collections.abc import Iterator, Sequence

from backtrail_graph.model.operations import ATTEMPTS
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking import factors, roles
from backtrail_graph.ranking.causes.backward import BackwardCauses
from backtrail_graph.ranking.inflows import BELIEVED_RIVALS, MOVES_NO_DATA, Inflow, Inflows, carriers
from backtrail_graph.ranking.scorer import Expansion, Scorer
from backtrail_graph.ranking.visits import Choice, Neighbour, Visit
from backtrail_graph.store import Window
from backtrail_graph.tracking.steps import Stepper

_CROWD = 8  # from this many inputs on, it pays to look at who wrote each
_MOMENTS = 3  # a writer's last writes may each have had another cause


class BackwardScorer(Scorer):
    def __init__(self, stepper: Stepper, starts: list[Node]) -> None:
        super().__init__(stepper, starts)
        self._causes = BackwardCauses(self.reader)
        self._last_writers: dict[str, bytes | None] = {}

    def sharpen(self, samples: dict[Visit, list[Edge]]) -> None:
        self._causes.sharpen(samples)
        self.servers.update(visit.node for visit in samples if visit in self._causes.of)

    def prepare(self, expansions: Sequence[Expansion]) -> list[Edge]:
        node = self.reader.node
        inputs = [(node(link.node), link) for _, links in expansions for link in links]
        self.rarity.load_changes(file for file, _ in inputs if file.kind is Kind.FILE)
        self.rarity.load_reputations(file for file, link in inputs if "load" in link.ops)
        self.rarity.load_reads(
            file
            for file, link in inputs
            if file.kind is Kind.FILE and not (self.rarity.was_there(file, link.time) and roles.system_role(file))
        )
        self.rarity.load_commands(
            node(link.node)
            for visit, links in expansions
            if len(links) > BELIEVED_RIVALS and node(visit.node).kind is not Kind.PROCESS
            for link in links
        )
        crowds = (carriers(self.reader, self.rarity, links) for _, links in expansions)
        return self._load_writers([link for crowd in crowds if len(crowd) > _CROWD for link in crowd])

    def _load_writers(self, links: list[Neighbour]) -> list[Edge]:
        if not links:
            return []
        pages = self.reader.store.edges(Direction.BACKWARD, [Window(link.node, high=link.time) for link in links], 1)
        writes = [edge for page in pages for edge in page if edge.op not in ATTEMPTS]
        self.reader.load(edge.source for edge in writes)
        self._last_writers |= {edge.target: self.reader.node(edge.source).facts.exe for edge in writes}
        return writes

    def choose(self, expansion: Expansion) -> Iterator[Choice]:
        visit, links = expansion
        node = self.reader.node(visit.node)
        among = Inflows(
            self.reader, self.rarity, self._causes, self._last_writers, visit, node, links, self.starts == [node]
        )
        if among.serves or len(among.downloads) > BELIEVED_RIVALS:
            self.servers.add(visit.node)
        for link in links:
            flow = Inflow(among, link, link.steps[0], self.reader.node(link.node))
            if visit.location.on_wire:
                yield Choice(flow.step, *factors.weigh(factors.FROM_PEER, flow), likely=flow.step.edge.inferred)
            elif among.node.kind is not Kind.PROCESS:
                yield from _from_writer(flow)
            elif link.on_wire:
                likely = among.current.get(link.node, (None,))[0] is link and link is not among.sure_cause
                yield Choice(flow.step, *factors.weigh(factors.FROM_CONNECTION, flow), likely=likely)
            else:
                likely = len(among.data) > BELIEVED_RIVALS and link.node == next(iter(among.data))
                yield Choice(flow.step, *factors.weigh(factors.FROM_INPUT, flow), likely=likely)


def _from_writer(flow: Inflow) -> Iterator[Choice]:
    links = flow.among.links
    likely = flow.link is links[0] and len(links) > BELIEVED_RIVALS
    steps = [step for step in flow.link.steps if step.edge.op not in MOVES_NO_DATA] or flow.link.steps
    for moment, step in enumerate(steps[:_MOMENTS]):
        yield Choice(step, *factors.weigh(factors.FROM_WRITER, flow._replace(step=step, moment=moment)), likely=likely)
